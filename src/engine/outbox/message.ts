import assert from "node:assert";
import type { Params } from "../../../protocol/api/methods.js";
import type { Body, Cause, Outcome } from "../../../protocol/api/types.js";
import { runTag } from "../../../protocol/records.js";
import { bodyFootprint, footprint, type Counters } from "../storage/index.js";
import { fixedStation, headingBytes, type Address, type Heading, type Lane, type Place } from "../streams/index.js";

const TAGS = 0x1_0000;
/** Above this, attempts count in ones and have no tag, so that they never run out. */
const LAST_TAGGED_ATTEMPT = 2 ** 30;

/** The number of the message at a place, with its run if that is not the stream's. A rebuild makes ids from these. */
export type Owner = number | [number: number, run: number];
export const ownerFor = ({ run, number }: SentMessage, streamRun: number): Owner =>
  run === streamRun ? number : [number, run];
export const numberIn = (owner: Owner): number => (typeof owner === "number" ? owner : owner[0]);

/** The state of a message at one of its recipients. */
export interface RecipientState {
  to: Address;
  status: Outcome;
  cause?: Cause;
  /** The note of a pass, or the reason of a fail. */
  text?: string;
  /** The message's unsettled places. The last is the current one, and any before it are being withdrawn. */
  places: Place[];
  /** How often the body was handed to a link, and when last, by the wall clock. */
  attempts: number;
  lastAttemptAt?: number;
  /** 0 until the message is resent in its present place, and then higher each time. */
  attempt: number;
  revision: number;
  /** Earlier revisions that expired unanswered, and may yet turn out to have passed. */
  unanswered?: number[];
  /** In powered time. */
  deadlineMs?: number;
  /** The message has had another place before this one. */
  again?: boolean;
  /** The application may have seen the message, although the recipient's store does not know that. */
  seen?: boolean;
  /** With a pass: how many times the recipient had lost its store by then. */
  resets?: number;
  /** With `resets`: the tag of the recipient's run that reported the pass. */
  passTag?: number;
  /** The bytes that the message adds to this recipient's backlog. */
  charged?: number;
  /** For a request: why no further reply is taken from this recipient. */
  reply?: "taken" | "abandoned";
}

/** One body of a message: the first is revision 0, and a correction is named by its digest. */
export interface Version {
  revision: number;
  format: Body["format"];
  size: number;
  /** A short body is kept here. Others are in the table of bodies. */
  bytes?: Uint8Array;
}

/** What the indexes and counters have recorded of a message. */
export interface Indexed {
  /** The number of the message's latest change, which watchers follow. */
  change: number;
  bytes: number;
  settled: boolean;
  evictable: boolean;
  deadlineMs?: number;
}

type SendOptions = Pick<Params["send"], "ttlMs" | "holdOnExpiry" | "retain" | "key">;

/** A lane at its sender. Each application has lanes of its own. */
export interface OwnedLane extends Lane {
  /** The application that it belongs to. Undefined for wilco.sock and for the gateway itself. */
  application?: string;
}

/** What the sender keeps of a message. Its `topic` names no sender. */
export interface SentMessage extends OwnedLane, SendOptions, Heading {
  run: number;
  number: number;
  /** It was sent through wilco.sock, before its application was given its topic or source. */
  isInherited?: true;
  /** The groups that the message was addressed to. `all` counts as a group. */
  groups?: string[];
  /** For a retained message: the stations that it named. Formats before 3 lack this. */
  named?: number[];
  /** For an event: how many its source has sent to its listener. */
  eventSeq?: number;
  /** With a key: a digest of the call, to tell a repeat from a conflict. */
  digest?: string;
  /** When the message was accepted: in powered time, and by the wall clock. */
  acceptedAtMs: number;
  sentAt: number;
  /** Size of the latest body. */
  size: number;
  /** The bodies that are still needed, oldest first. */
  versions: Version[];
  recipients: RecipientState[];
  indexed?: Indexed;
}

/** The application whose socket the message came on. */
export const senderOf = ({ application, isInherited }: SentMessage): string | undefined =>
  isInherited ? undefined : application;

/** Whether a caller may see and manage the message. A caller that is no application may manage every one. */
export const isVisibleTo = ({ application }: SentMessage, caller: string | undefined): boolean =>
  caller === undefined || caller === application;

/** It has the fields that most messages come to need. With one shape for all, V8 need not compile their code again. */
export const newRecipient = (to: Address): RecipientState => ({
  to,
  status: "pending",
  places: [],
  attempts: 0,
  attempt: 0,
  revision: 0,
  lastAttemptAt: undefined,
  deadlineMs: undefined,
  charged: undefined,
});

