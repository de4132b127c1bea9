import { roleOf } from "../../../protocol/topic.js";
import type { Timers } from "../base/index.js";
import type { Journal, Traffic, Verdict } from "../journal/index.js";
import type { InStream, Skip } from "./in-stream.js";
import type { InboxMessage } from "./inbox-message.js";
import { idOf, type InboxMessages } from "./inbox-messages.js";

const FAILS: Record<Skip | "lapsed" | "rejected", Omit<Verdict, "status">> = {
  rejected: { cause: "rejected" },
  cancelled: { cause: "cancelled" },
  expired: { cause: "expired" },
  lapsed: { cause: "expired" },
  discarded: { cause: "discarded" },
  forgotten: { cause: "cancelled", text: "its sender had settled it already" },
};

function trafficOf(stream: InStream, message: InboxMessage): Traffic {
  const { from, topic, precedence } = stream.record;
  const application = topic.kind === "application" ? topic.sender : undefined;
  const owner = topic.kind === "application" && topic.role === "reply" ? (topic.requester ?? "") : undefined;
  return { id: idOf(stream, message), topic, isIncoming: true, stations: [from], precedence, application, owner };
}

/** Writes the recipient's entries in the journal. */
export class Recorder {
  constructor(
    private readonly journal: Journal,
    private readonly timers: Timers,
    private readonly messages: InboxMessages,
  ) {}

  /** Records a message whose whole body has just been stored. */
  received(stream: InStream, seq: number, message: InboxMessage): void {
    const { subject, headers, replyTo, format, size, attempt, bornAtMs, eventSeq } = message;
    const { ordered } = stream.record;
    const bytes = this.journal.keepsBodyOf(size) ? this.messages.body(stream, seq, message).bytes : undefined;
    const content = {
      fields: { subject, headers, replyTo, again: attempt > 0 ? ("resend" as const) : undefined },
      body: { format, size, bytes },
      seq: eventSeq ?? (ordered ? seq : undefined),
      ageMs: Math.round(this.timers.poweredMs - bornAtMs),
    };
    this.journal.addMessage(trafficOf(stream, message), content, ordered ? stream.shown : undefined);
  }

  passed(stream: InStream, message: InboxMessage, note: string | undefined): void {
    this.journal.addVerdict(trafficOf(stream, message), { status: "pass", text: note });
  }

  /** Call this before the place changes its state. A message that never came whole has no entries. */
  failed(stream: InStream, seq: number, why: keyof typeof FAILS, reason?: string): void {
    const message = this.messages.at(stream, seq);
    const state = stream.ranges.at(seq);
    if (!message || state === "partial" || (state === "lapsed" && FAILS[why].cause === "expired")) return;
    // A refused request or reply gives up its place by itself, and nobody has cancelled it.
    if (state === "rejected" && why !== "discarded" && roleOf(stream.record.topic)) return;
    this.journal.addVerdict(trafficOf(stream, message), { status: "fail", text: reason, ...FAILS[why] });
  }
}
