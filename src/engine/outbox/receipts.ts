import {
  isStored,
  partCount,
  type Detail,
  type Receipt,
  type ReceiptState,
  type Span,
} from "../../../protocol/records.js";
import { roleOf } from "../../../protocol/topic.js";
import type { Context } from "../base/index.js";
import type { PeerRuns } from "../membership/index.js";
import { streamKey } from "../streams/index.js";
import type { Handles } from "./handles.js";
import { nextAttempt, recipientFor, versionFor, type RecipientState, type SentMessage } from "./message.js";
import type { Messages } from "./messages.js";
import { WITHDRAWN, type OutState, type OutStream } from "./out-stream.js";
import type { OutStreams } from "./out-streams.js";
import type { Prober } from "./prober.js";
import type { Sending } from "./sending.js";
import type { Transit } from "./transit.js";

/** The highest attempt that is taken over from a receipt, so that no recipient can make attempts run out. */
const MAX_ADOPTED_ATTEMPT = 2 ** 31;
const PLACES_A_STEP = 4096;
const MAX_WAITING = 1024;
const NO_DETAIL: Detail = { attempt: 0, revision: 0 };
export const REASONS = {
  cancelled: "another copy of this station's store cancelled it",
  forgotten: "the recipient has no record of this message, and its stream has moved on",
  discarded: "an operator there discarded it",
  unwanted: "nobody there was waiting for this reply",
  otherPassed: "another version of this message had already passed there, so this one was not applied",
  earlierPassed: "an earlier version passed before the correction arrived",
};

/** The states of a place in which each of these reports changes something. Other reports apply in any state. */
const AFFECTS: Partial<Record<ReceiptState, readonly OutState[]>> = {
  have: ["sent"],
  waiting: ["sent"],
  unattended: ["sent"],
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
  /** A link is still trying to send the place's body. */
  isCarried: boolean;
}

/** Applies recipients' receipts to the sender's messages. Only a receipt makes a pass. */
export class ReceiptReader {
  private readonly waiting: { from: number; tag: number; receipt: Receipt }[] = [];
  private placesLeft = PLACES_A_STEP;
  /** The streams to listeners in which an event has passed, for `EventOutbox.takeProgress`. */
  readonly passedEvents = new Set<OutStream>();

  constructor(
    private readonly context: Context,
    private readonly messages: Messages,
    private readonly streams: OutStreams,
    private readonly transit: Transit,
    private readonly sending: Sending,
    private readonly prober: Prober,
    private readonly peerRuns: PeerRuns,
    private readonly handles: Handles,
  ) {}

  take(from: number, tag: number, receipt: Receipt): void {
    this.handles.heardReceipt(from, receipt);
    // A receipt that is dropped is asked for again.
    if (this.waiting.length < MAX_WAITING) this.waiting.push({ from, tag, receipt });
    this.applyWaiting();
  }

  /** Goes on with receipts that covered too many places for one step. */
  advance(): void {
    this.applyWaiting();
    if (this.waiting.length > 0) this.context.timers.wakeNow();
    this.placesLeft = PLACES_A_STEP;
  }

  private applyWaiting(): void {
    while (this.waiting[0] && this.placesLeft > 0) {
      const { from, receipt } = this.waiting[0];
      const stream = this.streams.open.get(streamKey(from, receipt.stream)) ?? this.listenerStream(from, receipt);
      if (stream) this.apply(stream, receipt);
      if (!stream || receipt.spans.length === 0) this.waiting.shift();
    }
  }

  /** Finds a stream to a listener. From a station that the listener has left, only a receipt of passes counts. */
  private listenerStream(from: number, receipt: Receipt): OutStream | undefined {
    const stream = this.streams.open.get(streamKey(undefined, receipt.stream));
    const isFormer = stream?.record.tried?.includes(from) && receipt.spans.every(({ finding }) => finding === "pass");
    return stream?.record.station === from || isFormer ? stream : undefined;
  }

