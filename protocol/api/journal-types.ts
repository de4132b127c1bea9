import type { Body, Cause, Precedence } from "./message-terms.js";

export const ENTRY_KINDS = ["sent", "received", "verdict", "operator"] as const;
export type EntryKind = (typeof ENTRY_KINDS)[number];

/** A journal entry, less its body. Which fields it has depends on its `kind`. */
export interface EntryHead {
  /** Pass this as `after` to go on from this entry. */
  cursor: string;
  /** The date by this box's wall clock, which may be wrong. The order of entries does not depend on it. */
  at: string;
  kind: EntryKind;
  /** While following: entries in front of this one were lost before they could be read. */
  missed?: true;
  /** The message's id. Only an operator's entry can lack it. */
  id?: string;
  /** For a unicast event, `topic` and `to` are its listener, and `subject` is its type. */
  topic?: string;
  source?: string;
  from?: string;
  to?: string[];
  /** The application that sent the message, or that made an operator's call. */
  application?: string;
  precedence?: Precedence;
  subject?: string;
  headers?: Record<string, string>;
  replyTo?: string;
  /** The size of the body. */
  bytes?: number;
  /** The journal does not hold the body. */
  bodyOmitted?: true;
  /** With `sent` and `received`: why this is not the message's first attempt. Only its sender knows of a replay. */
  again?: "resend" | "replay";
  /** With `received`: as in a `message`. */
  stream?: string;
  seq?: number;
  ageMs?: number;
  /** With `verdict`: which end of the message this station is. */
  side?: "sender" | "recipient";
  status?: "pass" | "fail";
  cause?: Cause | "discarded";
  reason?: string;
  note?: string;
  /** With `operator`: a method's name, `roster`, `restore` or `recover`. */
  action?: string;
  /** The socket that the call came on, as a path in the home. */
  socket?: string;
  details?: Record<string, unknown>;
}

export type Entry = EntryHead & { body?: Body };

export interface EntryPage<Each = Entry> {
  entries: Each[];
  /** Present if there may be more, even after a short or empty page. With `follow`, the rest are notifications. */
  next?: string;
  /** Where the page ended. Pass this as `after` later, to get what is new. */
  cursor: string;
  /** Entries after `after` were evicted, or that cursor is from before a wipe or a restore. */
  missed?: true;
}
