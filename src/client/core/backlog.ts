import { LIMITS } from "../../../protocol/api/limits.js";
import type { ReceivedEvent } from "./received.js";

const MAX_EVENTS = 1024;
const MAX_BYTES = 4 * 1024 * 1024;

/** Unread multicast events. It loses the oldest, since pausing the socket would hold up unicast events and verdicts. */
export class Backlog {
  private readonly queue: { event: ReceivedEvent; bytes: number }[] = [];
  private bytes = 0;
  private dropped = 0;
  private readonly maxEvents: number;
  private readonly maxBytes: number;

  /** A listener that asks for the current values gets them all at once, so it has room for a full picture as JSON. */
  constructor(current = false) {
    this.maxEvents = MAX_EVENTS + (current ? LIMITS.pictureValues : 0);
    this.maxBytes = MAX_BYTES + (current ? 2 * LIMITS.pictureBytes : 0);
  }

  add(event: ReceivedEvent, bytes: number): void {
    this.queue.push({ event, bytes });
    this.bytes += bytes;
    while (this.queue.length > this.maxEvents || this.bytes > this.maxBytes)
      this.dropped += 1 + (this.shift()?.dropped ?? 0);
  }

  take(): ReceivedEvent | undefined {
    const event = this.shift();
    if (!event || this.dropped === 0) return event;
    event.dropped = (event.dropped ?? 0) + this.dropped;
    this.dropped = 0;
    return event;
  }

  private shift(): ReceivedEvent | undefined {
    const oldest = this.queue.shift();
    this.bytes -= oldest?.bytes ?? 0;
    return oldest?.event;
  }
}