  /** Applies as much of the receipt as this step allows, and removes those spans from it. */
  private apply(stream: OutStream, receipt: Receipt): void {
    const floor = stream.floor;
    this.streams.setFull(stream, receipt.full);
    while (this.placesLeft > 0 && receipt.spans[0]) {
      const span = receipt.spans[0];
      if (isStored(span.finding)) this.streams.setAttention(stream, span.finding);
      const end = this.applySpan(stream, receipt.first, span);
      span.count -= end - receipt.first;
      receipt.first = end;
      if (span.count === 0) receipt.spans.shift();
    }
    // A recipient with no room still takes the next message in a stream's order.
    if (stream.isFull && stream.floor > floor && stream.ranges.at(stream.floor) === "due") stream.mayTryOne = true;
    this.transit.dropSettled(stream);
    this.streams.refresh(stream);
    this.prober.review(stream);
  }

  /** Returns the first place that this step had no time for. */
  private applySpan(stream: OutStream, first: number, { finding, count, detail = NO_DETAIL }: Span): number {
    const cargo = this.transit.cargoOf(stream).filter(({ kind }) => kind === "body");
    for (const range of stream.ranges.within(first, first + count - 1)) {
      if (AFFECTS[finding]?.includes(range.state) === false) continue;
      if (finding === "unknown" && stream.isFull) stream.refusedSeq = range.first;
      if (finding === "unknown" && range.state === "due") {
        // The first part of a large body was refused, so the parts after it are no use yet.
        if (stream.isFull) this.streams.set(stream, range.first, range.last, "due");
        stream.mayTryOne = false;
        continue;
      }
      for (let seq = range.first; seq <= range.last; seq++) {
        if (this.placesLeft === 0) return seq;
        this.placesLeft--;
        const message = this.messages.ownerOf(stream, seq);
        if (!message) {
          this.streams.settle(stream, seq, undefined);
          continue;
        }
        const recipient = recipientFor(message, stream.record.station);
        const isCarried = cargo.some((item) => seq >= item.first && seq < item.first + item.count);
        this.applyToPlace(finding, {
          stream,
          seq,
          state: stream.ranges.at(seq)!,
          message,
          recipient,
          detail,
          isCarried,
        });
      }
    }
    return first + count;
  }

  private applyToPlace(finding: ReceiptState, at: ReportedPlace): void {
    const { stream, seq, state, message, recipient, detail, isCarried } = at;
    switch (finding) {
      case "pass":
        return this.applyPass(at);
      case "cancelled":
      case "expired":
      case "forgotten":
      case "discarded":
        return this.applySkip(finding, at);
      case "rejected":
      case "lapsed":
        return this.applyHold(finding, at);
      case "have":
      case "waiting":
      case "unattended":
        if (detail.attempt < recipient.attempt) return;
        this.streams.set(stream, seq, seq, "stored");
        return this.messages.save(message, true);
      case "unknown": {
        // If the body had arrived, the recipient has lost its record of it, and the application may have seen it.
        const mayHaveArrived =
          state === "stored" || !(stream.isFull || stream.wasSentBlind || recipient.to.kind === "listener");
        if (mayHaveArrived && !isCarried) recipient.seen = true;
        return this.sendAgain(at, 0);
      }
      case "partial": {
        const isSameBody = detail.attempt === recipient.attempt && detail.revision === recipient.revision;
        return this.sendAgain(at, isSameBody ? (detail.part ?? 0) : 0);
      }
    }
  }

  private sendAgain({ stream, seq, message, recipient, isCarried }: ReportedPlace, part: number): void {
    if (isCarried) return;
    const { size } = versionFor(message, recipient);
    this.streams.set(stream, seq, seq, "due", part < partCount(size) ? part : 0);
    this.messages.save(message, false);
  }

