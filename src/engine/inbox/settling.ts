import type { Detail } from "../../../protocol/records.js";
import type { Timers } from "../base/index.js";
import { isInHand, type InStream, type Skip } from "./in-stream.js";
import type { InStreams } from "./in-streams.js";
import type { InboxMessage } from "./inbox-message.js";
import { idOf, type InboxMessages } from "./inbox-messages.js";
import type { KnownIds } from "./known-ids.js";

/** The ways in which a place at the recipient is settled or made to hold its stream. Each owes a receipt. */
export class Settling {
  constructor(
    private readonly timers: Timers,
    private readonly streams: InStreams,
    private readonly messages: InboxMessages,
    private readonly ids: KnownIds,
  ) {}

  /** The application said pass. */
  pass(stream: InStream, seq: number, message: InboxMessage, note: string | undefined): void {
    const { revision } = message;
    this.ids.settle(idOf(stream, message), { stream: stream.key, seq, verdict: "pass", revision });
    this.passedBefore(stream, seq, revision, note);
  }

  /** The application said pass to this message when it came at another place. */
  passedBefore(stream: InStream, seq: number, revision: number, text?: string): void {
    const message = this.messages.at(stream, seq);
    if (message) this.messages.remove(stream, seq, message);
    this.finish(stream, seq, "pass", { attempt: 0, revision, text });
  }

  skip(stream: InStream, seq: number, why: Skip, verdict: "fail" | "none" = "none"): void {
    const message = this.messages.at(stream, seq);
    this.remove(stream, seq, verdict);
    // The sender must be able to tell the end of its own resend's lifetime from another copy's tombstone.
    const ranOut = why === "expired" && message && (message.deadlineMs ?? Infinity) <= this.timers.poweredMs;
    this.finish(stream, seq, why, ranOut ? { attempt: message.attempt, revision: 0 } : undefined);
  }

  /** Lets go of a message that leaves with no verdict, and remembers whether an application saw it. */
  remove(stream: InStream, seq: number, verdict: "fail" | "none" = "none"): void {
    const message = this.messages.at(stream, seq);
    if (!message) return;
    const id = idOf(stream, message);
    const known = this.ids.get(id);
    const state = stream.ranges.at(seq);
    const seen = message.seen || state === "seen" || isInHand(state);
    if (known?.stream === stream.key && known.seq === seq)
      this.ids.settle(id, { stream: stream.key, seq, verdict: message.failed ? "fail" : verdict, seen });
    this.messages.remove(stream, seq, message);
  }

  /** Leaves the place as if its message had not come, so that its sender sends it again. */
  empty(stream: InStream, seq: number): void {
    this.remove(stream, seq);
    this.messages.setDetail(stream, seq, undefined);
    this.streams.set(stream, seq, seq, undefined);
  }

  hold(stream: InStream, seq: number, state: "rejected" | "lapsed", detail: Detail, byVerdict = false): void {
    const message = this.messages.at(stream, seq);
    if (message) {
      const seen = message.seen || byVerdict || stream.ranges.at(seq) === "seen";
      this.messages.remove(stream, seq, message);
      this.messages.add(stream, seq, {
        ...message,
        bytes: undefined,
        missing: undefined,
        withdrawn: undefined,
        seen,
        failed: message.failed || byVerdict,
      });
    }
    this.finish(stream, seq, state, detail);
  }

  /** Carries out a cancel or an expiry, on a message that no application has in hand. */
  withdraw(stream: InStream, seq: number, how: Skip | "lapsed", attempt: number): void {
    if (how === "lapsed")
      this.hold(stream, seq, how, { attempt, revision: this.messages.at(stream, seq)?.revision ?? 0 });
    else this.skip(stream, seq, how);
  }

  private finish(
    stream: InStream,
    seq: number,
    state: "pass" | "rejected" | "lapsed" | Skip,
    detail: Detail | undefined,
  ): void {
    this.messages.setDetail(stream, seq, detail);
    this.streams.set(stream, seq, seq, state);
    this.streams.owe(stream, seq, seq);
  }
}
