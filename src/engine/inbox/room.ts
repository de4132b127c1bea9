import type { RoomLimit } from "../../../protocol/api/types.js";
import type { StoreRoom } from "../outbox/index.js";
import { footprint, INBOX_SHARES, SHARES, type Storage } from "../storage/index.js";
import type { Handover } from "./handover.js";
import type { InStream } from "./in-stream.js";
import type { InStreams } from "./in-streams.js";

/** A stream that holds less than this share of the store is admitted past the quotas, so a stuck topic slows no other. */
const SHORT_STREAM_SHARE = 1 / 256;
const TOMBSTONE_BYTES = footprint(400);

/** Decides whether there is room for what arrives, and reports each refusal. */
export class InboxRoom {
  constructor(
    private readonly storage: Storage,
    private readonly streams: InStreams,
    private readonly handover: Handover,
    private readonly store: StoreRoom,
  ) {}

  /** Makes room for the message at that place, or marks its stream as refused. */
  make(stream: InStream, seq: number, bytes: number): boolean {
    const share = this.shareFor(stream, bytes, this.isUrgent(stream, seq));
    if (share !== undefined && this.store.make(bytes, share)) return true;
    this.streams.refuse(stream, bytes);
    const before = stream.ranges.at(seq);
    this.note(stream, share === undefined ? "inbox" : "store", (now) => {
      return now.ranges.at(seq) !== before || this.fits(bytes, this.shareFor(now, bytes, this.isUrgent(now, seq)));
    });
    return false;
  }

  /** The sender asks whether a message that was refused would now fit. */
  recheck(stream: InStream, seq: number, bytes: number): void {
    if (this.make(stream, seq, bytes)) stream.record.refusedBytes = 0;
  }

  /** A tombstone beyond a gap adds a run to its stream. One that is put off is sent again. */
  makeForTombstone(stream: InStream): boolean {
    const { station, favoured } = INBOX_SHARES;
    const withinQuota = (): boolean =>
      this.streams.bytesFrom(stream.record.from) < this.storage.budget.maxBytes * (station + 2 * favoured);
    if (withinQuota() && this.store.make(TOMBSTONE_BYTES, SHARES.streamRecord)) return true;
    const hasRoom = (): boolean => withinQuota() && this.fits(TOMBSTONE_BYTES, SHARES.streamRecord);
    this.note(stream, withinQuota() ? "store" : "inbox", hasRoom);
    return false;
  }

  /** Whether a stream that was refused has room again, with some to spare. */
  hasSpare(stream: InStream): boolean {
    const bytes = 2 * (stream.record.refusedBytes ?? 0);
    return this.fits(
      bytes,
      this.shareFor(stream, bytes + (this.storage.budget.maxBytes * SHORT_STREAM_SHARE) / 2, false),
    );
  }

  private fits(bytes: number, share: number | undefined): boolean {
    return share !== undefined && bytes <= this.storage.budget.leftIn(share);
  }

  private note({ key, record }: InStream, limit: RoomLimit, hasRoom: (stream: InStream) => boolean): void {
    this.storage.refusals.note(record.from, limit, () => {
      const stream = this.streams.load(key);
      return !stream || hasRoom(stream);
    });
  }

  /**
   * The next message of a stream goes past the quotas, since those behind it wait for it. If nothing would consume it,
   * it does so only while the quotas are not yet spent, or many such streams would fill the store.
   */
  private isUrgent(stream: InStream, seq: number): boolean {
    const { ordered, arrivals, precedence } = stream.record;
    const isResent = stream.ranges.at(seq) !== undefined;
    if (ordered ? seq !== stream.head : arrivals > 0 && !isResent) return false;
    if (isResent || precedence === 0 || this.withinQuotas(stream, 0, INBOX_SHARES.favoured)) return true;
    return this.handover.isConsumed(stream.consumerKey) && !this.handover.awaitedStream(stream);
  }

  /** How full the store may be for this stream to add so much. Undefined if a quota forbids it. */
  private shareFor(stream: InStream, bytes: number, isUrgent: boolean): number | undefined {
    if (isUrgent) return SHARES.streamHead;
    const { record } = stream;
    const isFavoured =
      record.precedence === 0 || record.bytes + bytes <= this.storage.budget.maxBytes * SHORT_STREAM_SHARE;
    if (!this.withinQuotas(stream, bytes, isFavoured ? INBOX_SHARES.favoured : 0)) return undefined;
    return isFavoured ? SHARES.shortStream : SHARES.receive;
  }

  private withinQuotas({ record }: InStream, bytes: number, extraShare: number): boolean {
    const { maxBytes } = this.storage.budget;
    return (
      this.streams.bytes + bytes <= maxBytes * (INBOX_SHARES.total + extraShare) &&
      this.streams.bytesFrom(record.from) + bytes <= maxBytes * (INBOX_SHARES.station + extraShare)
    );
  }
}
