import { Refusal } from "../../../protocol/api/errors.js";
import type { Results } from "../../../protocol/api/methods.js";
import { parseId } from "../streams/index.js";
import { isInHand, type InStream } from "./in-stream.js";
import type { InStreams } from "./in-streams.js";
import type { InboxMessage } from "./inbox-message.js";
import type { InboxMessages } from "./inbox-messages.js";
import type { KnownIds } from "./known-ids.js";
import { unknownMessage } from "./ownership.js";
import type { Settling } from "./settling.js";

interface InHand {
  stream: InStream;
  seq: number;
  message: InboxMessage;
}

/** Takes the application's pass and fail, on whichever connection they come. */
export class Verdicts {
  constructor(
    private readonly streams: InStreams,
    private readonly messages: InboxMessages,
    private readonly ids: KnownIds,
    private readonly settling: Settling,
  ) {}

  pass(id: string, note: string | undefined): Results["pass"] {
    const inHand = this.find(id, "pass");
    if (inHand) this.settling.pass(inHand.stream, inHand.seq, inHand.message, note);
    return {};
  }

  /** Refuses if `pass` would. */
  checkPass(id: string): void {
    this.find(id, "pass");
  }

  fail(id: string, reason: string): Results["fail"] {
    const inHand = this.find(id, "fail");
    if (!inHand) return {};
    const { stream, seq, message } = inHand;
    const { withdrawn, attempt, revision } = message;
    if (withdrawn && withdrawn !== "lapsed") this.settling.skip(stream, seq, withdrawn, "fail");
    else if (withdrawn) this.settling.hold(stream, seq, withdrawn, { attempt, revision }, true);
    else this.settling.hold(stream, seq, "rejected", { attempt, revision, text: reason }, true);
    if (stream.record.ordered) this.takeBack(stream);
    return {};
  }

  /** Takes back the rest of what is in hand, because an application that fails a message discards those behind it. */
  private takeBack(stream: InStream): void {
    for (const range of stream.ranges.findAll(["handed", "orphaned"], stream.head)) {
      this.streams.set(stream, range.first, range.last, "seen");
      for (let seq = range.first; seq <= range.last; seq++) {
        const { withdrawn, attempt } = this.messages.need(stream, seq);
        if (withdrawn) this.settling.withdraw(stream, seq, withdrawn, attempt);
      }
    }
  }

  /** Returns the message that the verdict is for, or undefined if the verdict is a repeat. Otherwise refuses. */
  private find(id: string, verdict: "pass" | "fail"): InHand | undefined {
    const parsed = parseId(id);
    const known = parsed && this.ids.get(parsed);
    if (!known) throw unknownMessage();
    if (known.verdict === verdict) return undefined;
    if (known.verdict === "none")
      throw new Refusal("already_settled", "That message was cancelled or expired, and takes no verdict.");
    if (known.verdict) throw new Refusal("already_settled", `That message was already answered with ${known.verdict}.`);
    const { seq } = known;
    const stream = this.streams.load(known.stream)!;
    const state = stream.ranges.at(seq);
    const message = this.messages.need(stream, seq);
    const isNext = !stream.record.ordered || seq === stream.head;
    if (isInHand(state) && isNext) return { stream, seq, message };
    if (!isNext && (isInHand(state) || state === "seen")) {
      throw new Refusal(
        "out_of_order",
        "An earlier message of this stream must pass first. After a fail, those behind it come again.",
      );
    }
    // A fail is a repeat even if the message has been resent since.
    if (message.failed && verdict === "fail") return undefined;
    if (state === "rejected")
      throw new Refusal("already_settled", "That message was already answered with fail. It waits for a resend.");
    throw new Refusal(
      "not_handed_over",
      "That message has not been handed to an application yet. Consume its topic first.",
    );
  }
}
