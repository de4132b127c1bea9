import type { RoomLimit } from "../../../protocol/api/types.js";
import type { StoreRoom } from "../outbox/index.js";
import { footprint, SHARES, type Storage } from "../storage/index.js";
import type { Handover } from "./handover.js";
import type { InState, InStream } from "./in-stream.js";
import type { InStreams } from "./in-streams.js";

/** The inbox's part of the store or of an application's share, in all and for one sender. Flash and short streams get `favoured` more. */
const INBOX_SHARES = { total: 0.4, station: 0.25, favoured: 0.1 };
/** A stream under this part of it is short. Short streams get more room, so a stuck topic slows no other. */
const SHORT_STREAM_SHARE = 1 / 256;
/** The states of a message that is about to be handed over, if it is next. */
const COMING: readonly InState[] = ["partial", "waiting"];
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
    const isMade = share !== undefined && this.store.make(bytes, share, this.payer(stream, bytes, share));
    if (isMade) return true;
    this.streams.refuse(stream, bytes);
    const before = stream.ranges.at(seq);
    const isStoreFull = share !== undefined && this.store.fitsShare(bytes, share, this.payer(stream, bytes, share));
    this.noteRefusal(stream, isStoreFull ? "store" : "inbox", (now) => {
      return now.ranges.at(seq) !== before || this.fits(now, bytes, this.shareFor(now, bytes, this.isUrgent(now, seq)));
    });
    return false;
  }

  /** Answers a sender's probe of whether a refused message would now fit. */
  recheck(stream: InStream, seq: number, bytes: number): void {
    // A later part may have come when there was room. Asking for the whole body's room again could then never succeed.
    const isMade = stream.ranges.at(seq) === "partial" || this.make(stream, seq, bytes);
    if (isMade) stream.record.refusedBytes = 0;
  }

  /** Makes room for the range that a tombstone beyond a gap adds. A tombstone that finds none is sent again. */
  makeForTombstone(stream: InStream): boolean {
    const { station, favoured } = INBOX_SHARES;
    const { usage } = this.streams;
    const isWithinQuota = (): boolean =>
      usage.bytesFor(usage.applicationOf(stream), stream.record.from) <
      this.maxBytes(stream) * (station + 2 * favoured);
    const isMade = isWithinQuota() && this.store.make(TOMBSTONE_BYTES, SHARES.streamRecord, undefined);
    if (isMade) return true;
    const hasRoom = (): boolean => isWithinQuota() && this.store.fits(TOMBSTONE_BYTES, SHARES.streamRecord, undefined);
    this.noteRefusal(stream, isWithinQuota() ? "store" : "inbox", hasRoom);
    return false;
  }

  /** Whether a stream that was refused has room again, with some to spare. */
  hasSpare(stream: InStream): boolean {
    const bytes = 2 * (stream.record.refusedBytes ?? 0);
    const marginBytes = (this.maxBytes(stream) * SHORT_STREAM_SHARE) / 2;
    return this.fits(stream, bytes, this.shareFor(stream, bytes + marginBytes, false));
  }

  private fits(stream: InStream, bytes: number, share: number | undefined): boolean {
    return share !== undefined && this.store.fits(bytes, share, this.payer(stream, bytes, share));
  }

  private maxBytes(stream: InStream): number {
    return this.store.shares.maxBytes(this.streams.usage.applicationOf(stream));
  }

  /**
   * The application whose share must have room for the message. One that waits for it, and has no other to work on, may
   * go over its share by this one. So a share that is full or small never stops a stream.
   */
  private payer(stream: InStream, bytes: number, share: number): string | undefined {
    const application = this.streams.usage.applicationOf(stream);
    if (share !== SHARES.streamHead || this.store.fitsShare(bytes, share, application)) return application;
    if (!this.isAwaited(stream)) return application;
    const hasWork = (other: InStream): boolean => {
      const { ranges, record } = other;
      const isNext = (state: InState): boolean =>
        record.ordered ? ranges.at(other.head) === state : ranges.has(state);
      return (
        ranges.has("handed") ||
        (COMING.some(isNext) && this.isAwaited(other) && !this.handover.needsApproval(other, other.head))
      );
    };
    for (const other of this.streams.all) if (other.countedFor === application && hasWork(other)) return application;
    return undefined;
  }

  private noteRefusal(stream: InStream, limit: RoomLimit, hasRoom: (stream: InStream) => boolean): void {
    const { key, record } = stream;
    const hasRoomNow = (): boolean => {
      const now = this.streams.load(key);
      return !now || hasRoom(now);
    };
    const application = limit === "inbox" ? this.streams.usage.applicationOf(stream) : undefined;
    this.storage.refusals.note(record.from, limit, hasRoomNow, application);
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
    return this.isAwaited(stream);
  }

  /** Whether the stream's next message would be handed over at once. */
  private isAwaited(stream: InStream): boolean {
    return this.handover.isConsumed(stream.consumerKey) && !this.handover.awaitedStream(stream);
  }

  /** Returns how full the store may be for this stream to add `bytes`, or undefined if a quota forbids that. */
  private shareFor(stream: InStream, bytes: number, isUrgent: boolean): number | undefined {
    if (isUrgent) return SHARES.streamHead;
    const { record } = stream;
    const isFavoured = record.precedence === 0 || record.bytes + bytes <= this.maxBytes(stream) * SHORT_STREAM_SHARE;
    if (!this.isWithinQuotas(stream, bytes, isFavoured ? INBOX_SHARES.favoured : 0)) return undefined;
    return isFavoured ? SHARES.shortStream : SHARES.receive;
  }

  private isWithinQuotas(stream: InStream, bytes: number, extraShare: number): boolean {
    const { usage } = this.streams;
    const application = usage.applicationOf(stream);
    const maxBytes = this.store.shares.maxBytes(application);
    return (
      usage.bytesFor(application) + bytes <= maxBytes * (INBOX_SHARES.total + extraShare) &&
      usage.bytesFor(application, stream.record.from) + bytes <= maxBytes * (INBOX_SHARES.station + extraShare)
    );
  }
}
