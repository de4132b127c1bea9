import { hash } from "node:crypto";
import { partCount } from "../../../protocol/records.js";
import { decodeTopic, type Topic } from "../../../protocol/topic.js";
import { BoundedMap } from "../../common/bounded-map.js";
import { defineTable, keyOf, listOf, nameKey, storedAs, structOf } from "../storage/index.js";
import {
  HEADERS_LAYOUT,
  headingBytes,
  addressKey,
  listenerAddress,
  packAddress,
  packStation,
  partKey,
  stationAddress,
  STREAM_KEY_LENGTH,
  TOPIC_LAYOUT,
  unpackStation,
  type Address,
  type Place,
  type StoredRange,
} from "../streams/index.js";
import type { Indexed, Owner, RecipientState, SentCounts, SentMessage, Version } from "./message.js";
import type { OutState, OutStreamRecord } from "./out-stream.js";

const PACKED_RECIPIENT_BYTES = 64;
const SCOPE_LENGTH = 16;

/** The patterns of the topics that an application may send on, and of the sources that it may be. */
export interface SendingRights {
  application: string;
  topics: string[];
  sources: string[];
}

export interface GrantChange {
  before: SendingRights[];
  after: SendingRights[];
  /** The number of the first message that was sent after the change. */
  end: number;
}

export interface GrantHistory {
  /** What the store last ran with. Absent if that was lost to damage. */
  rights?: SendingRights[];
  /** The changes whose messages have yet to be passed on, oldest first. */
  unfinished: GrantChange[];
}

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
    reply: null,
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
  /** The same, for the messages of no application that could be evicted. */
  evictable: defineTable<number>({ prefix: "z", rebuild: "module", scopeLength: 0 }),
  /** Each application's messages, changes and evictable messages, in the scope that `scopeFor` gives. */
  ownMessages: defineTable<true>({ prefix: "m", rebuild: "module", scopeLength: SCOPE_LENGTH }),
  ownChanges: defineTable<number>({ prefix: "7", rebuild: "module", scopeLength: SCOPE_LENGTH }),
  ownEvictable: defineTable<number>({ prefix: "8", rebuild: "module", scopeLength: SCOPE_LENGTH }),
  /** What each application's messages add up to, by its name. */
  applications: defineTable<SentCounts>({ prefix: "9", rebuild: "module" }),
  grantHistory: defineTable<GrantHistory>({ prefix: "0", rebuild: "module" }),
  sendKeys: defineTable<number>({ prefix: "k", rebuild: "module" }),
  expiries: defineTable<true>({ prefix: "e", rebuild: "module" }),
  retained: defineTable<true>({ prefix: "r", rebuild: "module" }),
  /** The bytes that are kept for each station, by `backlogKey`. All listeners count as one. */
  backlogs: defineTable<number>({ prefix: "t", rebuild: "module" }),
  outStreams: defineTable({ prefix: "o", rebuild: "module", layout: STREAM }),
  outRanges: defineTable<StoredRange<OutState>>({ prefix: "q", rebuild: "module" }),
  /** The message at each place. */
  owners: defineTable<Owner>({ prefix: "n", rebuild: "module", scopeLength: STREAM_KEY_LENGTH }),
  /** The recent runs that gave out watch cursors, each with its first change. */
  cursorRuns: defineTable<[run: number, firstChange: number][]>({ prefix: "u", rebuild: "module" }),
};

const scopes = new BoundedMap<string, string>(256);

/** An application's name at a fixed length, for its keys in a numbered table. It is empty for no application. */
export function scopeFor(application: string | undefined): string {
  if (application === undefined) return "";
  if (!scopes.has(application)) scopes.set(application, hash("sha256", application).slice(0, SCOPE_LENGTH));
  return scopes.get(application)!;
}

export const backlogKey = (address: Address, application = ""): string => addressKey(address) + application;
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
