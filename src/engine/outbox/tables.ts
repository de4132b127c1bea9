import type { InboxMessage, KnownId } from "../inbox/index.js";
import { asIs, listOf, SMALL_BYTES, structOf, type Bundling, type TableName } from "../storage/index.js";
import { ID_SCOPE_LENGTH, STREAM_KEY_LENGTH } from "../streams/index.js";
import type { Owner, PlaceRef, RecipientState, SentMessage, Version } from "./message.js";

const PACKED_ROW_BYTES = 64;

const ROW = structOf<RecipientState>({
  station: null,
  status: null,
  slots: listOf(structOf<PlaceRef>({ stream: null, seq: null })),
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
});

const MESSAGE = structOf<SentMessage>({
  run: null,
  number: null,
  topic: null,
  precedence: null,
  ordered: null,
  holdOnExpiry: null,
  retain: null,
  acceptedAtMs: null,
  sentAt: null,
  size: null,
  versions: listOf(structOf<Version>({ revision: null, format: null, size: null, bytes: null })),
  rows: listOf(ROW),
  filed: structOf<NonNullable<SentMessage["filed"]>>({
    change: null,
    bytes: null,
    settled: null,
    evictable: null,
    deadlineMs: null,
  }),
  key: null,
  digest: null,
  subject: null,
  ttlMs: null,
  groups: null,
  mark: null,
  named: null,
});

const ARRIVAL = structOf<InboxMessage>({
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
  mark: null,
  failed: null,
  withdrawn: null,
  missing: null,
});

function isSmallMessage({ subject = "", versions, rows }: SentMessage): boolean {
  let bytes = subject.length + rows.length * PACKED_ROW_BYTES;
  for (const version of versions) bytes += version.bytes?.length ?? 0;
  for (let at = 0; at < rows.length && bytes <= SMALL_BYTES; at++) bytes += rows[at]!.text?.length ?? 0;
  return bytes <= SMALL_BYTES;
}

const index = <Value,>(name: TableName, scopeLength = 0): Bundling<Value> => ({
  name,
  scopeLength,
  form: asIs(),
  isSmall: () => true,
});

/** The tables that are kept in bundles. */
export const BUNDLINGS = {
  messages: {
    name: "messages",
    scopeLength: 0,
    form: MESSAGE,
    isSmall: isSmallMessage,
  } satisfies Bundling<SentMessage>,
  changes: index<number>("changes"),
  settled: index<number>("settled"),
  slots: index<Owner>("slots", STREAM_KEY_LENGTH),
  arrivals: {
    name: "arrivals",
    scopeLength: STREAM_KEY_LENGTH,
    form: ARRIVAL,
    isSmall: ({ subject = "", bytes, missing }) => !missing && subject.length + (bytes?.length ?? 0) <= SMALL_BYTES,
  } satisfies Bundling<InboxMessage>,
  ids: {
    ...index<KnownId>("ids", ID_SCOPE_LENGTH),
    form: structOf<KnownId>({ stream: null, seq: null, verdict: null, revision: null, turn: null, seen: null }),
  },
  idLog: index<string>("idLog"),
};
