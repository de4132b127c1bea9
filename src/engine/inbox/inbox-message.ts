import type { Entry } from "../../../protocol/records.js";
import type { Heading, Place } from "../streams/index.js";
import type { Skip } from "./in-stream.js";

type FromEntry = "run" | "number" | "format" | "size" | "holdOnExpiry" | "attempt" | "revision" | "eventSeq";

/** A message in the inbox. */
export interface InboxMessage extends Pick<Entry, FromEntry>, Heading {
  /** The body, if it has one part. A message that failed keeps no body, since a resend brings one. */
  bytes?: Uint8Array;
  /** For a kept body of several parts: the parts that have not come. */
  missing?: number[];
  /** In powered time. */
  bornAtMs: number;
  deadlineMs?: number;
  /** This field is no longer written, but keeps its position in stored records. */
  remember?: boolean;
  /** An application may have seen the message before. */
  seen: boolean;
  /** An application has answered this attempt, or an earlier one, with fail. */
  failed?: boolean;
  /** What becomes of a message in hand, unless the application says pass. */
  withdrawn?: Skip | "lapsed";
}

/** Where a received message is, and once it is settled, how. */
export interface KnownId extends Place {
  verdict?: "pass" | "fail" | "none";
  revision?: number;
  /** The message was withdrawn after an application had seen it. */
  seen?: boolean;
  /** Once the message is settled: its index in the log of settled ids. The oldest move to `PastIds`. */
  logIndex?: number;
}

/** The verdicts on consecutive message numbers from one run of one sender (see `PastIds`). */
export interface VerdictBlock {
  words: number[];
  /** The corrections that passed, by position in the block. */
  revisions: Record<number, number>;
  highest: number;
  /** The topics of the ids, encoded. Each but the first has a bit for each of its ids. An empty topic is unknown. */
  topics?: [topic: string, ids?: Uint8Array][];
}
