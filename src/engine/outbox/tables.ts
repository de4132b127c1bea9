import { partCount } from "../../../protocol/records.js";
import { decodeTopic, type Topic } from "../../../protocol/topic.js";
import { defineTable, keyOf, listOf, nameKey, storedAs, structOf } from "../storage/index.js";
import {
  HEADERS_LAYOUT,
  headingBytes,
  listenerAddress,
  packAddress,
  packStation,
  partKey,
  stationAddress,
  STREAM_KEY_LENGTH,
  TOPIC_LAYOUT,
  unpackStation,
  type Place,
  type StoredRange,
} from "../streams/index.js";
import type { Indexed, Owner, RecipientState, SentMessage, Version } from "./message.js";
import type { OutState, OutStreamRecord } from "./out-stream.js";

const PACKED_RECIPIENT_BYTES = 64;

const RECIPIENT = structOf<RecipientState>(
  {
    to: storedAs(packAddress, stationAddress),
    status: null,
    places: listOf(structOf<Place>({ stream: null, seq: null })),
    attempts: null,
    attempt: null,
    revision: null,
    charged: null,
    lastAttemptAt: null,
    deadlineMs: null,
    text: null,
    cause: null,
    resets: null,
    unanswered: null,
    again: null,
    seen: null,
    passTag: null,
  },
  { to: "station", places: "slots" },
);

const MESSAGE = structOf<SentMessage>(
  {
    run: null,
    number: null,
    topic: TOPIC_LAYOUT,
    precedence: null,
    ordered: null,
    holdOnExpiry: null,
    retain: null,
    acceptedAtMs: null,
    sentAt: null,
    size: null,
    versions: listOf(structOf<Version>({ revision: null, format: null, size: null, bytes: null })),
    recipients: listOf(RECIPIENT),
    indexed: structOf<Indexed>({ change: null, bytes: null, settled: null, evictable: null, deadlineMs: null }),
    key: null,
    digest: null,
    subject: null,
    ttlMs: null,
    groups: null,
    eventSeq: null,
    named: null,
    application: null,
    isInherited: null,
    headers: HEADERS_LAYOUT,
    replyTo: null,
  },
  { recipients: "rows", indexed: "filed", eventSeq: "mark" },
);

/** An event's recipient is the listener that its topic names. */
function unpackMessage(stored: unknown): SentMessage {
  const message = MESSAGE.unpack(stored);
  const { topic, recipients } = message;
  if (topic.kind === "event") for (const recipient of recipients) recipient.to = listenerAddress(topic.listener);
  return message;
}

function sizeOfMessage(message: SentMessage): number {
  const { versions, recipients } = message;
  let bytes = headingBytes(message);
  for (const version of versions) bytes += version.bytes?.length ?? 0;
  for (const { text = "" } of recipients) bytes += PACKED_RECIPIENT_BYTES + text.length;
  return bytes;
}

type StoredStream = Omit<OutStreamRecord, "topic" | "station"> & { topic: string; station: number };

const STREAM = storedAs<OutStreamRecord, StoredStream>(
  (record) => ({ ...record, topic: record.topic.encoded, station: packStation(record.station) }),
  (stored) => ({ ...stored, topic: decodeTopic(stored.topic), station: unpackStation(stored.station) }),
);

export const OUTBOX_TABLES = {
  messages: defineTable<SentMessage>({
    prefix: "M",
    rebuild: "module",
    scopeLength: 0,
    layout: { ...MESSAGE, unpack: unpackMessage },
    sizeOf: sizeOfMessage,
  }),
  /** The parts of long bodies, by `bodyKeys`. */
  bodies: defineTable<Uint8Array>({ prefix: "B", rebuild: "module" }),
  /** Each message's number, under the number of its latest change. */
  changes: defineTable<number>({ prefix: "w", rebuild: "module", scopeLength: 0 }),
  /** The same, for the messages that could be evicted. */
  evictable: defineTable<number>({ prefix: "z", rebuild: "module", scopeLength: 0 }),
  sendKeys: defineTable<number>({ prefix: "k", rebuild: "module" }),
  expiries: defineTable<true>({ prefix: "e", rebuild: "module" }),
  retained: defineTable<true>({ prefix: "r", rebuild: "module" }),
  /** The bytes that are kept for each station. All listeners count as one. */
  backlogs: defineTable<number>({ prefix: "t", rebuild: "module" }),
  outStreams: defineTable({ prefix: "o", rebuild: "module", layout: STREAM }),
  outRanges: defineTable<StoredRange<OutState>>({ prefix: "q", rebuild: "module" }),
  /** The message at each place. */
  owners: defineTable<Owner>({ prefix: "n", rebuild: "module", scopeLength: STREAM_KEY_LENGTH }),
  /** The recent runs that gave out watch cursors, each with its first change. */
  cursorRuns: defineTable<[run: number, firstChange: number][]>({ prefix: "u", rebuild: "module" }),
};

export const sendKey = (topic: Topic, key: string, sender: string | undefined): string =>
  nameKey(topic.encoded) + (sender === undefined ? "" : nameKey(sender)) + encodeURIComponent(key);
export const retainedKey = ({ topic, number }: SentMessage): string => nameKey(topic.encoded) + keyOf(number);
export const expiryKey = (deadlineMs: number, number: number): string => keyOf(deadlineMs) + keyOf(number);
export const bodyKey = (number: number, revision: number, part: number): string =>
  partKey(keyOf(number) + keyOf(revision), part);

/** The keys of a body's parts. There are none for a body that is kept in its message's record. */
export function bodyKeys({ number }: SentMessage, { revision, size, bytes }: Version): string[] {
  return bytes ? [] : Array.from({ length: partCount(size) }, (_, part) => bodyKey(number, revision, part));
}
