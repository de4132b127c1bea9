import { createHash, hash } from "node:crypto";
import { Refusal } from "../../../protocol/api/errors.js";
import type { Params } from "../../../protocol/api/methods.js";
import { PRECEDENCES, type Body } from "../../../protocol/api/types.js";
import type { Topic } from "../../../protocol/topic.js";
import type { Reachability } from "../link/index.js";
import type { Directory } from "../membership/index.js";
import { bodyFootprint, SHARES, type Storage } from "../storage/index.js";
import { fixedStation, listenerAddress, nameOf, stationAddress } from "../streams/index.js";
import type { Admission } from "./admission.js";
import {
  footprintOf,
  isSendable,
  newRecipient,
  nextAttempt,
  RECIPIENT_BYTES,
  type RecipientState,
  type SentMessage,
} from "./message.js";
import type { Messages } from "./messages.js";
import { WITHDRAWN, type Tombstone } from "./out-stream.js";
import type { OutStreams } from "./out-streams.js";
import type { Prober } from "./prober.js";
import type { Transit } from "./transit.js";

const EXPIRIES_A_STEP = 1024;
/** How much powered time a power cut may take from a message's age. */
const CLOCK_SAVE_MS = 10_000;
/** With nothing unsettled, only retained messages age. The clock is then saved less often, to spare the card. */
const IDLE_CLOCK_SAVE = { shareOfLifetime: 0.01, maxMs: 10 * 60_000 };

/** The parameters of `send`, but for the topic. */
export interface NewMessage extends Omit<Params["send"], "topic"> {
  eventSeq?: number;
  application?: string;
  /** For a message with no `ttlMs`. A repeat that is known by its key may have another. */
  defaultTtlMs?: number;
}

/** Carries out `send`, `resend` and `cancel`, and expires messages. */
export class Sending {
  constructor(
    private readonly run: number,
    private readonly storage: Storage,
    private readonly directory: Directory,
    private readonly messages: Messages,
    private readonly admission: Admission,
    private readonly streams: OutStreams,
    private readonly transit: Transit,
    private readonly prober: Prober,
    private readonly reach: Reachability,
  ) {}

  /** Accepts a message if it fits within that `share` of the store. The gateway's own messages have a larger one. */
  send(
    topic: Topic,
    params: NewMessage,
    share = params.precedence === "flash" ? SHARES.flash : SHARES.send,
  ): SentMessage {
    const { messages } = this;
    const { timers, counters } = this.storage;
    const { subject, ordered, ttlMs = params.defaultTtlMs, holdOnExpiry, retain, key, body, application } = params;
    const digest = key === undefined ? undefined : digestOf(params);
    const earlier = key === undefined ? undefined : messages.keyed(topic, key, application);
    if (earlier && earlier.digest === digest) return earlier;
    if (earlier) {
      const id = messages.idOf(earlier);
      throw new Refusal("key_conflict", `That key was used on this topic for a different message, ${id}.`, id);
    }
    if (params.afterKey !== undefined && !messages.keyed(topic, params.afterKey, application))
      throw new Refusal("out_of_order", "The message that afterKey names has not been accepted. Send that first.");
    const stations = this.directory.resolve(params.to);
    const addresses = topic.kind === "event" ? [listenerAddress(topic.listener)] : stations.map(stationAddress);
    const recipients = addresses.map(newRecipient);
    if (recipients.length === 0)
      throw new Refusal("no_recipients", "That leaves nobody to send to: a group does not include its sender.");
    const groups = this.directory.groupsAmong(params.to);
    const named = retain ? params.to.filter((name) => !groups.includes(name.toLowerCase())) : [];
    const message: SentMessage = {
      run: this.run,
      number: counters.nextMessage,
      topic,
      application,
      subject,
      headers: params.headers,
      replyTo: params.replyTo,
      precedence: PRECEDENCES.indexOf(params.precedence),
      ordered,
      ttlMs,
      holdOnExpiry,
      retain,
      groups: groups.length > 0 ? groups : undefined,
      named: named.length > 0 ? this.directory.resolve(named) : undefined,
      eventSeq: params.eventSeq,
      key,
      digest,
      acceptedAtMs: timers.poweredMs,
      sentAt: timers.wallMs(),
      size: body.bytes.length,
      versions: [],
      recipients,
      indexed: undefined,
    };

    this.admission.checkSize(body, application);
    for (const address of addresses) this.admission.checkBacklog(address, share, application);
    const bytes = footprintOf(message) + bodyFootprint(message.size) + (recipients.length * RECIPIENT_BYTES) / 2;
    this.admission.admit(bytes, share, application);
    counters.nextMessage++;
    messages.create(message, body);
    messages.recorder.sent(message, recipients, body);
    for (const recipient of recipients) this.enqueue(message, recipient);
    if (message.precedence === 0) for (const station of stations) this.reach.hurry(station);
    messages.save(message, true);
    return message;
  }

