// wire.md, "Records": what the content of a parcel says.
import type { Body, MessageHeaders } from "./api/types.js";
import type { EventRecord } from "./event-records.js";

/** A body travels in parts of this size, so that no parcel is large. */
export const PART_BYTES = 32 * 1024;
export const partCount = (size: number): number => Math.max(Math.ceil(size / PART_BYTES), 1);

/** A run is a random number of 48 bits. Its tag is enough to notice that a station has restarted. */
export const runTag = (run: number): number => run % 0x1_0000;

/** Names a stream, among the streams between two given stations. */
export interface StreamId {
  run: number;
  number: number;
}

/** Stands for the topic of a stream that the recipient knows. No topic is empty. */
export const NO_TOPIC = "";

export interface StreamHeader extends StreamId {
  topic: string;
  ordered: boolean;
}

/** Where a record belongs in one recipient's stream. */
export interface StreamPosition {
  seq: number;
  /** The sender has settled everything below this. */
  floor: number;
  /** An earlier stream that must first be settled through `last`. `from` is its sender, if a source has moved. */
  after?: StreamId & { last: number; from?: number };
}

/** A message's id. It includes the run, because a wiped or restored store gives out the same numbers again. */
export interface MessageId {
  station: number;
  run: number;
  number: number;
}

/** One message, or one part of a large one. */
export interface Entry {
  /** With the sender's station, these two are the message's id. */
  run: number;
  number: number;
  subject?: string;
  headers?: MessageHeaders;
  /** The message that this one answers. */
  replyTo?: MessageId;
  format: Body["format"];
  size: number;
  part: number;
  bytes: Uint8Array;
  ageSeconds: number;
  /** What was left of the message's lifetime when the parcel was sealed. */
  ttlMs?: number;
  holdOnExpiry: boolean;
  /** The message is retained or was resent, so it may have had another place. */
  remember: boolean;
  /** The sender has reason to think that the application saw the message before. */
  seen: boolean;
  /** 0 until the message is resent in this place, and then higher each time. */
  attempt: number;
  /** 0 for the first body, else a digest of the corrected one. */
  revision: number;
  /** For an event: how many its source has sent to its listener. */
  eventSeq?: number;
  /** On the first of a batch of events: which listener of that name they are for. */
  registration?: number;
  /** With `registration`: how often that listener had moved, as the sender knew it. */
  moves?: number;
}

/** Messages at consecutive places. `places` has the first one's, for each of the parcel's recipients. */
export interface Batch {
  kind: "batch";
  stream: StreamHeader;
  places: StreamPosition[];
  entries: Entry[];
}

export const ACTIONS = ["probe", "cancel", "expire", "hold"] as const;
export type Action = (typeof ACTIONS)[number];

/** A probe or a tombstone for `count` places. Each is answered with a receipt. */
export interface Notice {
  kind: "notice";
  stream: StreamHeader;
  place: StreamPosition;
  count: number;
  action: Action;
  /** With `hold`: the attempt that expired. With `probe`: 0, or one more than the size of a body that needs room. */
  attempt: number;
}

export const RECEIPT_STATES = [
  "unknown",
  "have",
  "pass",
  "rejected",
  "lapsed",
  "cancelled",
  "expired",
  "forgotten",
  "partial",
  "discarded",
  "waiting",
  "unattended",
] as const;
export type ReceiptState = (typeof RECEIPT_STATES)[number];

/** The whole message is on disk, with no verdict. An application has its stream's next, is only running, or is not. */
export type StoredFinding = "have" | "waiting" | "unattended";
export const isStored = (finding: ReceiptState): finding is StoredFinding =>
  finding === "have" || finding === "waiting" || finding === "unattended";

export interface Detail {
  attempt: number;
  revision: number;
  /** The application's note or reason. */
  text?: string;
  /** With `partial`: the first part that is missing. */
  part?: number;
}

/** The state of `count` consecutive places. A span with a detail covers one place. */
export interface Span {
  finding: ReceiptState;
  count: number;
  detail?: Detail;
}

export interface Receipt {
  kind: "receipt";
  stream: StreamId;
  /** The recipient has no room for more of this stream. */
  full: boolean;
  first: number;
  spans: Span[];
}

export interface Ping {
  kind: "ping";
  nonce: number;
}

export interface Pong {
  kind: "pong";
  nonce: number;
  /** The first parcel serial of the run that answers. */
  firstSerial: number;
  /** The relays that the ping came through. */
  via: number[];
}

/** A newer roster and its net key, for one station that lacks them. */
export interface Offer {
  kind: "offer";
  /** The roster, without the members that the station already has. */
  roster: Uint8Array;
  signature: Uint8Array;
  netKey: Uint8Array;
  /** The net keys that the station has missed in between. */
  skipped: { generation: number; key: Uint8Array }[];
}

/** Says that a parcel left out a topic or an audience key which this station lacks. */
export interface Unread {
  kind: "unread";
  serial: number;
}

export type ParcelRecord = Batch | Notice | Receipt | Ping | Pong | Offer | Unread | EventRecord;

/** What a parcel or a short receipt says, and when in its sender's life. */
export interface Content {
  runTag: number;
  /** Counts every parcel that the sender's store has made. */
  serial: number;
  records: ParcelRecord[];
}
