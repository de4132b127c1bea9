import type { Socket } from "node:net";
import { backoffMs } from "../../../protocol/api/backoff.js";
import type { Method, Results } from "../../../protocol/api/methods.js";
import { LineWriter } from "../../common/line-writer.js";
import { pause } from "../../common/retry.js";
import { WilcoError } from "./errors.js";
import { formatParams } from "./json.js";
import { dial } from "./socket.js";
import { hangUp, readLines, type Notice, type Reply } from "./wire.js";

export interface Endpoint {
  path: string;
  reconnectForMs: number;
}

/** Called as the reply is read, so that it acts before any notification that follows it. */
export interface Callbacks<T> {
  /** `line` is the reply as it was written. */
  resolve(result: T, line: Buffer): void;
  reject(error: WilcoError): void;
}

export interface PendingCall {
  callbacks: Callbacks<unknown>;
  method: Method;
  params: string;
  /** It is sent again on the next connection. Otherwise it is forgotten with this one. */
  durable: boolean;
}

export interface ChannelOwner {
  /** There is a new connection, and the unanswered calls have been sent on it. */
  opened?(): void;
  notice?(notice: Notice, line: Buffer): void;
  lost?(): void;
  /** No connection could be made in time. */
  failed?(error: WilcoError): void;
  /** The gateway hangs up on this owner after `store_failed`, so that error counts as a lost connection. */
  subscribes: boolean;
}

const BACKOFF = { firstMs: 25, maxMs: 1000 };

export const closedError = (): WilcoError => new WilcoError("closed", "The client is closed.");

/** A connection that outlasts the gateway: it dials again and repeats its unanswered calls in their order. */
export class Channel {
  private readonly pending = new Map<number, PendingCall>();
  private readonly stopping = new AbortController();
  private writer: LineWriter | undefined;
  private dialling = false;
  private retries = 0;
  private serial = 0;

  constructor(
    private readonly endpoint: Endpoint,
    private readonly owner: ChannelOwner,
  ) {}

  /** The present connection, if there is one. */
  get socket(): Socket | undefined {
    return this.writer?.socket;
  }

  /** Starts on this socket, or dials for one. */
  open(socket?: Socket): void {
    if (socket) this.attach(socket);
    else if (!this.writer && !this.dialling) void this.dialUntilAnswered(false);
  }

  call<M extends Method>(method: M, params: object): Promise<Results[M]> {
    return new Promise((resolve, reject) => this.request(method, params, { resolve, reject }));
  }

  request<M extends Method>(method: M, params: object, callbacks: Callbacks<Results[M]>, durable = true): void {
    let json: string;
    try {
      json = formatParams(params);
    } catch (error) {
      return callbacks.reject(error as WilcoError);
    }
    this.submit({ callbacks, method, params: json, durable });
  }

  submit(call: PendingCall): void {
    if (this.stopping.signal.aborted) return call.callbacks.reject(closedError());
    this.pending.set(++this.serial, call);
    this.write(this.serial, call);
    this.open();
  }

  /** Returns the durable calls that were still not answered. */
  async close(): Promise<PendingCall[]> {
    this.stopping.abort();
    this.writer?.flush();
    if (this.socket) await hangUp(this.socket);
    return this.takePending();
  }

  private takePending(): PendingCall[] {
    const calls = [...this.pending.values()].filter((call) => call.durable);
    this.pending.clear();
    return calls;
  }

  private write(id: number, { method, params }: PendingCall): void {
    this.writer?.write(`{"jsonrpc":"2.0","id":${id},"method":"${method}","params":${params}}\n`);
  }

  private attach(socket: Socket): void {
    this.writer = new LineWriter(socket);
    readLines(socket, (item, line) => ("method" in item ? this.owner.notice?.(item, line) : this.answer(item, line)));
    socket.on("close", () => this.detach());
    for (const [id, call] of this.pending) this.write(id, call);
    this.owner.opened?.();
  }

  private detach(): void {
    this.writer = undefined;
    if (this.stopping.signal.aborted) return;
    for (const [id, call] of this.pending) if (!call.durable) this.pending.delete(id);
    void this.dialUntilAnswered(true);
    this.owner.lost?.();
  }

  private answer({ id, result, error }: Reply, line: Buffer): void {
    if (error?.data.code === "store_failed" && this.owner.subscribes) {
      this.socket?.destroy();
      return;
    }
    this.retries = 0;
    const call = this.pending.get(id);
    this.pending.delete(id);
    if (error) call?.callbacks.reject(new WilcoError(error.data.code, error.message, { id: error.data.id }));
    else call?.callbacks.resolve(result, line);
  }

  private async dialUntilAnswered(waitFirst: boolean): Promise<void> {
    const { signal } = this.stopping;
    const giveUpAtMs = performance.now() + this.endpoint.reconnectForMs;
    this.dialling = true;
    if (waitFirst) await this.backOff();
    while (!signal.aborted) {
      const outcome = await dial(this.endpoint.path).catch((error: WilcoError) => error);
      if (outcome instanceof WilcoError && performance.now() < giveUpAtMs) {
        await this.backOff();
        continue;
      }
      this.dialling = false;
      if (outcome instanceof WilcoError) this.giveUp(outcome);
      else if (signal.aborted) outcome.destroy();
      else this.attach(outcome);
      return;
    }
  }

  private giveUp(error: WilcoError): void {
    for (const call of this.takePending()) call.callbacks.reject(error);
    this.owner.failed?.(error);
  }

  private backOff(): Promise<void> {
    return pause(backoffMs(BACKOFF, this.retries++), this.stopping.signal);
  }
}