  resend({ id, to, body }: Params["resend"], caller: string | undefined): SentMessage {
    const message = this.messages.named(id, caller);
    const isInNet = ({ to }: RecipientState): boolean => to.kind === "listener" || this.directory.has(to.station);
    const recipients = this.recipientsNamed(message, to).filter(isSendable).filter(isInNet);
    const failed = recipients.filter((recipient) => recipient.status === "fail");
    if (recipients.length === 0)
      throw new Refusal("already_settled", "There is nothing to resend: it has passed, or was cancelled.");
    const revision = body && revisionOf(body);
    const unchangeable = recipients.find(
      (recipient) => recipient.status === "pending" && recipient.revision !== revision,
    );
    // A correction that is repeated, as after a lost connection, finds its recipients pending with that body.
    const canCorrectSome = failed.length > 0 || recipients.some((recipient) => recipient.revision === revision);
    if (body && unchangeable && (to !== undefined || !canCorrectSome)) {
      const where = `It is still pending at ${nameOf(unchangeable.to, this.directory)}`;
      throw new Refusal("not_failed", `${where}, so its body cannot change. Wait for the verdict, or cancel it.`);
    }
    if (body && revision && failed.length > 0) {
      this.admission.admitCorrection(message, body, caller);
      this.messages.addVersion(message, revision, body);
    }
    for (const recipient of recipients) {
      const isPending = recipient.status === "pending";
      if (!isPending) this.retry(message, recipient, revision ?? recipient.revision);
      const place = recipient.places.at(-1)!;
      const stream = this.streams.of(place);
      if (isPending) this.prober.probeSoon(stream);
      if (stream.ranges.at(place.seq) === "due") this.streams.tryOnce(stream, place.seq);
      if (stream.record.station !== undefined) this.reach.hurry(stream.record.station);
    }
    if (failed.length === 0) return message;
    this.messages.recorder.sent(message, failed, body, "resend");
    this.messages.save(message, true);
    return message;
  }

  cancel({ id, to }: Params["cancel"], caller: string | undefined): SentMessage {
    const message = this.messages.named(id, caller);
    const recipients = this.recipientsNamed(message, to).filter(isSendable);
    for (const recipient of recipients) {
      this.messages.fail(message, recipient, "cancelled");
      this.withdraw(recipient, "cancel");
    }
    if (recipients.length > 0) this.messages.save(message, true);
    return message;
  }

  advance(): void {
    const { storage, messages } = this;
    const { timers, counters } = storage;
    for (const message of messages.takeOverdue(EXPIRIES_A_STEP)) this.expireOverdue(message);
    if (messages.nextDeadlineMs === Infinity) return;
    if (timers.poweredMs >= messages.nextDeadlineMs) return timers.wakeNow();
    timers.wakeAtPowered(messages.nextDeadlineMs);
    const { shareOfLifetime, maxMs } = IDLE_CLOCK_SAVE;
    const idleMs = Math.min(shareOfLifetime * (messages.nextDeadlineMs - timers.poweredMs), maxMs);
    storage.saveTimeEvery(Math.ceil(Math.max(CLOCK_SAVE_MS, counters.unsettledMessages > 0 ? 0 : idleMs)));
  }

  /** Gives a message that has no lifetime one that began when it was accepted. */
  limitLifetime(message: SentMessage, ttlMs: number): void {
    if (message.ttlMs !== undefined) return;
    message.ttlMs = ttlMs;
    for (const recipient of message.recipients) recipient.deadlineMs = message.acceptedAtMs + ttlMs + 1;
    this.expireOverdue(message);
    this.storage.timers.wakeNow();
  }

