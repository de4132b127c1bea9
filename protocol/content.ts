// wire.md, "Records".
import { LIMITS } from "./api/limits.js";
import { asStation } from "./audience.js";
import { FORMATS, packEventRecord, unpackEventRecord } from "./event-records.js";
import { MAX_RELAYS } from "./consignment.js";
import {
  asArray,
  asBytes,
  asOneOf,
  asText,
  asUint,
  decodeSequence,
  encodeSequence,
  Malformed,
  trimmed,
  wide,
} from "./cbor.js";
import { ACTIONS, RECEIPT_STATES, PART_BYTES, partCount, runTag } from "./records.js";
import type { Content, Entry, ParcelRecord, StreamPosition, Span, StreamHeader } from "./records.js";
import { MAX_TOPIC_BYTES } from "./topic.js";

const CODES = { batch: 0, notice: 2, receipt: 4, ping: 6, pong: 7, offer: 8 };
const RUN_BYTES = 6;

function packRun(run: number): Uint8Array {
  const bytes = Buffer.alloc(RUN_BYTES);
  bytes.writeUIntBE(run, 0, RUN_BYTES);
  return bytes;
}

export function unpackRun(value: unknown): number {
  return asBytes(value, RUN_BYTES).reduce((run, byte) => run * 256 + byte, 0);
}

/** `run` is the sender's present run. It is written in full only if a record refers to it. */
export function encodeContent(run: number, serial: number, records: ParcelRecord[]): Uint8Array {
  const isRunNamed = records.some(
    (record) => (record.kind === "batch" || record.kind === "notice") && record.stream.run === run,
  );
  const stamp = isRunNamed ? packRun(run) : runTag(run);
  return encodeSequence([stamp, wide(serial), ...records.map((record) => packRecord(record, run))]);
}

/** Throws `Malformed`. Records of kinds that this release does not know are left out. */
export function decodeContent(bytes: Uint8Array, recipients: number): Content {
  const [stamp, serial, ...records] = decodeSequence(bytes);
  const run = stamp instanceof Uint8Array ? unpackRun(stamp) : undefined;
  return {
    runTag: run === undefined ? asUint(stamp, 0xffff) : runTag(run),
    serial: asUint(serial),
    records: records.flatMap((record) => unpackRecord(asArray(record), run, recipients) ?? []),
  };
}

function packRecord(record: ParcelRecord, run: number): unknown[] {
  switch (record.kind) {
    case "batch": {
      const { stream, places, entries } = record;
      const packed = entries.map((entry, at) => packEntry(entry, stream.run, entries[at - 1]));
      return [...packHead(CODES.batch, stream, run), ...places.map(packPlace), wide(entries[0]!.number), ...packed];
    }
    case "notice": {
      const { stream, place, count, action, attempt } = record;
      const what = [ACTIONS.indexOf(action), wide(count - 1), attempt];
      return trimmed([...packHead(CODES.notice, stream, run), packPlace(place), ...what]);
    }
    case "receipt": {
      const { stream, full, first, spans } = record;
      return [CODES.receipt + Number(full), packRun(stream.run), stream.number, wide(first), ...spans.map(packSpan)];
    }
    case "ping":
      return [CODES.ping, record.nonce];
    case "pong":
      return [CODES.pong, record.nonce, wide(record.firstSerial), record.via];
    case "event":
    case "location":
    case "seek":
      return packEventRecord(record);
    case "offer": {
      const skipped = record.skipped.map(({ generation, key }) => [generation, key]);
      return [CODES.offer, record.roster, record.signature, record.netKey, skipped];
    }
  }
}

function unpackRecord(fields: unknown[], run: number | undefined, recipients: number): ParcelRecord | undefined {
  const code = asUint(fields[0]);
  if (code <= CODES.batch + 1) {
    const stream = unpackHead(fields, run);
    const places = fields.slice(4, 4 + recipients).map(unpackPlace);
    let next = asUint(fields[4 + recipients]);
    const entries = fields.slice(5 + recipients).map((field) => {
      const entry = unpackEntry(field, stream.run, next);
      next = entry.number + 1;
      return entry;
    });
    if (entries.length === 0) throw new Malformed("an empty batch");
    return { kind: "batch", stream, places, entries };
  }
  if (code > CODES.offer) return unpackEventRecord(fields);
  if (recipients > 1) throw new Malformed("only batches go to several stations");
  if (code <= CODES.notice + 1) {
    const [place, action = 0, others = 0, attempt = 0] = fields.slice(4);
    const what = { action: asOneOf(ACTIONS, action), count: asUint(others) + 1, attempt: asUint(attempt, 2 ** 32 - 2) };
    return { kind: "notice", stream: unpackHead(fields, run), place: unpackPlace(place), ...what };
  }
  if (code <= CODES.receipt + 1) {
    const stream = { run: unpackRun(fields[1]), number: asUint(fields[2], 2 ** 32 - 1) };
    const spans = fields.slice(4).map(unpackSpan);
    // This throws unless the places that the spans cover can be counted exactly.
    asUint(spans.reduce((sum, span) => sum + span.count, 0));
    return { kind: "receipt", stream, full: code !== CODES.receipt, first: asUint(fields[3]), spans };
  }
  if (code === CODES.offer) {
    const skipped = asArray(fields[4])
      .map(asArray)
      .map(([generation, key]) => ({ generation: asUint(generation, 2 ** 32 - 1), key: asBytes(key, 32) }));
    return {
      kind: "offer",
      roster: asBytes(fields[1]),
      signature: asBytes(fields[2], 64),
      netKey: asBytes(fields[3], 32),
      skipped,
    };
  }
  const nonce = asUint(fields[1], 2 ** 32 - 1);
  if (code === CODES.ping) return { kind: "ping", nonce };
  const via = asArray(fields[3]).slice(0, MAX_RELAYS).map(asStation);
  return { kind: "pong", nonce, firstSerial: asUint(fields[2]), via };
}

