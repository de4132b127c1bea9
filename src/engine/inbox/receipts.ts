import { recordBytes, spanBytes } from "../../../protocol/content.js";
import { isStored, type Receipt, type Span } from "../../../protocol/records.js";
import { ensureIn } from "../base/index.js";
import { emptyDraft, type ParcelDraft } from "../custody/index.js";
import type { Attention } from "./attention.js";
import { isFinal, type InStream } from "./in-stream.js";
import type { InStreams } from "./in-streams.js";
import type { InboxMessages } from "./inbox-messages.js";
import type { InboxRoom } from "./room.js";

const MAX_RECEIPT_BYTES = 8192;
const MAX_SPANS = 256;
const MAX_SPAN_PLACES = 2 ** 40;

/** Writes the receipts that are owed, from the streams' state at the moment that a link can take them. */
export class ReceiptWriter {
  constructor(
    private readonly streams: InStreams,
    private readonly messages: InboxMessages,
    private readonly room: InboxRoom,
    private readonly attention: Attention,
  ) {}

  fill(draft: ParcelDraft): void {
    for (const stream of [...this.streams.owing.of(draft.to[0]!, draft.precedence)]) {
      if (draft.bytes >= MAX_RECEIPT_BYTES) return;
      const { owed } = stream.record;
      while (owed[0] && draft.bytes < MAX_RECEIPT_BYTES) {
        const span = owed[0];
        span[0] = this.write(draft, stream, this.extendedStart(stream, span[0]), span[1]);
        if (span[0] > span[1]) owed.shift();
        for (const { finding } of (draft.records.at(-1) as Receipt).spans)
          if (isStored(finding)) stream.record.reported = finding;
      }
      // Each refusal is reported at least once, however quickly room has returned.
      if (stream.record.refusedBytes && this.room.hasSpare(stream)) stream.record.refusedBytes = 0;
      this.streams.markReported(stream);
    }
  }

  /** Returns drafts of all that is owed to these stations. It stays owed, because a courier's stick may be lost. */
  copies(stations: ReadonlySet<number>): ParcelDraft[] {
    const drafts = new Map<number, ParcelDraft[]>();
    for (const stream of [...this.streams.all].filter(({ record }) => stations.has(record.from))) {
      const { from, precedence, owed, floor } = stream.record;
      const kept = ensureIn(drafts, from * 4 + precedence, () => []);
      for (const [first, last] of owed) {
        for (let seq = Math.max(first, floor); seq <= last;) {
          if ((kept.at(-1)?.bytes ?? Infinity) >= MAX_RECEIPT_BYTES) kept.push(emptyDraft(from, precedence));
          seq = this.write(kept.at(-1)!, stream, seq, last);
        }
      }
    }
    return [...drafts.values()].flat();
  }

  /** Extends a receipt back over settled places. They cost nothing to repeat, and make up for a lost receipt. */
  private extendedStart(stream: InStream, first: number): number {
    const range = stream.ranges.from(first);
    const isFree = range && isFinal(range.state) && stream.record.details === 0;
    return isFree ? Math.min(Math.max(range.first, stream.record.floor), first) : first;
  }

  /** Adds one receipt to the draft. Returns the first place that it had no room for. */
  private write(draft: ParcelDraft, stream: InStream, first: number, last: number): number {
    const full = (stream.record.refusedBytes ?? 0) > 0;
    const receipt: Receipt = { kind: "receipt", stream: stream.record, full, first, spans: [] };
    draft.records.push(receipt);
    draft.bytes += recordBytes(receipt, stream.record.run);
    const detailed = this.messages.detailed(stream, first, Math.min(last - first + 1, MAX_SPANS));
    let seq = first;
    do {
      const span = this.spanAt(stream, seq, Math.min(last, (detailed[0] ?? Infinity) - 1), detailed[0] === seq);
      if (detailed[0] === seq) detailed.shift();
      const previous = receipt.spans.at(-1);
      if (previous?.finding === span.finding && !previous.detail && !span.detail && previous.count < MAX_SPAN_PLACES)
        previous.count += span.count;
      else receipt.spans.push(span);
      draft.bytes += spanBytes(span);
      seq += span.count;
    } while (seq <= last && draft.bytes < MAX_RECEIPT_BYTES && receipt.spans.length < MAX_SPANS);
    return seq;
  }

  private spanAt(stream: InStream, seq: number, last: number, hasDetail: boolean): Span {
    const range = stream.ranges.from(seq);
    if (!range || range.first > seq)
      return { finding: "unknown", count: Math.min(last + 1, range?.first ?? Infinity, seq + MAX_SPAN_PLACES) - seq };
    if (range.state === "partial") {
      const { attempt, revision, missing } = this.messages.need(stream, seq);
      return { finding: "partial", count: 1, detail: { attempt, revision, part: missing![0] } };
    }
    const { state } = range;
    const isWhole = state === "waiting" || state === "seen" || state === "handed" || state === "orphaned";
    const finding = isWhole ? this.attention.of(stream) : state;
    return hasDetail
      ? { finding, count: 1, detail: this.messages.detail(stream, seq) }
      : { finding, count: Math.min(last, range.last, seq + MAX_SPAN_PLACES) - seq + 1 };
  }
}
