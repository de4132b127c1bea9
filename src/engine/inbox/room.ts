import type { RoomLimit } from "../../../protocol/api/types.js";
import type { StoreRoom } from "../outbox/index.js";
import { footprint, SHARES, type Storage } from "../storage/index.js";
import type { Handover } from "./handover.js";
import type { InStream } from "./in-stream.js";
import type { InStreams } from "./in-streams.js";

/** The inbox's share of the store, in all and for one sender. Flash and short streams get `favoured` more. */
const INBOX_SHARES = { total: 0.4, station: 0.25, favoured: 0.1 };
/** A stream under this share of the store is short. Short streams get more room, so a stuck topic slows no other. */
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
    const isMade = share !== undefined && this.store.make(bytes, share);
    if (isMade) return true;
    this.streams.refuse(stream, bytes);
    const before = stream.ranges.at(seq);
    this.noteRefusal(stream, share === undefined ? "inbox" : "store", (now) => {
      return now.ranges.at(seq) !== before || this.fits(bytes, this.shareFor(now, bytes, this.isUrgent(now, seq)));
    });
    return false;
  }

  /** Answers a sender's probe of whether a refused message would now fit. */
  recheck(stream: InStream, seq: number, bytes: number): void {
    const isMade = this.make(stream, seq, bytes);
    if (isMade) stream.record.refusedBytes = 0;
  }

  /** Makes room for the range that a tombstone beyond a gap adds. A tombstone that finds none is sent again. */
  makeForTombstone(stream: InStream): boolean {
    const { station, favoured } = INBOX_SHARES;
    const isWithinQuota = (): boolean =>
      this.streams.bytesFrom(stream.record.from) < this.storage.budget.maxBytes * (station + 2 * favoured);
    const isMade = isWithinQuota() && this.store.make(TOMBSTONE_BYTES, SHARES.streamRecord);
    if (isMade) return true;
    const hasRoom = (): boolean => isWithinQuota() && this.fits(TOMBSTONE_BYTES, SHARES.streamRecord);
    this.noteRefusal(stream, isWithinQuota() ? "store" : "inbox", hasRoom);
    return false;
  }

  /** Whether a stream that was refused has room again, with some to spare. */
  hasSpare(stream: InStream): boolean {
    const bytes = 2 * (stream.record.refusedBytes ?? 0);
    const marginBytes = (this.storage.budget.maxBytes * SHORT_STREAM_SHARE) / 2;
    return this.fits(bytes, this.shareFor(stream, bytes + marginBytes, false));
  }

  private fits(bytes: number, share: number | undefined): boolean {
    return share !== undefined && bytes <= this.storage.budget.leftIn(share);
  }

  private noteRefusal({ key, record }: InStream, limit: RoomLimit, hasRoom: (stream: InStream) => boolean): void {
    this.storage.refusals.note(record.from, limit, () => {
      const stream = this.streams.load(key);
      return !stream || hasRoom(stream);
    });
  }

  /**
   * Whether the message may exceed the quotas. A stream's next message may, since the others wait for it. With no
   * consumer ready, it may only until the quotas are spent, or many such streams would fill the store.
   */
  private isUrgent(stream: InStream, seq: number): boolean {
    const { ordered, arrivals, precedence } = stream.record;
    const isResent = stream.ranges.at(seq) !== undefined;
    if (ordered ? seq !== stream.head : arrivals > 0 && !isResent) return false;
    if (isResent || precedence === 0 || this.isWithinQuotas(stream, 0, INBOX_SHARES.favoured)) return true;
    return this.handover.isConsumed(stream.consumerKey) && !this.handover.awaitedStream(stream);
  }

  /** Returns how full the store may be for this stream to add `bytes`, or undefined if a quota forbids that. */
  private shareFor(stream: InStream, bytes: number, isUrgent: boolean): number | undefined {
    if (isUrgent) return SHARES.streamHead;
    const { record } = stream;
    const isFavoured =
      record.precedence === 0 || record.bytes + bytes <= this.storage.budget.maxBytes * SHORT_STREAM_SHARE;
    if (!this.isWithinQuotas(stream, bytes, isFavoured ? INBOX_SHARES.favoured : 0)) return undefined;
    return isFavoured ? SHARES.shortStream : SHARES.receive;
  }

  private isWithinQuotas({ record }: InStream, bytes: number, extraShare: number): boolean {
    const { maxBytes } = this.storage.budget;
    return (
      this.streams.bytes + bytes <= maxBytes * (INBOX_SHARES.total + extraShare) &&
      this.streams.bytesFrom(record.from) + bytes <= maxBytes * (INBOX_SHARES.station + extraShare)
    );
  }
}