  private applyPass({ stream, seq, message, recipient, detail }: ReportedPlace): void {
    this.streams.settle(stream, seq, recipient);
    if (recipient.to.kind === "listener") {
      stream.record.follows = undefined;
      this.passedEvents.add(stream);
    }
    const isOtherRevision = detail.revision !== recipient.revision && recipient.revision !== 0;
    if (recipient.status === "pass") return this.messages.save(message, false);
    if (isOtherRevision && !recipient.unanswered?.includes(detail.revision))
      this.messages.fail(message, recipient, "rejected", REASONS.otherPassed);
    else {
      recipient.status = "pass";
      if (recipient.cause) recipient.cause = undefined;
      const text = isOtherRevision ? REASONS.earlierPassed : detail.text;
      if (text !== recipient.text) recipient.text = text;
      this.messages.recorder.verdict(message, recipient);
      const { from, tag } = this.waiting[0]!;
      if (message.retain) Object.assign(recipient, { resets: this.peerRuns.of(from).resets, passTag: tag });
    }
    // Any later place that the message was given is now only a gap to close.
    this.sending.withdraw(recipient, "cancel");
    this.messages.save(message, true);
  }

  private applySkip(finding: "cancelled" | "expired" | "forgotten" | "discarded", at: ReportedPlace): void {
    const { stream, seq, message, recipient, state } = at;
    this.streams.settle(stream, seq, recipient);
    // The recipient no longer knows whether its application saw it.
    if (finding === "forgotten") recipient.seen = true;
    const isUnexpected = !WITHDRAWN.includes(state);
    if (isUnexpected && finding === "expired" && this.isOtherCopysExpiry(at)) {
      const { deadlineMs } = recipient;
      this.sending.enqueue(message, recipient);
      Object.assign(recipient, { deadlineMs, again: true });
      return this.messages.save(message, true);
    }
    const isUnwanted = finding === "discarded" && roleOf(message.topic) === "reply";
    const reason = finding === "expired" ? undefined : REASONS[isUnwanted ? "unwanted" : finding];
    if (isUnexpected) this.messages.fail(message, recipient, finding === "cancelled" ? "cancelled" : "expired", reason);
    const [next, ...later] = recipient.places;
    if (next && later.length === 0 && this.streams.stateOf(next) === "blocked") {
      this.streams.set(this.streams.of(next), next.seq, next.seq, "due");
    }
    this.messages.save(message, isUnexpected);
  }

  private applyHold(finding: "rejected" | "lapsed", at: ReportedPlace): void {
    const { stream, seq, state, message, recipient, detail } = at;
    const isOldAttempt = detail.attempt < recipient.attempt;
    if (isOldAttempt && (state === "sent" || state === "stored")) this.sendAgain(at, 0);
    if (isOldAttempt) return;
    const isOtherLifetime = finding === "lapsed" && this.isOtherCopysExpiry(at);
    const isOtherBody =
      recipient.status === "pending" && recipient.revision !== 0 && detail.revision !== recipient.revision;
    recipient.attempt = Math.min(detail.attempt, Math.max(recipient.attempt, MAX_ADOPTED_ATTEMPT));
    // Another copy of this store may have resent the message, with a different body or lifetime.
    if (isOtherLifetime || isOtherBody) {
      recipient.attempt = nextAttempt(recipient.attempt, this.context.run);
      return this.sendAgain({ ...at, isCarried: false }, 0);
    }
    if (finding === "rejected") this.messages.fail(message, recipient, "rejected", detail.text ?? "");
    else this.messages.fail(message, recipient, "expired");
    this.streams.set(stream, seq, seq, "failed");
    // Nobody is there to resend or cancel a refused request or reply, so it gives up its place and keeps its status.
    if (roleOf(message.topic)) this.sending.withdraw(recipient, "cancel");
    this.messages.save(message, true);
  }

  /** Whether the attempt that expired was made by another copy of this store, while our own resend has time left. */
  private isOtherCopysExpiry({ recipient, detail }: ReportedPlace): boolean {
    const isResent = recipient.status === "pending" && recipient.attempt > 0;
    const hasTimeLeft = (recipient.deadlineMs ?? 0) > this.context.timers.poweredMs;
    return isResent && detail.attempt !== recipient.attempt && hasTimeLeft;
  }
}