/** The recipient whose stream goes to that station. */
export function recipientFor({ recipients }: SentMessage, station: number | undefined): RecipientState {
  return recipients.length === 1 ? recipients[0]! : recipients.find(({ to }) => fixedStation(to) === station)!;
}

/** The body that this recipient is to get. */
export function versionFor({ versions }: SentMessage, recipient: RecipientState): Version {
  const version = versions.find(({ revision }) => revision === recipient.revision);
  assert(version, "a recipient that can still be sent to has its body");
  return version;
}

/** An attempt ends in its run's tag, so that two copies of one store do not confuse each other's attempts. */
export function nextAttempt(attempt: number, run: number): number {
  return attempt < LAST_TAGGED_ATTEMPT ? (Math.floor(attempt / TAGS) + 1) * TAGS + runTag(run) : attempt + 1;
}

/** In powered time: when a retained message stops being sent as history. A resend starts its lifetime again. */
export function lifetimeEnd({ retain, ttlMs, holdOnExpiry, recipients }: SentMessage): number | undefined {
  if (!retain || ttlMs === undefined || holdOnExpiry) return undefined;
  return recipients.reduce((latest, { deadlineMs = 0 }) => Math.max(latest, deadlineMs), 0);
}

/** Whether the message could still be sent to this recipient. */
export function isSendable(recipient: RecipientState): boolean {
  if (recipient.status !== "fail") return recipient.status === "pending";
  return recipient.cause === "expired" || (recipient.cause === "rejected" && recipient.places.length > 0);
}

/** Whether the message must be kept for this recipient. A cancel or an expiry can be sent without the message. */
export function isKeptFor({ holdOnExpiry }: SentMessage, { places, cause }: RecipientState): boolean {
  return places.length > 0 && cause !== "cancelled" && (cause !== "expired" || holdOnExpiry);
}

export function fail(recipient: RecipientState, cause: Cause, text?: string): void {
  Object.assign(recipient, { status: "fail", cause, text });
}

/** The end of a retained message's lifetime counts too, so that a power cut does not lengthen that lifetime. */
function earliestDeadline(message: SentMessage, poweredMs: number): number | undefined {
  if (message.ttlMs === undefined) return undefined;
  const pending = message.recipients.filter(({ status }) => status === "pending");
  const deadlines = pending.flatMap(({ deadlineMs }) => deadlineMs ?? []);
  const endMs = lifetimeEnd(message) ?? 0;
  if (endMs > poweredMs) deadlines.push(endMs);
  return deadlines.length > 0 ? Math.min(...deadlines) : undefined;
}

/** The room for one recipient. Half of it is for the recipient's place, and is freed when that is settled. */
export const RECIPIENT_BYTES = 260;

export function footprintOf(message: SentMessage): number {
  const { topic, key, recipients, versions } = message;
  const length = topic.encoded.length + (senderOf(message)?.length ?? 0);
  const names = length + headingBytes(message) + (key === undefined ? 0 : 2 * key.length + length + 64);
  let bytes = footprint(300 + names);
  for (const { places, text = "" } of recipients) bytes += (RECIPIENT_BYTES / 2) * (1 + places.length) + text.length;
  for (const { size } of versions) bytes += bodyFootprint(size);
  return bytes;
}

/** What the indexes and counters must say of the message as it now is. */
export function indexedAs(message: SentMessage, change: number, poweredMs = Infinity): Indexed {
  const { recipients, retain } = message;
  return {
    change,
    bytes: footprintOf(message),
    settled: recipients.every(({ places }) => places.length === 0),
    evictable: !retain && !recipients.some((recipient) => isKeptFor(message, recipient)),
    deadlineMs: earliestDeadline(message, poweredMs),
  };
}

/** What some sent messages add up to: all of them, or one application's. */
export type SentCounts = Pick<Counters, "unsettledMessages" | "usedBytes" | "evictableBytes">;
export const noCounts = (): SentCounts => ({ unsettledMessages: 0, usedBytes: 0, evictableBytes: 0 });

/** Adds a message to the counts, or with a `sign` of -1 takes it out. */
export function countMessage(counters: SentCounts, { settled, bytes, evictable }: Indexed, sign: 1 | -1): void {
  if (!settled) counters.unsettledMessages += sign;
  counters.usedBytes += sign * bytes;
  if (evictable) counters.evictableBytes += sign * bytes;
}
