import type { Body, EventHead } from "../../../protocol/api/types.js";
import type { Connections, Timers } from "../base/index.js";

const MAX_QUEUE = { events: 1024, bytes: 4 * 1024 * 1024 };

/** A multicast event as every listener gets it. */
interface QueuedEvent {
  head: Omit<EventHead, "listener">;
  body: Body;
  replaces: string | undefined;
  untilMs: number;
}

interface Subscription {
  connection: number;
  types: readonly string[];
  sources: ReadonlySet<string>;
  queue: QueuedEvent[];
  bytes: number;
  dropped: number;
}

const matchesType = (pattern: string, type: string): boolean =>
  pattern === "*" || type === pattern || type.startsWith(`${pattern}.`);

/** The listeners that are connected, each with its own queue of multicast events. None of this is stored. */
export class Subscriptions {
  readonly byName = new Map<string, Subscription>();
  private readonly waiting = new Set<string>();

  constructor(
    private readonly timers: Timers,
    private readonly connections: Connections,
  ) {}

  add(listener: string, connection: number, types: readonly string[], sources: readonly string[]): void {
    this.byName.set(listener, { connection, types, sources: new Set(sources), queue: [], bytes: 0, dropped: 0 });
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
    const { source, type } = event.head;
    for (const [listener, subscription] of this.byName) {
      const { sources, types, queue } = subscription;
      if (!sources.has(source) && !sources.has("*") && !types.some((pattern) => matchesType(pattern, type))) continue;
      const isReplaced = (old: QueuedEvent): boolean => old.replaces === event.replaces && old.head.source === source;
      const replaced = event.replaces === undefined ? -1 : queue.findIndex(isReplaced);
      if (replaced >= 0) subscription.bytes -= queue.splice(replaced, 1)[0]!.body.bytes.length;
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

  private drain(listener: string, subscription: Subscription): void {
    const { queue, connection } = subscription;
    while (queue.length > 0 && this.connections.hasRoom(connection)) {
      const { head, body, untilMs } = queue.shift()!;
      subscription.bytes -= body.bytes.length;
      if (untilMs <= this.timers.nowMs) continue;
      const params = { ...head, listener, body, dropped: subscription.dropped || undefined };
      subscription.dropped = 0;
      this.connections.notify(connection, { method: "event", params }, body.bytes.length);
    }
    if (queue.length > 0) this.waiting.add(listener);
  }
}
