import type { Inquiry } from "../../../protocol/hand-off.js";
import { Deadlines } from "../base/index.js";
import { streamKey } from "../streams/index.js";
import type { ListenerParts } from "./parts.js";

const PATIENCE_ROUND_TRIPS = 30;
const MAX_UNDER_WAY = 256;

/**
 * Asks whether the events that a listener waits for will still come. A source's events wait for those that it sent from
 * its earlier stations. If either end has lost its store, those never come.
 */
export class Inquiries {
  private readonly checks: Deadlines<string>;
  /** The ids of the inquiries and answers that were sent, so that none is repeated while it is still pending. */
  private readonly underWay = new Map<string, string>();

  constructor(private readonly parts: ListenerParts) {
    this.checks = new Deadlines(parts.context.timers);
  }

  /** Plans a check. A sender goes on probing events that wait, and each probe brings another check. */
  eventsCame(listener: string): void {
    const { context, flood } = this.parts;
    if (!this.checks.has(listener))
      this.checks.set(listener, context.timers.nowMs + PATIENCE_ROUND_TRIPS * flood.roundTripMs);
  }

  heard({ kind, listener, end }: Inquiry, station: number): void {
    if (kind === "settled") this.parts.inbox.listenerStreams.closeGap(listener, station, end);
    else if (this.parts.outbox.isSettled(end)) this.send({ kind: "settled", listener, end }, station);
  }

  advance(): void {
    for (const listener of this.checks.takeDue()) {
      for (const { from, end } of this.parts.inbox.listenerStreams.gaps(listener))
        this.send({ kind: "awaited", listener, end }, from);
    }
  }

  private send(inquiry: Inquiry, station: number): void {
    const { underWay } = this;
    for (const [key, id] of underWay) if (this.parts.outbox.outcomeOf(id) !== "pending") underWay.delete(key);
    const key = `${inquiry.kind} ${streamKey(station, inquiry.end)}`;
    if (underWay.has(key) || underWay.size >= MAX_UNDER_WAY || !this.parts.directory.has(station)) return;
    const id = this.parts.outbox.sendToGateway(station, inquiry);
    if (id !== undefined) underWay.set(key, id);
  }
}