  /** Puts the message last in its stream to that recipient. */
  enqueue(message: SentMessage, recipient: RecipientState): void {
    this.reopen(message, recipient);
    recipient.attempt = 0;
    const { to, places } = recipient;
    recipient.places = places.concat(this.streams.append(message, to, places.length > 0 ? "blocked" : "due"));
  }

  /** Replaces the recipient's places with tombstones, and takes back the parcels that carry their bodies. */
  withdraw(recipient: RecipientState, tombstone: Tombstone): void {
    for (const place of recipient.places) {
      if (WITHDRAWN.includes(this.streams.stateOf(place)!)) continue;
      const stream = this.streams.of(place);
      this.streams.set(stream, place.seq, place.seq, tombstone);
      const { station } = stream.record;
      // The recipient notices an expiry by itself. If each expiry recalled a shared parcel, none might ever finish.
      const mayFinish = tombstone !== "cancel" && station !== undefined && this.reach.obstacle(station) === undefined;
      this.transit.recall(stream, place.seq, mayFinish);
    }
  }

  private expireOverdue(message: SentMessage): void {
    const recipients = message.recipients.filter(
      (recipient) => recipient.status === "pending" && recipient.deadlineMs! <= this.storage.timers.poweredMs,
    );
    for (const recipient of recipients) {
      this.messages.fail(message, recipient, "expired");
      this.withdraw(recipient, message.holdOnExpiry ? "hold" : "expire");
    }
    this.messages.save(message, recipients.length > 0);
  }

  private retry(message: SentMessage, recipient: RecipientState, revision: number): void {
    const place = recipient.places.at(-1);
    const state = place && this.streams.stateOf(place);
    const unanswered =
      state === undefined || state === "failed" ? [] : [...(recipient.unanswered ?? []), recipient.revision];
    recipient.unanswered = unanswered.length > 0 ? [...new Set(unanswered)].slice(-8) : undefined;
    recipient.revision = revision;
    if (place && !WITHDRAWN.includes(state!)) {
      this.reopen(message, recipient);
      recipient.attempt = nextAttempt(recipient.attempt, this.run);
      this.streams.set(this.streams.of(place), place.seq, place.seq, "due");
    } else {
      recipient.again = true;
      this.enqueue(message, recipient);
    }
  }

  private reopen({ ttlMs }: SentMessage, recipient: RecipientState): void {
    recipient.status = "pending";
    if (recipient.cause || recipient.text !== undefined)
      Object.assign(recipient, { cause: undefined, text: undefined });
    // Powered time is rounded down, so one more keeps expiry from being early.
    if (ttlMs !== undefined) recipient.deadlineMs = Math.min(this.storage.timers.poweredMs + ttlMs + 1, 2 ** 47);
  }

  private recipientsNamed(message: SentMessage, to: string[] | undefined): RecipientState[] {
    if (to === undefined) return message.recipients;
    const stations = new Set<number | undefined>(this.directory.resolve(to));
    const recipients = message.recipients.filter((recipient) => stations.has(fixedStation(recipient.to)));
    if (recipients.length === 0)
      throw new Refusal("not_a_recipient", `That message was not sent to ${to.join(" or ")}.`);
    return recipients;
  }
}

function digestOf(params: NewMessage): string {
  const { to, body, subject, headers, replyTo, precedence, ordered, ttlMs, holdOnExpiry, retain } = params;
  const lower = to.map((name) => name.toLowerCase());
  const names = lower.length > 1 ? [...new Set(lower)].sort() : lower;
  const call: unknown[] = [names, body.format, subject, precedence, ordered, ttlMs, holdOnExpiry, retain];
  // These two are left out when absent, so that the digests in a store of format 2 still match.
  if (headers || replyTo !== undefined)
    call.push(
      Object.entries(headers ?? {}).sort(([a], [b]) => (a < b ? -1 : 1)),
      replyTo,
    );
  return hash("sha256", Buffer.concat([Buffer.from(JSON.stringify(call)), body.bytes]), "base64").slice(0, 22);
}

/** A revision is a digest, so that two copies of one store with different corrections do not confuse their passes. */
function revisionOf({ format, bytes }: Body): number {
  return createHash("sha256").update(`${format} `).update(bytes).digest().readUIntBE(0, 6) || 1;
}
