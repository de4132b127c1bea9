import { partCount, type Detail, type Receipt, type ReceiptState, type Span } from "../../../protocol/records.js";
import type { Context } from "../base/index.js";
import type { Peers } from "../peers/index.js";
import { streamKey } from "../streams/index.js";
import { fail, nextAttempt, rowFor, type RecipientState, type SentMessage } from "./message.js";
import type { Messages } from "./messages.js";
import { WITHDRAWN, type OutState, type OutStream, type OutStreams } from "./out-streams.js";
import type { Prober } from "./prober.js";
import type { Sending } from "./sending.js";
import type { Transit } from "./transit.js";

/** Leaves room to count on, whatever a recipient claims. */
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

interface Case {
  stream: OutStream;
  seq: number;
  state: OutState;
  message: SentMessage;
  row: RecipientState;
  detail: Detail;
  /** A link is still trying to send its body. */
  carried: boolean;
}

/** Applies recipients' receipts to the sender's messages. Only a receipt makes a pass. */
export class ReceiptReader {
  private readonly waiting: { from: number; tag: number; receipt: Receipt }[] = [];
  private placesLeft = PLACES_A_STEP;

  constructor(
    private readonly context: Context,
    private readonly messages: Messages,
    private readonly streams: OutStreams,
    private readonly transit: Transit,
    private readonly outbox: Sending,
    private readonly prober: Prober,
    private readonly peers: Peers,
    private readonly eventPassed: (stream: OutStream) => void,
  ) {}

  take(from: number, tag: number, receipt: Receipt): void {
    // A receipt that is dropped is asked for again.
    if (this.waiting.length < MAX_WAITING) this.waiting.push({ from, tag, receipt });
    this.proceed();
  }

  /** Goes on with receipts that covered too many places for one step. */
  advance(): void {
    this.proceed();
    if (this.waiting.length > 0) this.context.wake(this.context.nowMs);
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
    const stream = this.streams.open.get(streamKey(0, receipt.stream));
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
    if (stream.full && stream.floor > floor && stream.ranges.at(stream.floor) === "due") stream.trial = true;
    this.streams.refresh(stream);
    this.prober.review(stream);
  }

  /** Returns the first place that it has not dealt with. */
  private applySpan(stream: OutStream, first: number, { finding, count, detail = PLAIN }: Span): number {
    const claims = this.transit.carriers(stream).flatMap(({ claim }) => (claim.kind === "body" ? [claim] : []));
    for (const range of stream.ranges.within(first, first + count - 1)) {
      if (AFFECTS[finding]?.includes(range.state) === false) continue;
      if (finding === "unknown" && stream.full) stream.refused = range.first;
      if (finding === "unknown" && range.state === "due") {
        // The first part of a large body was refused, so the parts after it are no use yet.
        if (stream.full) this.streams.set(stream, range.first, range.last, "due");
        stream.trial = false;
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
        const row = rowFor(message, stream.record.station);
        const carried = claims.some((claim) => seq >= claim.first && seq < claim.first + claim.count);
        this.judge(finding, { stream, seq, state: stream.ranges.at(seq)!, message, row, detail, carried });
      }
    }
    return first + count;
  }

  private judge(finding: ReceiptState, at: Case): void {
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
        if (at.detail.attempt < at.row.attempt) return;
        this.streams.set(at.stream, at.seq, at.seq, "stored");
        return this.messages.save(at.message, true);
      case "unknown":
        if (!at.carried && (at.state === "stored" || !(at.stream.full || at.stream.sentBlind || at.row.station === 0)))
          at.row.seen = true;
        return this.sendAgain(at, 0);
      case "partial":
        return this.sendAgain(
          at,
          at.detail.attempt === at.row.attempt && at.detail.revision === at.row.revision ? (at.detail.part ?? 0) : 0,
        );
    }
  }

  private sendAgain({ stream, seq, message, row, carried }: Case, part: number): void {
    if (carried) return;
    const { size } = message.versions.find(({ revision }) => revision === row.revision)!;
    this.streams.set(stream, seq, seq, "due", part < partCount(size) ? part : 0);
    this.messages.save(message, false);
  }

  private passed(at: Case): void {
    const { message, row, detail } = at;
    this.vacate(at);
    if (row.station === 0) this.eventPassed(at.stream);
    const earlier = detail.revision !== row.revision && row.revision !== 0;
    if (row.status === "pass") return this.messages.save(message, false);
    if (earlier && !row.unanswered?.includes(detail.revision)) fail(row, "rejected", REASONS.otherPassed);
    else {
      row.status = "pass";
      if (row.cause) row.cause = undefined;
      const text = earlier ? REASONS.earlierPassed : detail.text;
      if (text !== row.text) row.text = text;
      if (message.retain) Object.assign(row, { resets: this.peers.resets(row.station), passTag: this.waiting[0]!.tag });
    }
    // Any later place that it was given is now only a gap to close.
    this.outbox.withdraw(row, "cancel");
    this.messages.save(message, true);
  }

  private skipped(finding: "cancelled" | "expired" | "forgotten" | "discarded", at: Case): void {
    const { message, row, state } = at;
    this.vacate(at);
    // The recipient no longer knows whether its application saw it.
    if (finding === "forgotten") row.seen = true;
    const news = !WITHDRAWN.includes(state);
    if (news && finding === "expired" && this.outlives(at)) {
      const { deadlineMs } = row;
      this.outbox.enqueue(message, row);
      Object.assign(row, { deadlineMs, again: true });
      return this.messages.save(message, true);
    }
    if (news)
      fail(
        row,
        finding === "cancelled" ? "cancelled" : "expired",
        finding === "expired" ? undefined : REASONS[finding],
      );
    const [next, ...later] = row.slots;
    if (next && later.length === 0 && this.streams.stateOf(next) === "blocked") {
      this.streams.set(this.streams.of(next), next.seq, next.seq, "due");
    }
    this.messages.save(message, news);
  }

  private failed(finding: "rejected" | "lapsed", at: Case): void {
    const { stream, seq, state, message, row, detail } = at;
    const sent = state === "sent" || state === "stored";
    if (detail.attempt < row.attempt) return sent ? this.sendAgain(at, 0) : undefined;
    const outlives = finding === "lapsed" && this.outlives(at);
    row.attempt = Math.min(detail.attempt, Math.max(row.attempt, HIGHEST_ADOPTED_ATTEMPT));
    // Another copy of this store may have resent it, with a body or a lifetime that is not this one's.
    if (outlives || (row.status === "pending" && row.revision !== 0 && detail.revision !== row.revision)) {
      row.attempt = nextAttempt(row.attempt, this.context.run);
      return this.sendAgain({ ...at, carried: false }, 0);
    }
    if (finding === "rejected") fail(row, "rejected", detail.text ?? "");
    else fail(row, "expired");
    this.streams.set(stream, seq, seq, "failed");
    this.messages.save(message, true);
  }

  /** Whether what expired was another copy of this store's attempt, while a resend from here still has time to live. */
  private outlives({ row, detail }: Case): boolean {
    const resent = row.status === "pending" && row.attempt > 0;
    return resent && detail.attempt !== row.attempt && (row.deadlineMs ?? 0) > this.context.poweredMs;
  }

  private vacate({ stream, seq, row }: Case): void {
    row.slots = row.slots.filter((slot) => slot.stream !== stream.key || slot.seq !== seq);
    this.streams.settle(stream, seq);
  }
}
