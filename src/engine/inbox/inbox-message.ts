import type { Body } from "../../../protocol/api/types.js";
import type { Place } from "../streams/index.js";
import type { Skip } from "./in-stream.js";

/** A message in the inbox. */
export interface InboxMessage {
  run: number;
  number: number;
  subject?: string;
  format: Body["format"];
  size: number;
  /** The body, if it has one part. A message that failed keeps no body, since a resend brings one. */
  bytes?: Uint8Array;
  /** For a body of several parts that is kept: those that have not come. */
  missing?: number[];
  /** In powered time. */
  bornAtMs: number;
  deadlineMs?: number;
  holdOnExpiry: boolean;
  /** No longer written. Its position in a stored record stays. */
  remember?: boolean;
  seen: boolean;
  /** An application has answered it, or an earlier attempt, with fail. */
  failed?: boolean;
  attempt: number;
  revision: number;
  eventSeq?: number;
  /** What becomes of it unless the application, which has it in hand, says pass. */
  withdrawn?: Skip | "lapsed";
}

/** Where a received message is, and once it is settled, how. */
export interface KnownId extends Place {
  verdict?: "pass" | "fail" | "none";
  revision?: number;
  /** It was withdrawn after an application had seen it. */
  seen?: boolean;
  /** Once it is settled: its turn to move to `PastIds`. */
  turn?: number;
}

/** The verdicts on consecutive message numbers from one run of one sender (see `PastIds`). */
export interface VerdictBlock {
  words: number[];
  /** The corrections that passed, by position in the block. */
  revisions: Record<number, number>;
  highest: number;
}
