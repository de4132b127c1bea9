import type { Detail } from "../../../protocol/records.js";
import type { Context } from "../base/index.js";
import { isInHand, type InStream, type InStreams, type Skip } from "./in-streams.js";
import type { InboxMessage } from "./inbox-message.js";
import { idOf, type InboxMessages } from "./inbox-messages.js";
import type { KnownIds } from "./known-ids.js";

/** The ways in which a place at the recipient is settled or made to hold its stream. Each owes a receipt. */
export class Settling {
  constructor(
    private readonly context: Context,
    private readonly streams: InStreams,
    private readonly arrivals: InboxMessages,
    private readonly ids: KnownIds,
  ) {}

  /** The application said pass. */
  pass(stream: InStream, seq: number, arrival: InboxMessage, note: string | undefined): void {
    const { revision } = arrival;
    this.ids.settle(idOf(stream, arrival), { stream: stream.key, seq, verdict: "pass", revision });
    this.passedBefore(stream, seq, revision, note);
  }

  /** The application said pass to this message when it came at another place. */
  passedBefore(stream: InStream, seq: number, revision: number, text?: string): void {
    const arrival = this.arrivals.at(stream, seq);
    if (arrival) this.arrivals.remove(stream, seq, arrival);
    this.finish(stream, seq, "pass", { attempt: 0, revision, text });
  }

  skip(stream: InStream, seq: number, why: Skip, verdict: "fail" | "none" = "none"): void {
    const arrival = this.arrivals.at(stream, seq);
    if (arrival) this.removeUnpassed(stream, seq, arrival, verdict);
    // The sender must be able to tell the end of its own resend's lifetime from another copy's tombstone.
    const ranOut = why === "expired" && arrival && (arrival.deadlineMs ?? Infinity) <= this.context.poweredMs;
    this.finish(stream, seq, why, ranOut ? { attempt: arrival.attempt, revision: 0 } : undefined);
  }

  /** Leaves the place as if its message had not come, so that its sender sends it again. */
  empty(stream: InStream, seq: number): void {
    const arrival = this.arrivals.at(stream, seq);
    if (arrival) this.removeUnpassed(stream, seq, arrival, "none");
    this.arrivals.setDetail(stream, seq, undefined);
    this.streams.set(stream, seq, seq, undefined);
  }

  hold(stream: InStream, seq: number, state: "rejected" | "lapsed", detail: Detail, byVerdict = false): void {
    const arrival = this.arrivals.at(stream, seq);
    if (arrival) {
      const seen = arrival.seen || byVerdict || stream.ranges.at(seq) === "seen";
      this.arrivals.remove(stream, seq, arrival);
      this.arrivals.add(stream, seq, {
        ...arrival,
        bytes: undefined,
        missing: undefined,
        withdrawn: undefined,
        seen,
        failed: arrival.failed || byVerdict,
      });
    }
    this.finish(stream, seq, state, detail);
  }

  /** Carries out a cancel or an expiry, on a message that no application has in hand. */
  withdraw(stream: InStream, seq: number, how: Skip | "lapsed", attempt: number): void {
    if (how === "lapsed")
      this.hold(stream, seq, how, { attempt, revision: this.arrivals.at(stream, seq)?.revision ?? 0 });
    else this.skip(stream, seq, how);
  }

  private removeUnpassed(stream: InStream, seq: number, arrival: InboxMessage, verdict: "fail" | "none"): void {
    const id = idOf(stream, arrival);
    const known = this.ids.get(id);
    const seen = arrival.seen || stream.ranges.at(seq) === "seen" || isInHand(stream.ranges.at(seq));
    const settled = { stream: stream.key, seq, verdict: arrival.failed ? "fail" : verdict, seen } as const;
    if (known?.stream === stream.key && known.seq === seq) this.ids.settle(id, settled);
    this.arrivals.remove(stream, seq, arrival);
  }

  private finish(
    stream: InStream,
    seq: number,
    state: "pass" | "rejected" | "lapsed" | Skip,
    detail: Detail | undefined,
  ): void {
    this.arrivals.setDetail(stream, seq, detail);
    this.streams.set(stream, seq, seq, state);
    this.streams.owe(stream, seq, seq);
  }
}
