import type { StoredFinding } from "../../../protocol/records.js";
import { Pacer, type Timers } from "../base/index.js";
import type { Handover } from "./handover.js";
import { isHolding, READY, REPLIES, STORED, type InStream } from "./in-stream.js";
import type { InStreams } from "./in-streams.js";

/** A change is reported only if it lasts this long. An application that restarts, or answers soon, then costs no airtime. */
const LASTS_MS = 3000;
/** An application that keeps crashing must not fill the channel. The senders' probes find what this leaves out. */
const PACE = { burst: 16, gapMs: 60_000 };

/** Whether an application is attending to each stream's stored messages, and telling the sender when that changes. */
export class Attention {
  /** The streams whose senders know an older finding, each with when that is to be reported. */
  private readonly outdated = new Map<InStream, number>();
  private readonly pacer = new Pacer(PACE.burst);

  constructor(
    private readonly timers: Timers,
    private readonly streams: InStreams,
    private readonly handover: Handover,
  ) {}

  /** The finding that a receipt gives for all of the stream's stored messages. */
  of({ consumerKey, record, ranges, head }: InStream): StoredFinding {
    if (!this.handover.isConsumed(consumerKey)) return "unattended";
    const isHanded = record.ordered ? ranges.at(head) === "handed" : !ranges.hasAny(READY);
    return isHanded ? "have" : consumerKey === REPLIES ? "unattended" : "waiting";
  }

  /** Looks at the streams of these consumers, and owes the receipts that are due. */
  advance(consumerKeys: readonly string[]): void {
    const { timers, outdated } = this;
    for (const key of consumerKeys)
      for (const stream of this.streams.forConsumer(key)) {
        if (this.placeToReport(stream) === undefined) outdated.delete(stream);
        else if (!outdated.has(stream)) outdated.set(stream, timers.nowMs + LASTS_MS);
      }
    for (const [stream, dueMs] of outdated) {
      const seq = this.placeToReport(stream);
      if (seq !== undefined) {
        const atMs = dueMs > timers.nowMs ? dueMs : this.pacer.take(timers.nowMs, PACE.gapMs);
        if (atMs > timers.nowMs) return timers.wakeAt(atMs);
        this.streams.owe(stream, seq, seq);
      }
      outdated.delete(stream);
    }
  }

  /** The first stored place, if the sender was told another finding. Behind a hold, the sender shows the hold instead. */
  private placeToReport(stream: InStream): number | undefined {
    const { record, ranges, head } = stream;
    if (record.arrivals === 0 || record.reported === undefined || record.reported === this.of(stream)) return undefined;
    return record.ordered && isHolding(ranges.at(head)) ? undefined : ranges.find(STORED, head)?.first;
  }
}
