import { WilcoError } from "./errors.js";
import { Queue } from "./queue.js";
import type { Received } from "./received.js";

/** What the gateway has handed to one consumer or listener: messages waiting for the application, and those that it has. */
export class Hand<Item extends Received> {
  private queue = new Queue<Item>();
  /** By id. A queued message that is not here has been taken back. */
  private readonly waiting = new Map<string, Item>();
  private readonly given = new Map<string, Item>();
  /** Given on an earlier connection, so the gateway will hand them over again. */
  private readonly awaitingRepeat = new Set<string>();
  /** By stream, while a `fail` is unanswered. They are kept because a refused `fail` takes nothing back. */
  private readonly failing = new Map<string, { unanswered: number; parked: Item[] }>();

  add(message: Item): void {
    const held = this.given.get(message.id);
    if (held && this.awaitingRepeat.delete(message.id)) {
      if (message.withdrawn) held.withdraw(message.withdrawn);
      return;
    }
    this.waiting.set(message.id, message);
    this.queue.push(message);
  }

  take(): Item | undefined {
    for (let message = this.queue.shift(); message; message = this.queue.shift()) {
      if (this.waiting.get(message.id) !== message) continue;
      const failing = this.failing.get(message.stream);
      if (failing) {
        failing.parked.push(message);
        continue;
      }
      this.waiting.delete(message.id);
      this.given.set(message.id, message);
      return message;
    }
    return undefined;
  }

  find(id: string): Item | undefined {
    return this.given.get(id);
  }

  withdraw(id: string, cause: "cancelled" | "expired"): void {
    (this.waiting.get(id) ?? this.given.get(id))?.withdraw(cause);
  }

  connectionLost(): void {
    this.queue = new Queue();
    this.waiting.clear();
    for (const id of this.given.keys()) this.awaitingRepeat.add(id);
  }

  settled(message: Received): void {
    if (this.given.get(message.id) !== message) return;
    this.given.delete(message.id);
    this.awaitingRepeat.delete(message.id);
  }

  failSent({ stream }: Received): void {
    const failing = this.failing.get(stream) ?? { unanswered: 0, parked: [] };
    failing.unanswered++;
    this.failing.set(stream, failing);
  }

  failAnswered(failed: Received, accepted: boolean): void {
    if (accepted) this.takeBackBehind(failed);
    const failing = this.failing.get(failed.stream);
    if (!failing || --failing.unanswered > 0) return;
    this.failing.delete(failed.stream);
    if (accepted || failing.parked.length === 0) return;
    const rest = this.queue;
    this.queue = new Queue();
    for (const message of failing.parked) this.queue.push(message);
    for (let message = rest.shift(); message; message = rest.shift()) this.queue.push(message);
  }

  private takeBackBehind(failed: Received): void {
    this.settled(failed);
    // An unordered message is a stream of its own.
    if (failed.stream === failed.id) return;
    for (const message of this.waiting.values()) if (message.stream === failed.stream) this.waiting.delete(message.id);
    for (const message of [...this.given.values()]) {
      if (message.stream !== failed.stream || message.seq <= failed.seq) continue;
      this.settled(message);
      message.abort(new WilcoError("out_of_order", "An earlier message failed, so this one was taken back."));
    }
  }
}
