import type { EntryHead, EntryKind } from "../../../protocol/api/journal-types.js";
import type { Body } from "../../../protocol/api/types.js";
import type { Action } from "../base/index.js";
import { defineTable, listOf, structOf } from "../storage/index.js";

/** What decides who may see an entry, and on which topic. */
export interface Scope {
  kind: EntryKind;
  /** Whether the entry is about a message that came here. */
  isIncoming: boolean;
  topic?: string;
  source?: string;
  /** The application here that sent the message or made the call, or that a reply is for: "" if that is wilco.sock. */
  owner?: string;
}

/** What many entries have in common. A chunk stores them once for all those entries, and a filter tests only them. */
export interface Traits extends Scope, Pick<EntryHead, "application" | "stream" | "status"> {
  /** The stations at the other end. */
  stations: number[];
  /** The message's id, less its number. */
  idStation?: number;
  idRun?: number;
  precedence?: number;
  /** In a chunk: the last entry that has these traits. */
  last?: number;
}

/** One entry. `offset` and `laterMs` count from its chunk's `first` and `wallMs`. */
export type Row = [
  offset: number,
  laterMs: number,
  traits: number,
  idNumber?: number,
  /** The entry's other fields, as JSON. */
  fields?: string,
  format?: Body["format"],
  size?: number,
  /** A short body, or true for one in the table of bodies. */
  body?: Uint8Array | true,
  seq?: number,
  ageMs?: number,
];

/** Up to four pages of a book's entries. Entries are numbered across all books. */
export interface Chunk {
  first: number;
  last: number;
  /** The room that the book's chunks had taken since it began, before this chunk and with it. */
  startBytes: number;
  endBytes: number;
  wallMs: number;
  /** The powered time of the last entry. */
  poweredMs: number;
  hasLongBodies: boolean;
  traits: Traits[];
  /** A CBOR sequence with a list of rows for each step. It is decoded only if some of the traits match. */
  rows: Uint8Array;
}

/** The last entry of a scope that was evicted, and the count of evictions then. */
export interface Loss {
  /** Without a scope, the loss stands for every scope. */
  scope?: Scope;
  last: number;
  eviction: number;
}

const SCOPE = { kind: null, isIncoming: null, topic: null, source: null, owner: null };
const TRAITS = structOf<Traits>({
  ...SCOPE,
  last: null,
  stations: null,
  idStation: null,
  idRun: null,
  precedence: null,
  status: null,
  application: null,
  stream: null,
});
const CHUNK = structOf<Chunk>({
  first: null,
  last: null,
  startBytes: null,
  endBytes: null,
  wallMs: null,
  poweredMs: null,
  hasLongBodies: null,
  traits: listOf(TRAITS),
  rows: null,
});

export const JOURNAL_TABLES = {
  /** By book, then by `first`. */
  journalChunks: defineTable<Chunk>({
    prefix: "J",
    rebuild: "copy",
    layout: { ...CHUNK, pack: (chunk) => CHUNK.pack(chunk, true) },
  }),
  /** By book, entry and part. */
  journalBodies: defineTable<Uint8Array>({ prefix: "L", rebuild: "copy" }),
  journalLosses: defineTable<Loss[]>({ prefix: "N", rebuild: "copy" }),
  /** The recent runs that wrote entries, each with its first. */
  journalRuns: defineTable<[run: number, first: number][]>({ prefix: "6", rebuild: "copy" }),
  /** What was done to the store with no engine running, by date. The next engine makes entries of these. */
  journalActions: defineTable<Action>({ prefix: "O", rebuild: "copy" }),
};
