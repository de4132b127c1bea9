import type { Body, EventHead } from "../../../protocol/api/types.js";
import type { Connections, Grants, Timers } from "../base/index.js";

const MAX_QUEUE = { events: 1024, bytes: 4 * 1024 * 1024 };

/** A multicast event as every listener gets it. */
export interface QueuedEvent {
  head: Omit<EventHead, "listener" | "ageMs">;
  body: Body;
  /** Set for a current value. It is the same for all versions of the value. */
  key?: string;
  bornAtMs: number;
  untilMs: number;
}

interface Filter {
  types: readonly string[];
  sources: readonly string[];
}

interface Subscription extends Filter {
  connection: number;
  /** The current values that the listener has yet to get, by key. They go before its queue. */
  current: Map<string | undefined, QueuedEvent>;
  queue: QueuedEvent[];
  bytes: number;
  dropped: number;
}

export const matches = ({ types, sources }: Filter, { type, source }: QueuedEvent["head"]): boolean =>
  sources.some((pattern) => pattern === "*" || pattern === source) ||
  types.some((pattern) => pattern === "*" || type === pattern || type.startsWith(`${pattern}.`));

/** The listeners that are connected, each with its own queue of multicast events. None of this is stored. */
export class Subscriptions {
  readonly byName = new Map<string, Subscription>();
  private readonly waiting = new Set<string>();

  constructor(
    private readonly timers: Timers,
    private readonly grants: Grants,
    private readonly connections: Connections,
  ) {}

  add(listener: string, connection: number, types: readonly string[], sources: readonly string[]): void {
    this.byName.set(listener, { connection, types, sources, current: new Map(), queue: [], bytes: 0, dropped: 0 });
  }

  /** Has a new listener given those of these values that it matches, after the answer to its call. */
  beginWith(listener: string, values: QueuedEvent[]): void {
    const subscription = this.byName.get(listener)!;
    for (const value of values) if (this.takes(subscription, value)) subscription.current.set(value.key, value);
    this.waiting.add(listener);
  }

  /** Drops a current value from every queue. */
  withdraw(key: string): void {
    for (const subscription of this.byName.values()) {
      const { current, queue } = subscription;
      current.delete(key);
      const at = queue.findIndex((old) => old.key === key);
      if (at >= 0) subscription.bytes -= queue.splice(at, 1)[0]!.body.bytes.length;
    }
  }

  remove(listener: string): void {
    this.byName.delete(listener);
    this.waiting.delete(listener);
  }

  closed(connection: number): void {
    for (const [listener, subscription] of this.byName)
      if (subscription.connection === connection) this.remove(listener);
  }

  publish(event: QueuedEvent): void {
    if (event.key !== undefined) this.withdraw(event.key);
    for (const [listener, subscription] of this.byName) {
      const { queue } = subscription;
      if (!this.takes(subscription, event)) continue;
      queue.push(event);
      subscription.bytes += event.body.bytes.length;
      this.drain(listener, subscription);
      while (queue.length > MAX_QUEUE.events || subscription.bytes > MAX_QUEUE.bytes) {
        subscription.bytes -= queue.shift()!.body.bytes.length;
        subscription.dropped++;
      }
    }
  }

  /** Sends queued events to the listeners that had fallen behind, as far as their connections have room. */
  catchUp(): void {
    for (const listener of [...this.waiting]) {
      const subscription = this.byName.get(listener)!;
      // A listener that is served moves to the back of `waiting`, since listeners can share a connection.
      if (this.connections.hasRoom(subscription.connection)) this.waiting.delete(listener);
      this.drain(listener, subscription);
    }
  }

  private takes(subscription: Subscription, { head }: QueuedEvent): boolean {
    return (
      matches(subscription, head) &&
      this.grants.maySee(this.connections.applicationOf(subscription.connection), head.source)
    );
  }

  private drain(listener: string, subscription: Subscription): void {
    const { current, queue, connection } = subscription;
    for (const [key, value] of current) {
      if (!this.connections.hasRoom(connection)) break;
      current.delete(key);
      this.notify(listener, subscription, value);
    }
    while (queue.length > 0 && this.connections.hasRoom(connection)) {
      const event = queue.shift()!;
      subscription.bytes -= event.body.bytes.length;
      this.notify(listener, subscription, event);
    }
    if (queue.length + current.size > 0) this.waiting.add(listener);
  }

  private notify(listener: string, subscription: Subscription, event: QueuedEvent): void {
    const { head, body, key, bornAtMs, untilMs } = event;
    const { nowMs } = this.timers;
    // The grant may have changed while the event waited.
    if (untilMs <= nowMs || !this.takes(subscription, event)) return;
    const ageMs = key === undefined ? undefined : Math.floor(nowMs - bornAtMs);
    const params = { ...head, listener, ageMs, body, dropped: subscription.dropped || undefined };
    subscription.dropped = 0;
    this.connections.notify(subscription.connection, { method: "event", params }, body.bytes.length);
  }
}
