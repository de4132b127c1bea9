import { WilcoError } from "./errors.js";
import type { Received } from "./received.js";

/** What the gateway has handed to one consumer or listener: messages waiting for the application, and those that it has. */
export class Hand<Item extends Received> {
  /** By id, oldest first. */
  private readonly waiting = new Map<string, Item>();
  /** Where `take` goes on in `waiting`, so that it does not go through a long backlog again for each message. */
  private unread = this.waiting.values();
  private readonly given = new Map<string, Item>();
  /** Given on an earlier connection, so the gateway will hand them over again. */
  private readonly awaitingRepeat = new Set<string>();
  /** Each stream's count of unanswered fails. Its messages go on waiting, because a refused `fail` takes nothing back. */
  private readonly failing = new Map<string, number>();

  add(message: Item): void {
    const held = this.given.get(message.id);
    if (held && this.awaitingRepeat.delete(message.id)) {
      if (message.withdrawn) held.withdraw(message.withdrawn);
      return;
    }
    this.waiting.delete(message.id);
    this.waiting.set(message.id, message);
  }

  take(): Item | undefined {
    for (const message of this.unread) {
      if (this.failing.has(message.stream)) continue;
      this.waiting.delete(message.id);
      this.given.set(message.id, message);
      return message;
    }
    this.unread = this.waiting.values();
    return undefined;
  }

  find(id: string): Item | undefined {
    return this.given.get(id);
  }

  withdraw(id: string, cause: "cancelled" | "expired"): void {
    (this.waiting.get(id) ?? this.given.get(id))?.withdraw(cause);
  }

  connectionLost(): void {
    this.waiting.clear();
    this.unread = this.waiting.values();
    for (const id of this.given.keys()) this.awaitingRepeat.add(id);
  }

  settled(message: Received): void {
    if (this.given.get(message.id) !== message) return;
    this.given.delete(message.id);
    this.awaitingRepeat.delete(message.id);
  }

  failSent({ stream }: Received): void {
    this.failing.set(stream, (this.failing.get(stream) ?? 0) + 1);
  }

  failAnswered(failed: Received, accepted: boolean): void {
    if (accepted) this.takeBackBehind(failed);
    const unanswered = this.failing.get(failed.stream)! - 1;
    if (unanswered > 0) this.failing.set(failed.stream, unanswered);
    else this.failing.delete(failed.stream);
    this.unread = this.waiting.values();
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
