import type { ForgottenBound } from "../../../protocol/hand-off.js";
import type { Detail } from "../../../protocol/records.js";
import { decodeTopic } from "../../../protocol/topic.js";
import { defineTable, storedAs, structOf } from "../storage/index.js";
import {
  HEADERS_LAYOUT,
  headingBytes,
  ID_SCOPE_LENGTH,
  STREAM_KEY_LENGTH,
  type StoredRange,
} from "../streams/index.js";
import type { InState, InStreamRecord } from "./in-stream.js";
import type { InboxMessage, KnownId, VerdictBlock } from "./inbox-message.js";

const MESSAGE = structOf<InboxMessage>(
  {
    run: null,
    number: null,
    format: null,
    size: null,
    bornAtMs: null,
    holdOnExpiry: null,
    remember: null,
    seen: null,
    attempt: null,
    revision: null,
    bytes: null,
    subject: null,
    deadlineMs: null,
    eventSeq: null,
    failed: null,
    withdrawn: null,
    missing: null,
    headers: HEADERS_LAYOUT,
    replyTo: null,
  },
  { eventSeq: "mark" },
);

const KNOWN_ID = structOf<KnownId>(
  { stream: null, seq: null, verdict: null, revision: null, logIndex: null, seen: null },
  { logIndex: "turn" },
);

const STREAM = storedAs<InStreamRecord, Omit<InStreamRecord, "topic"> & { topic: string }>(
  (record) => ({ ...record, topic: record.topic.encoded }),
  (stored) => ({ ...stored, topic: decodeTopic(stored.topic) }),
);

const RANGE = storedAs<StoredRange<InState>, StoredRange<InState | "offered">>(
  ([last, state]) => [last, state === "handed" ? "offered" : state],
  ([last, state]) => [last, state === "offered" ? "handed" : state],
);

/** Applications may have seen any message since a backup was made, so what is restored says `redelivered`. */
const markSeen = <Value>(value: Value): Value => ({ ...value, seen: true });

export const INBOX_TABLES = {
  inStreams: defineTable({ prefix: "i", rebuild: "module", layout: STREAM }),
  inRanges: defineTable({ prefix: "g", rebuild: "module", layout: RANGE }),
  /** The streams that have a message waiting or owe a receipt. Only these are loaded at a start. */
  openInStreams: defineTable<true>({ prefix: "j", rebuild: "module" }),
  /** The streams of each listener. */
  listenerStreams: defineTable<true>({ prefix: "2", rebuild: "module" }),
  /** The message at each unsettled place. */
  inboxMessages: defineTable<InboxMessage>({
    prefix: "A",
    rebuild: "module",
    scopeLength: STREAM_KEY_LENGTH,
    layout: MESSAGE,
    sizeOf: (message) => (message.missing ? Infinity : headingBytes(message) + (message.bytes?.length ?? 0)),
    restore: markSeen,
  }),
  /** The parts of long bodies. */
  inboxParts: defineTable<Uint8Array>({ prefix: "P", rebuild: "module" }),
  /** What a receipt says of a place beyond its state. */
  details: defineTable<Detail>({ prefix: "D", rebuild: "module" }),
  ids: defineTable<KnownId>({
    prefix: "d",
    rebuild: "module",
    scopeLength: ID_SCOPE_LENGTH,
    layout: KNOWN_ID,
    restore: markSeen,
  }),
  /** The keys of settled ids, in the order that they were settled. */
  idLog: defineTable<string>({ prefix: "l", rebuild: "module", scopeLength: 0 }),
  pastIds: defineTable<VerdictBlock>({ prefix: "3", rebuild: "copy" }),
  forgotten: defineTable<Omit<ForgottenBound, "from">>({ prefix: "4", rebuild: "copy" }),
};
