import type { Status } from "../../../protocol/api/types.js";
import { Channel, closedError, type Endpoint } from "./channel.js";
import type { Notice } from "./wire.js";

interface Waiter {
  id: string;
  /** Changes read before its `status` was answered may be older than the wait: a failure since resent, say. */
  current: boolean;
  finish(outcome: Status | Error): void;
}

const isSettled = (status: Status): boolean => status.recipients.every((recipient) => recipient.status !== "pending");

/** Any number of waits for messages to settle share one `watch`, which lasts while somebody is waiting. */
export class Settlements {
  private readonly waiters = new Map<string, Set<Waiter>>();
  private channel: Channel | undefined;
  private watching = false;

  constructor(private readonly endpoint: Endpoint) {}

  wait(id: string, signal: AbortSignal | undefined): Promise<Status> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const abort = (): void => {
        this.remove(waiter);
        reject(signal?.reason as Error);
      };
      const finish = (outcome: Status | Error): void => {
        signal?.removeEventListener("abort", abort);
        this.remove(waiter);
        if (outcome instanceof Error) reject(outcome);
        else resolve(outcome);
      };
      const waiter: Waiter = { id, current: false, finish };
      signal?.addEventListener("abort", abort);
      this.waiters.set(id, (this.waiters.get(id) ?? new Set<Waiter>()).add(waiter));
      this.channel ??= this.openChannel();
      if (this.watching) this.ask(waiter);
    });
  }

  close(): void {
    this.failAll(closedError());
  }

  private openChannel(): Channel {
    const fail = (error: Error): void => {
      if (this.channel === channel) this.failAll(error);
    };
    const channel: Channel = new Channel(this.endpoint, {
      subscribes: true,
      opened: () => {
        this.watching = true;
        channel.request("watch", {}, { resolve: () => undefined, reject: fail }, false);
        for (const waiter of this.all()) this.ask(waiter);
      },
      notice: (notice) => {
        if (this.channel === channel) this.hear(notice);
      },
      lost: () => (this.watching = false),
      failed: fail,
    });
    channel.open();
    return channel;
  }

  private ask(waiter: Waiter): void {
    const resolve = (status: Status): void => {
      waiter.current = true;
      if (isSettled(status)) waiter.finish(status);
    };
    this.channel?.request("status", { id: waiter.id }, { resolve, reject: (error) => waiter.finish(error) }, false);
  }

  private hear({ method, params }: Notice): void {
    if (method !== "status" || !isSettled(params)) return;
    const status: Status & { cursor?: string } = params;
    delete status.cursor;
    for (const waiter of this.waiters.get(status.id) ?? []) if (waiter.current) waiter.finish(status);
  }

  private remove(waiter: Waiter): void {
    const others = this.waiters.get(waiter.id);
    if (!others?.delete(waiter)) return;
    if (others.size === 0) this.waiters.delete(waiter.id);
    if (this.waiters.size > 0) return;
    void this.channel?.close();
    this.channel = undefined;
    this.watching = false;
  }

  private all(): Waiter[] {
    return [...this.waiters.values()].flatMap((waiters) => [...waiters]);
  }

  private failAll(error: Error): void {
    for (const waiter of this.all()) waiter.finish(error);
  }
}