function packHead(code: number, stream: StreamHeader, run: number): unknown[] {
  return [code + Number(!stream.ordered), stream.run === run ? 0 : packRun(stream.run), stream.number, stream.topic];
}

function unpackHead([code, run, number, topic]: unknown[], present: number | undefined): StreamHeader {
  return {
    run: run === 0 ? asUint(present) : unpackRun(run),
    number: asUint(number, 2 ** 32 - 1),
    topic: asText(topic, MAX_TOPIC_BYTES),
    ordered: asUint(code) % 2 === 0,
  };
}

function packPlace({ seq, floor, after }: StreamPosition): unknown[] {
  const fields = [wide(seq), wide(seq - floor)];
  return after
    ? [...fields, packRun(after.run), after.number, wide(after.last), ...(after.from ? [after.from] : [])]
    : trimmed(fields);
}

function unpackPlace(value: unknown): StreamPosition {
  const [first, back = 0, run, number, last, from = 0] = asArray(value);
  const seq = asUint(first, 2 ** 47, 1);
  const floor = seq - asUint(back, seq - 1);
  if (run === undefined) return { seq, floor };
  const end = { run: unpackRun(run), number: asUint(number, 2 ** 32 - 1), last: asUint(last) };
  return { seq, floor, after: from === 0 ? end : { ...end, from: asStation(from) } };
}

function packEntry(entry: Entry, run: number, previous: Entry | undefined): unknown {
  const flags =
    FORMATS.indexOf(entry.format) |
    (Number(entry.holdOnExpiry) << 2) |
    (Number(entry.remember) << 3) |
    (Number(entry.seen) << 4);
  const fields = trimmed([
    flags,
    entry.subject ?? 0,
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
    wide(entry.takeoverLineage ?? 0),
    entry.moves ?? 0,
  ]);
  return fields.length === 3 && flags === 0 && entry.subject === undefined ? entry.bytes : fields;
}

function unpackEntry(value: unknown, streamRun: number, next: number): Entry {
  const fields = value instanceof Uint8Array ? [0, 0, value] : asArray(value);
  const [
    packed,
    subject,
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
    takeoverLineage = 0,
    moves = 0,
  ] = fields;
  const flags = asUint(packed, 0xffff);
  const size = whole === 0 ? asUint(asBytes(body).length, PART_BYTES) : asUint(whole, LIMITS.bodyBytes);
  const part = asUint(index, partCount(size) - 1);
  return {
    run: run === 0 ? streamRun : unpackRun(run),
    number: asUint(next + asUint(gap)),
    subject: subject === 0 ? undefined : asText(subject, LIMITS.textBytes),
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
    ...(takeoverLineage === 0 ? {} : { takeoverLineage: asUint(takeoverLineage) }),
    ...(moves === 0 ? {} : { moves: asUint(moves, 0x3fff) }),
  };
}

function packSpan({ finding, count, detail }: Span): unknown {
  const code = RECEIPT_STATES.indexOf(finding);
  if (!detail) return wide((count - 1) * 16 + code);
  return trimmed([code, detail.text ?? 0, detail.attempt, wide(detail.revision), detail.part ?? 0]);
}

function unpackSpan(value: unknown): Span {
  if (!Array.isArray(value))
    return { finding: asOneOf(RECEIPT_STATES, asUint(value) % 16), count: Math.floor(asUint(value) / 16) + 1 };
  const [code = 0, text = 0, attempt = 0, revision = 0, part = 0] = asArray(value);
  const detail = {
    attempt: asUint(attempt, 2 ** 32 - 2),
    revision: asUint(revision),
    text: text === 0 ? undefined : asText(text, LIMITS.textBytes),
    part: part === 0 ? undefined : asUint(part, partCount(LIMITS.bodyBytes) - 1),
  };
  return { finding: asOneOf(RECEIPT_STATES, code), count: 1, detail };
}
