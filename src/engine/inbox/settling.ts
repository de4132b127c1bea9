import type { Detail } from "../../../protocol/records.js";
import { isInHand, type InState, type InStream, type Skip } from "./in-stream.js";
import type { InStreams } from "./in-streams.js";
import type { InboxMessage } from "./inbox-message.js";
import { idOf, type InboxMessages } from "./inbox-messages.js";
import type { KnownIds } from "./known-ids.js";
import type { Recorder } from "./recorder.js";

/** Settles places at the recipient, or makes them hold their stream. Either way the sender is owed a receipt. */
export class Settling {
  constructor(
    private readonly streams: InStreams,
    private readonly messages: InboxMessages,
    private readonly ids: KnownIds,
    readonly recorder: Recorder,
  ) {}

  /** Settles a place because the application said pass. */
  pass(stream: InStream, seq: number, message: InboxMessage, note: string | undefined): void {
    const { revision } = message;
    this.recorder.passed(stream, message, note);
    this.ids.settle(idOf(stream, message), { stream: stream.key, seq, verdict: "pass", revision });
    this.passedBefore(stream, seq, revision, note);
  }

  /** Settles a place whose message has passed, here or at another place. */
  passedBefore(stream: InStream, seq: number, revision: number, text?: string): void {
    const message = this.messages.at(stream, seq);
    if (message) this.messages.remove(stream, seq, message);
    this.finish(stream, seq, "pass", { attempt: 0, revision, text });
  }

  skip(stream: InStream, seq: number, why: Skip, verdict: "fail" | "none" = "none"): void {
    const message = this.messages.at(stream, seq);
    this.recorder.failed(stream, seq, why);
    this.remove(stream, seq, verdict);
    // The attempt lets the sender tell its own resend's expiry from a tombstone of another copy of its store.
    const hasRunOut = why === "expired" && message && this.messages.hasExpired(message);
    this.finish(stream, seq, why, hasRunOut ? { attempt: message.attempt, revision: 0 } : undefined);
  }

  /** Removes a message that has not passed, and remembers whether an application saw it. */
  remove(stream: InStream, seq: number, verdict: "fail" | "none" = "none"): void {
    const message = this.messages.at(stream, seq);
    if (!message) return;
    const id = idOf(stream, message);
    const known = this.ids.get(id);
    const seen = this.messages.wasSeen(stream, seq) || isInHand(stream.ranges.at(seq));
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

  hold(stream: InStream, seq: number, state: "rejected" | "lapsed", detail: Detail, isVerdict = false): void {
    this.recorder.failed(stream, seq, state, detail.text);
    const message = this.messages.at(stream, seq);
    if (message) {
      const seen = isVerdict || this.messages.wasSeen(stream, seq);
      const withoutBody = { ...message, bytes: undefined, missing: undefined, withdrawn: undefined };
      this.messages.remove(stream, seq, message);
      this.messages.add(stream, seq, { ...withoutBody, seen, failed: message.failed || isVerdict });
    }
    this.finish(stream, seq, state, detail);
  }

  /** Carries out a cancel or an expiry, on a message that no application has in hand. */
  withdraw(stream: InStream, seq: number, how: Skip | "lapsed", attempt: number): void {
    if (how === "lapsed")
      this.hold(stream, seq, how, { attempt, revision: this.messages.at(stream, seq)?.revision ?? 0 });
    else this.skip(stream, seq, how);
  }

  private finish(stream: InStream, seq: number, state: InState, detail: Detail | undefined): void {
    this.messages.setDetail(stream, seq, detail);
    this.streams.set(stream, seq, seq, state);
    this.streams.owe(stream, seq, seq);
  }
}
