import { must, readAudience, readSequence, type Value } from "./cbor.js";
import { readEventRecord } from "./events.js";

const FINDINGS =
  "unknown have pass rejected lapsed cancelled expired forgotten partial discarded waiting unattended".split(" ");

function readRun(value: Value): number {
  must(Buffer.isBuffer(value) && value.length === 6, "a run of 6 bytes");
  return value.readUIntBE(0, 6);
}

export function readContent(bytes: Buffer, run: number, recipients: number) {
  const values = readSequence(bytes);
  const records: Value[][] = [];
  while (Array.isArray(values[0])) records.push(values.shift() as Value[]);
  if (values.length > 0) {
    const head = values.shift();
    must(typeof head === "number", "a record or a bare batch");
    const topic = typeof values[0] === "string" ? values.shift()! : "";
    records.push([head % 2, 0, Math.floor(head / 2), topic, ...values]);
  }
  return records.flatMap((record) => readRecord(record, run, recipients) ?? []);
}

function readRecord(fields: Value[], parcelRun: number, recipients: number) {
  const code = fields[0] as number;
  if (code === 12) return { kind: "unread", serial: fields[1] } as const;
  if (code >= 9) return readEventRecord(fields);
  if (code === 8) return readOffer(fields);
  if (code === 7) {
    must(Array.isArray(fields[3]), "a list of relays");
    return { kind: "pong", nonce: fields[1], firstSerial: fields[2], via: fields[3] } as const;
  }
  if (code === 6) return { kind: "ping", nonce: fields[1] } as const;
  const [, run, number, topicOrFirst, ...rest] = fields;
  if (code >= 4) {
    const stream = { run: readRun(run), number };
    return { kind: "receipt", stream, full: code === 5, first: topicOrFirst, spans: rest.map(readSpan) } as const;
  }
  const stream = { run: run === 0 ? parcelRun : readRun(run), number, topic: topicOrFirst, ordered: code % 2 === 0 };
  if (code >= 2) {
    const [place, action = 0, others = 0, attempt = 0] = rest as [Value, ...number[]];
    const what = { action: ["probe", "cancel", "expire", "hold"][action], count: others + 1, attempt };
    return { kind: "notice", stream, place: readPlace(place), ...what } as const;
  }
  const [places, lead, ...packed] = rest as [Value, number, ...Value[]];
  must(packed.length > 0, "an entry");
  const entries: ReturnType<typeof readEntry>[] = [];
  for (const entry of packed) {
    const next = entries.length > 0 ? entries.at(-1)!.number + 1 : Math.floor(lead / 4);
    entries.push(readEntry(Buffer.isBuffer(entry) ? [lead % 4, 0, entry] : entry, stream.run, next));
  }
  return { kind: "batch", stream, places: readPlaces(places, recipients), entries } as const;
}

function readPlaces(value: Value, recipients: number) {
  const [, usual, ...pairs] = Array.isArray(value) && value[0] === 0 ? value : [0, value];
  const places = Array.from({ length: recipients }, () => readPlace(usual));
  while (pairs.length > 0) {
    const [ranks, place] = pairs.splice(0, 2);
    for (const rank of readAudience(ranks)) places[rank - 1] = readPlace(place);
  }
  must(places.length === recipients, "ranks within the audience");
  return places;
}

function readOffer(fields: Value[]) {
  const [, roster, signature, netKey, keys] = fields as [8, Buffer, Buffer, Buffer, [number, Buffer][]];
  must(signature.length === 64 && netKey.length === 32, "a whole signature and key");
  const skipped = keys.map(([generation, key]) => ({ generation, key }));
  return { kind: "offer", roster, signature, netKey, skipped } as const;
}

function readPlace(place: Value) {
  const [seq, back = 0, run, number, last, from] = [place].flat() as number[];
  must(seq - back >= 1, "a floor of at least 1");
  return { seq, floor: seq - back, after: run === undefined ? undefined : { run: readRun(run), number, last, from } };
}

function readEntry(fields: Value, streamRun: number, next: number) {
  const [flags, heading, bytes, ...optional] = fields as [number, Value, Buffer, ...number[]];
  const [ageSeconds = 0, gap = 0, ttl = 0, size = 0, part = 0, attempt = 0, revision = 0, run = 0] = optional;
  const [mark, registration, moves] = optional.slice(8);
  return {
    run: run === 0 ? streamRun : readRun(run),
    number: next + gap,
    ...readHeading(heading),
    format: ["bytes", "text", "json"][flags & 3],
    holdOnExpiry: Boolean(flags & 4),
    remember: Boolean(flags & 8),
    seen: Boolean(flags & 16),
    bytes,
    size: size || bytes.length,
    part,
    ageSeconds,
    ttlMs: ttl || undefined,
    attempt,
    revision,
    eventSeq: mark || undefined,
    registration: registration || undefined,
    moves: moves || undefined,
  };
}

function readHeading(heading: Value) {
  const [subject, station = 0, ...texts] = Array.isArray(heading) ? heading : [heading];
  const replyTo = station === 0 ? undefined : { station, run: readRun(texts.shift()!), number: texts.shift() };
  must(texts.length % 2 === 0 && texts.length <= 64, "up to 32 names, each with a value");
  const pairs = texts.flatMap((name, at) => (at % 2 === 0 ? [[name as string, texts[at + 1]] as const] : []));
  const headers = pairs.length > 0 ? Object.fromEntries(pairs) : undefined;
  return { subject: subject === 0 ? undefined : subject, replyTo, headers };
}

function readSpan(span: Value) {
  if (typeof span === "number") {
    must(FINDINGS[span % 16], "a known finding");
    return { finding: FINDINGS[span % 16], count: Math.floor(span / 16) + 1 };
  }
  const [finding = 0, text = 0, attempt = 0, revision = 0, part = 0] = span as number[];
  const detail = { text: text === 0 ? undefined : text, attempt, revision, part: part || undefined };
  return { finding: FINDINGS[finding], count: 1, detail };
}

export function readTopic(text: string) {
  const parts = text.split("\0");
  if (text === "\0") return { kind: "gateway" };
  if (parts[0] === "") return { kind: "event", listener: parts[1], source: parts[2] };
  const role = parts[2] && { "?": "request", "!": "reply" }[parts[2][0]!];
  const requester = parts[2]?.slice(1) || undefined;
  return { kind: "application", name: parts[0], sender: parts[1] || undefined, role, requester };
}
