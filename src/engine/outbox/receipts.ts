import { partCount, type Detail, type Receipt, type ReceiptState, type Span } from "../../../protocol/records.js";
import type { Context } from "../base/index.js";
import type { PeerRuns } from "../membership/index.js";
import { streamKey } from "../streams/index.js";
import {
  fail,
  nextAttempt,
  recipientFor,
  removePlace,
  versionFor,
  type RecipientState,
  type SentMessage,
} from "./message.js";
import type { Messages } from "./messages.js";
import { WITHDRAWN, type OutState, type OutStream } from "./out-stream.js";
import type { OutStreams } from "./out-streams.js";
import type { Prober } from "./prober.js";
import type { Sending } from "./sending.js";
import type { Transit } from "./transit.js";

/** Leaves room to count on, whatever a recipient cargo. */
const HIGHEST_ADOPTED_ATTEMPT = 2 ** 31;
const PLACES_A_STEP = 4096;
const MAX_WAITING = 1024;
const PLAIN: Detail = { attempt: 0, revision: 0 };
export const REASONS = {
  cancelled: "another copy of this station's store cancelled it",
  forgotten: "the recipient has no record of this message, and its stream has moved on",
  discarded: "an operator there discarded it",
  otherPassed: "another version of this message had already passed there, so this one was not applied",
  earlierPassed: "an earlier version passed before the correction arrived",
};

/** The states of a place in which each finding is news. */
const AFFECTS: Partial<Record<ReceiptState, readonly OutState[]>> = {
  have: ["sent"],
  unknown: ["due", "sent", "stored"],
  partial: ["sent", "stored"],
  rejected: ["due", "sent", "stored", "hold", "holdSent"],
  lapsed: ["due", "sent", "stored", "hold", "holdSent"],
};

interface ReportedPlace {
  stream: OutStream;
  seq: number;
  state: OutState;
  message: SentMessage;
  recipient: RecipientState;
  detail: Detail;
  /** A link is still trying to send its body. */
  carried: boolean;
}

/** Applies recipients' receipts to the sender's messages. Only a receipt makes a pass. */
export class ReceiptReader {
  private readonly waiting: { from: number; tag: number; receipt: Receipt }[] = [];
  private placesLeft = PLACES_A_STEP;
  /** The streams to listeners in which an event has passed, for `EventPost.takeNews`. */
  readonly passedEvents = new Set<OutStream>();

  constructor(
    private readonly context: Context,
    private readonly messages: Messages,
    private readonly streams: OutStreams,
    private readonly transit: Transit,
    private readonly sending: Sending,
    private readonly prober: Prober,
    private readonly peerRuns: PeerRuns,
  ) {}

  take(from: number, tag: number, receipt: Receipt): void {
    // A receipt that is dropped is asked for again.
    if (this.waiting.length < MAX_WAITING) this.waiting.push({ from, tag, receipt });
    this.proceed();
  }

  /** Goes on with receipts that covered too many places for one step. */
  advance(): void {
    this.proceed();
    if (this.waiting.length > 0) this.context.timers.wakeNow();
    this.placesLeft = PLACES_A_STEP;
  }

  private proceed(): void {
    while (this.waiting[0] && this.placesLeft > 0) {
      const { from, receipt } = this.waiting[0];
      const stream = this.streams.open.get(streamKey(from, receipt.stream)) ?? this.listenerStream(from, receipt);
      if (stream) this.apply(stream, receipt);
      if (!stream || receipt.spans.length === 0) this.waiting.shift();
    }
  }

  /** A station that a listener has left can still say what was settled there, and nothing else. */
  private listenerStream(from: number, receipt: Receipt): OutStream | undefined {
    const stream = this.streams.open.get(streamKey(undefined, receipt.stream));
    if (stream?.record.station === from) return stream;
    return stream?.record.tried?.includes(from) && receipt.spans.every(({ finding }) => finding === "pass")
      ? stream
      : undefined;
  }

  /** Takes from the receipt the spans that it has dealt with. */
  private apply(stream: OutStream, receipt: Receipt): void {
    const floor = stream.floor;
    this.streams.setFull(stream, receipt.full);
    for (let span; this.placesLeft > 0 && (span = receipt.spans[0]);) {
      const end = this.applySpan(stream, receipt.first, span);
      span.count -= end - receipt.first;
      receipt.first = end;
      if (span.count === 0) receipt.spans.shift();
    }
    // A recipient with no room still takes the head of a stream.
    if (stream.full && stream.floor > floor && stream.ranges.at(stream.floor) === "due") stream.mayTryOne = true;
    this.streams.refresh(stream);
    this.prober.review(stream);
  }

  /** Returns the first place that it has not dealt with. */
  private applySpan(stream: OutStream, first: number, { finding, count, detail = PLAIN }: Span): number {
    const cargo = this.transit.carriers(stream).flatMap(({ item }) => (item.kind === "body" ? [item] : []));
    for (const range of stream.ranges.within(first, first + count - 1)) {
      if (AFFECTS[finding]?.includes(range.state) === false) continue;
      if (finding === "unknown" && stream.full) stream.refused = range.first;
      if (finding === "unknown" && range.state === "due") {
        // The first part of a large body was refused, so the parts after it are no use yet.
        if (stream.full) this.streams.set(stream, range.first, range.last, "due");
        stream.mayTryOne = false;
        continue;
      }
      for (let seq = range.first; seq <= range.last; seq++) {
        if (this.placesLeft-- <= 0) return seq;
        const number = this.streams.ownerOf(stream, seq);
        if (number === undefined) {
          this.streams.settle(stream, seq);
          continue;
        }
        const message = this.messages.numbered(number);
        const recipient = recipientFor(message, stream.record.station);
        const carried = cargo.some((item) => seq >= item.first && seq < item.first + item.count);
        this.judge(finding, { stream, seq, state: stream.ranges.at(seq)!, message, recipient, detail, carried });
      }
    }
    return first + count;
  }

