import type { Body } from "../../../protocol/api/types.js";
import { PART_BYTES, partCount, type Detail, type Entry } from "../../../protocol/records.js";
import { bodyFootprint, footprint, keyOf, type NumberedTable, type Storage, type Table } from "../storage/index.js";
import { headingBytes, partKey, placeKey, readPlaceKey, type MessageId } from "../streams/index.js";
import type { InStream } from "./in-stream.js";
import type { InStreams } from "./in-streams.js";
import type { InboxMessage } from "./inbox-message.js";
import { INBOX_TABLES } from "./tables.js";

export const idOf = (stream: InStream, { run, number }: InboxMessage | Entry): MessageId => ({
  station: stream.record.from,
  run,
  number,
});
export const roomFor = (message: InboxMessage | Entry | { size: number; subject?: string }, withBody = true): number =>
  withBody && message.size > PART_BYTES
    ? footprint(1500 + headingBytes({ ...message, subject: undefined })) + bodyFootprint(message.size)
    : footprint(200 + headingBytes(message) + (withBody ? message.size : 0));

export const hasBody = ({ bytes, missing }: InboxMessage): boolean => bytes !== undefined || missing !== undefined;
export const isDefault = ({ attempt, revision, text }: Detail): boolean => !attempt && !revision && text === undefined;
export const detailRoom = ({ text }: Detail): number => footprint(60 + (text?.length ?? 0));

/** The recipient's messages and the details of its receipts, with the room that they take. */
export class InboxMessages {
  readonly table: NumberedTable<InboxMessage>;
  count = 0;
  private readonly parts: Table<Uint8Array>;
  private readonly details: Table<Detail>;

  constructor(
    private readonly storage: Storage,
    private readonly streams: InStreams,
  ) {
    this.table = storage.openNumbered(INBOX_TABLES.inboxMessages);
    this.parts = storage.open(INBOX_TABLES.inboxParts);
    this.details = storage.open(INBOX_TABLES.details);
    for (const { record } of streams.all) this.count += record.arrivals;
  }

  at(stream: InStream, seq: number): InboxMessage | undefined {
    return this.table.get(seq, stream.key);
  }

  /** Returns the message at a place whose state says that it has one. */
  need(stream: InStream, seq: number): InboxMessage {
    return this.table.need(seq, stream.key);
  }

  /** Whether an application may have seen the message at that place, before any present hand-over. */
  wasSeen(stream: InStream, seq: number): boolean {
    return stream.ranges.at(seq) === "seen" || this.at(stream, seq)?.seen === true;
  }

  hasExpired({ deadlineMs = Infinity }: InboxMessage): boolean {
    return deadlineMs <= this.storage.timers.poweredMs;
  }

  add(stream: InStream, seq: number, message: InboxMessage): void {
    this.charge(stream, 1, roomFor(message, hasBody(message)));
    this.update(stream, seq, message);
  }

  update(stream: InStream, seq: number, message: InboxMessage): void {
    this.table.put(seq, message, stream.key);
  }

  addPart(stream: InStream, seq: number, message: InboxMessage, { part, bytes }: Entry): void {
    this.parts.put(partKey(placeKey(stream.key, seq), part), bytes);
    message.missing = message.missing!.filter((other) => other !== part);
    this.update(stream, seq, message);
  }

  body(stream: InStream, seq: number, { format, size, bytes }: InboxMessage): Body {
    const partAt = (_: unknown, part: number): Uint8Array => this.parts.peek(partKey(placeKey(stream.key, seq), part))!;
    return { format, bytes: bytes ?? Buffer.concat(Array.from({ length: partCount(size) }, partAt)) };
  }

  remove(stream: InStream, seq: number, message: InboxMessage): void {
    for (let part = 0; message.missing && part < partCount(message.size); part++)
      this.parts.delete(partKey(placeKey(stream.key, seq), part));
    this.table.delete(seq, stream.key);
    this.charge(stream, -1, -roomFor(message, hasBody(message)));
  }

  detail(stream: InStream, seq: number): Detail | undefined {
    return stream.record.details > 0 ? this.details.get(placeKey(stream.key, seq)) : undefined;
  }

  /** Sets or removes a place's detail. A detail that has only default values is not kept. */
  setDetail(stream: InStream, seq: number, detail: Detail | undefined): void {
    const old = this.detail(stream, seq);
    const kept = detail && !isDefault(detail) ? detail : undefined;
    if (!old && !kept) return;
    if (kept) this.details.put(placeKey(stream.key, seq), kept);
    else this.details.delete(placeKey(stream.key, seq));
    stream.record.details += Number(kept !== undefined) - Number(old !== undefined);
    this.storage.counters.usedBytes += (kept ? detailRoom(kept) : 0) - (old ? detailRoom(old) : 0);
    this.streams.markChanged(stream);
  }

  dropDetails(stream: InStream, last = Infinity): void {
    for (const seq of this.detailed(stream, 1, Infinity)) if (seq <= last) this.setDetail(stream, seq, undefined);
  }

  /** Returns up to `limit` places from `first` on that have a detail. */
  detailed(stream: InStream, first: number, limit: number): number[] {
    if (stream.record.details === 0) return [];
    return this.details.keys(stream.key, limit, keyOf(first)).map((key) => readPlaceKey(key).seq);
  }

  private charge(stream: InStream, count: number, bytes: number): void {
    stream.record.arrivals += count;
    stream.record.bytes += bytes;
    this.storage.counters.usedBytes += bytes;
    this.count += count;
    this.streams.markChanged(stream);
  }
}
