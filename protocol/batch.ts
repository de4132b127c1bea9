// wire.md, "Batches".
import { LIMITS } from "./api/limits.js";
import { asArray, asBytes, asOneOf, asUint, encodedBytes, Malformed, MAX_UINT, trimmed, wide } from "./cbor.js";
import { FORMATS } from "./event-records.js";
import { packHeading, unpackHeading } from "./heading.js";
import { NO_TOPIC, PART_BYTES, partCount, type Batch, type Entry } from "./records.js";
import { packHead, packPlaces, packRun, unpackHead, unpackPlaces, unpackRun } from "./stream-fields.js";

/** `run` is the parcel's. */
export function packBatch(code: number, batch: Batch, run: number): unknown[] {
  const { stream, places, entries } = batch;
  const lead = entries[0]!.number * 4 + FORMATS.indexOf(entries[0]!.format);
  const packed = entries.map((entry, at) => packEntry(entry, batch, entries[at - 1]));
  return [...packHead(code, stream, run), packPlaces(places), wide(lead), ...packed];
}

export function unpackBatch(fields: unknown[], run: number, recipients: number): Batch {
  const stream = unpackHead(fields, run);
  const places = unpackPlaces(fields[4], recipients);
  const lead = asUint(fields[5], MAX_UINT * 4 + 3);
  let next = Math.floor(lead / 4);
  const entries = fields.slice(6).map((field) => {
    const entry = unpackEntry(field, stream.run, lead % 4, next);
    next = entry.number + 1;
    return entry;
  });
  if (entries.length === 0) throw new Malformed("an empty batch");
  return { kind: "batch", stream, places, entries };
}

/** Turns the fields of a batch of the parcel's own run into the bare form, which ends a parcel's content. */
export function toBareBatch([code, , stream, topic, ...rest]: unknown[]): unknown[] {
  return [wide(asUint(stream) * 2 + asUint(code)), ...(topic === NO_TOPIC ? [] : [topic]), ...rest];
}

export function fromBareBatch([head, ...rest]: unknown[]): unknown[] {
  const topic = typeof rest[0] === "string" ? [] : [NO_TOPIC];
  return [asUint(head) % 2, 0, Math.floor(asUint(head) / 2), ...topic, ...rest];
}

/** What one more entry adds to a batch. */
export const entryBytes = (entry: Entry, batch: Batch): number =>
  encodedBytes(packEntry(entry, batch, batch.entries.at(-1)));

function packEntry(entry: Entry, { stream: { run }, entries }: Batch, previous: Entry | undefined): unknown {
  const flags =
    FORMATS.indexOf(entry.format) |
    (Number(entry.holdOnExpiry) << 2) |
    (Number(entry.remember) << 3) |
    (Number(entry.seen) << 4);
  const fields = trimmed([
    flags,
    packHeading(entry),
    entry.bytes,
    entry.ageSeconds,
    wide(previous ? entry.number - previous.number - 1 : 0),
    wide(entry.ttlMs ?? 0),
    entry.size > PART_BYTES ? entry.size : 0,
    entry.part,
    entry.attempt,
    wide(entry.revision),
    entry.run === run ? 0 : packRun(entry.run),
    wide(entry.eventSeq ?? 0),
    wide(entry.registration ?? 0),
    entry.moves ?? 0,
  ]);
  const isPlain = flags === FORMATS.indexOf(entries[0]!.format) && fields[1] === 0;
  return fields.length === 3 && isPlain ? entry.bytes : fields;
}

function unpackEntry(value: unknown, streamRun: number, format: number, next: number): Entry {
  const fields = value instanceof Uint8Array ? [format, 0, value] : asArray(value);
  const [
    packed,
    heading,
    body,
    age = 0,
    gap = 0,
    ttl = 0,
    whole = 0,
    index = 0,
    attempt = 0,
    revision = 0,
    run = 0,
    eventSeq = 0,
    registration = 0,
    moves = 0,
  ] = fields;
  const flags = asUint(packed, 0xffff);
  const size = whole === 0 ? asUint(asBytes(body).length, PART_BYTES) : asUint(whole, LIMITS.bodyBytes);
  const part = asUint(index, partCount(size) - 1);
  return {
    run: run === 0 ? streamRun : unpackRun(run),
    number: asUint(next + asUint(gap)),
    ...unpackHeading(heading),
    format: asOneOf(FORMATS, flags & 3),
    size,
    part,
    bytes: asBytes(body, Math.min(size - part * PART_BYTES, PART_BYTES)),
    ageSeconds: asUint(age, 2 ** 32 - 1),
    ttlMs: ttl === 0 ? undefined : asUint(ttl),
    holdOnExpiry: (flags & 4) !== 0,
    remember: (flags & 8) !== 0,
    seen: (flags & 16) !== 0,
    attempt: asUint(attempt, 2 ** 32 - 2),
    revision: asUint(revision),
    ...(eventSeq === 0 ? {} : { eventSeq: asUint(eventSeq) }),
    ...(registration === 0 ? {} : { registration: asUint(registration) }),
    ...(moves === 0 ? {} : { moves: asUint(moves, 0x3fff) }),
  };
}