  private judge(finding: ReceiptState, at: ReportedPlace): void {
    switch (finding) {
      case "pass":
        return this.passed(at);
      case "cancelled":
      case "expired":
      case "forgotten":
      case "discarded":
        return this.skipped(finding, at);
      case "rejected":
      case "lapsed":
        return this.failed(finding, at);
      case "have":
        if (at.detail.attempt < at.recipient.attempt) return;
        this.streams.set(at.stream, at.seq, at.seq, "stored");
        return this.messages.save(at.message, true);
      case "unknown":
        if (
          !at.carried &&
          (at.state === "stored" || !(at.stream.full || at.stream.sentBlind || at.recipient.to.kind === "listener"))
        )
          at.recipient.seen = true;
        return this.sendAgain(at, 0);
      case "partial":
        return this.sendAgain(
          at,
          at.detail.attempt === at.recipient.attempt && at.detail.revision === at.recipient.revision
            ? (at.detail.part ?? 0)
            : 0,
        );
    }
  }

  private sendAgain({ stream, seq, message, recipient, carried }: ReportedPlace, part: number): void {
    if (carried) return;
    const { size } = versionFor(message, recipient);
    this.streams.set(stream, seq, seq, "due", part < partCount(size) ? part : 0);
    this.messages.save(message, false);
  }

  private passed(at: ReportedPlace): void {
    const { message, recipient, detail } = at;
    this.vacate(at);
    if (recipient.to.kind === "listener") {
      at.stream.record.follows = undefined;
      this.passedEvents.add(at.stream);
    }
    const earlier = detail.revision !== recipient.revision && recipient.revision !== 0;
    if (recipient.status === "pass") return this.messages.save(message, false);
    if (earlier && !recipient.unanswered?.includes(detail.revision)) fail(recipient, "rejected", REASONS.otherPassed);
    else {
      recipient.status = "pass";
      if (recipient.cause) recipient.cause = undefined;
      const text = earlier ? REASONS.earlierPassed : detail.text;
      if (text !== recipient.text) recipient.text = text;
      const { from, tag } = this.waiting[0]!;
      if (message.retain) Object.assign(recipient, { resets: this.peerRuns.of(from).resets, passTag: tag });
    }
    // Any later place that it was given is now only a gap to close.
    this.sending.withdraw(recipient, "cancel");
    this.messages.save(message, true);
  }

  private skipped(finding: "cancelled" | "expired" | "forgotten" | "discarded", at: ReportedPlace): void {
    const { message, recipient, state } = at;
    this.vacate(at);
    // The recipient no longer knows whether its application saw it.
    if (finding === "forgotten") recipient.seen = true;
    const news = !WITHDRAWN.includes(state);
    if (news && finding === "expired" && this.outlives(at)) {
      const { deadlineMs } = recipient;
      this.sending.enqueue(message, recipient);
      Object.assign(recipient, { deadlineMs, again: true });
      return this.messages.save(message, true);
    }
    if (news)
      fail(
        recipient,
        finding === "cancelled" ? "cancelled" : "expired",
        finding === "expired" ? undefined : REASONS[finding],
      );
    const [next, ...later] = recipient.places;
    if (next && later.length === 0 && this.streams.stateOf(next) === "blocked") {
      this.streams.set(this.streams.of(next), next.seq, next.seq, "due");
    }
    this.messages.save(message, news);
  }

  private failed(finding: "rejected" | "lapsed", at: ReportedPlace): void {
    const { stream, seq, state, message, recipient, detail } = at;
    const sent = state === "sent" || state === "stored";
    if (detail.attempt < recipient.attempt) return sent ? this.sendAgain(at, 0) : undefined;
    const outlives = finding === "lapsed" && this.outlives(at);
    recipient.attempt = Math.min(detail.attempt, Math.max(recipient.attempt, HIGHEST_ADOPTED_ATTEMPT));
    // Another copy of this store may have resent it, with a body or a lifetime that is not this one's.
    if (
      outlives ||
      (recipient.status === "pending" && recipient.revision !== 0 && detail.revision !== recipient.revision)
    ) {
      recipient.attempt = nextAttempt(recipient.attempt, this.context.run);
      return this.sendAgain({ ...at, carried: false }, 0);
    }
    if (finding === "rejected") fail(recipient, "rejected", detail.text ?? "");
    else fail(recipient, "expired");
    this.streams.set(stream, seq, seq, "failed");
    this.messages.save(message, true);
  }

  /** Whether what expired was another copy of this store's attempt, while a resend from here still has time to live. */
  private outlives({ recipient, detail }: ReportedPlace): boolean {
    const resent = recipient.status === "pending" && recipient.attempt > 0;
    return (
      resent && detail.attempt !== recipient.attempt && (recipient.deadlineMs ?? 0) > this.context.timers.poweredMs
    );
  }

  private vacate({ stream, seq, recipient }: ReportedPlace): void {
    removePlace(recipient, stream.key, seq);
    this.streams.settle(stream, seq);
  }
}
