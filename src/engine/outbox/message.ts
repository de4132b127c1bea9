import type { Body, Cause, Outcome } from "../../../protocol/api/types.js";
import { runTag } from "../../../protocol/records.js";

const TAGS = 0x1_0000;
/** From here attempts count in ones, so that they never run out. */
const LAST_TAGGED_ATTEMPT = 2 ** 30;

/** A message's place in one recipient's stream. */
export interface PlaceRef {
  stream: string;
  seq: number;
}

/** The number of the message at a place, with the message's run if that is not the stream's. Recovery names it by these. */
export type Owner = number | [number: number, run: number];
export const ownerFor = ({ run, number }: SentMessage, streamRun: number): Owner =>
  run === streamRun ? number : [number, run];
export const numberIn = (owner: Owner): number => (typeof owner === "number" ? owner : owner[0]);

/** One recipient's part of a message. */
export interface RecipientState {
  /** 0 for a listener: its stream knows where that is. */
  station: number;
  status: Outcome;
  cause?: Cause;
  /** The note of a pass, or the reason of a fail. */
  text?: string;
  /** Its places that the recipient has not settled. The last is the live one; any before it are being withdrawn. */
  slots: PlaceRef[];
  /** How often the body was handed to a link, and when last, by the wall clock. */
  attempts: number;
  lastAttemptAt?: number;
  /** 0 until it is resent in its present place, and then higher each time. */
  attempt: number;
  revision: number;
  /** Earlier revisions that expired unanswered, and may yet turn out to have passed. */
  unanswered?: number[];
  /** In powered time. */
  deadlineMs?: number;
  /** It has had another place before this one. */
  again?: boolean;
  /** The application may have seen it, although the recipient's store does not know. */
  seen?: boolean;
  /** With a pass: how many times the recipient had lost its state by then. */
  resets?: number;
  /** With `resets`: the tag of the recipient's run that reported the pass. */
  passTag?: number;
  /** What it adds to its station's backlog. */
  charged?: number;
}

/** One body of a message: the first is revision 0, and a correction is named by its digest. */
export interface Version {
  revision: number;
  format: Body["format"];
  size: number;
  /** A short body lies here. Others are in the table of bodies. */
  bytes?: Uint8Array;
}

/** What the sender keeps of a message. */
export interface SentMessage {
  run: number;
  number: number;
  topic: string;
  subject?: string;
  precedence: number;
  ordered: boolean;
  ttlMs?: number;
  holdOnExpiry: boolean;
  retain: boolean;
  /** The groups that it was addressed to, `all` among them. */
  groups?: string[];
  /** If it is retained: the stations that it named. Before format 3, only its rows showed them. */
  named?: number[];
  /** For an event: how many its source has sent to its listener. */
  mark?: number;
  key?: string;
  /** With a key: a digest of the call, to tell a repeat from a conflict. */
  digest?: string;
  /** In powered time, and by the wall clock. */
  acceptedAtMs: number;
  sentAt: number;
  /** Size of the latest body. */
  size: number;
  /** The bodies that are still needed, oldest first. */
  versions: Version[];
  rows: RecipientState[];
  /** What the indexes and counters say of it now. */
  filed?: { change: number; bytes: number; settled: boolean; evictable: boolean; deadlineMs?: number };
}

export function rowFor({ rows }: SentMessage, station: number): RecipientState {
  return rows.length === 1 ? rows[0]! : rows.find((row) => row.station === station)!;
}

/** It ends in the run's tag, so that two copies of one store do not take each other's attempts for their own. */
export function nextAttempt(attempt: number, run: number): number {
  return attempt < LAST_TAGGED_ATTEMPT ? (Math.floor(attempt / TAGS) + 1) * TAGS + runTag(run) : attempt + 1;
}

/** In powered time: when a retained message stops being sent as history. A resend starts its lifetime again. */
export function lifetimeEnd({ retain, ttlMs, holdOnExpiry, rows }: SentMessage): number | undefined {
  if (!retain || ttlMs === undefined || holdOnExpiry) return undefined;
  return rows.reduce((latest, { deadlineMs = 0 }) => Math.max(latest, deadlineMs), 0);
}

/** Whether it could still be sent to this recipient. */
export function isLive(row: RecipientState): boolean {
  if (row.status !== "fail") return row.status === "pending";
  return row.cause === "expired" || (row.cause === "rejected" && row.slots.length > 0);
}

/** Whether the message must be kept for this row. A tombstone alone goes on without it. */
export function pins({ holdOnExpiry }: SentMessage, { slots, cause }: RecipientState): boolean {
  return slots.length > 0 && cause !== "cancelled" && (cause !== "expired" || holdOnExpiry);
}

export function fail(row: RecipientState, cause: Cause, text?: string): void {
  Object.assign(row, { status: "fail", cause, text });
}
