import { Refusal } from "../../../protocol/api/errors.js";
import type { Body, Cause } from "../../../protocol/api/types.js";
import { PART_BYTES } from "../../../protocol/records.js";
import type { Topic } from "../../../protocol/topic.js";
import { JOB_CHUNK } from "../base/index.js";
import { bodyFootprint, nameKey, numberOf, type NumberedTable, type Storage, type Table } from "../storage/index.js";
import { addressKey, formatId, parseId, type Address } from "../streams/index.js";
import {
  countMessage,
  fail,
  indexedAs,
  isKeptFor,
  isSendable,
  isVisibleTo,
  numberIn,
  RECIPIENT_BYTES,
  senderOf,
  type RecipientState,
  type SentMessage,
  type Version,
} from "./message.js";
import type { OutStream } from "./out-stream.js";
import type { OutStreams } from "./out-streams.js";
import type { Recorder } from "./recorder.js";
import { bodyKey, bodyKeys, expiryKey, OUTBOX_TABLES, retainedKey, sendKey } from "./tables.js";

const SHORT_BODY_BYTES = 512;

/** The sender's messages and bodies, with their indexes and the room that they take. */
export class Messages {
  readonly table: NumberedTable<SentMessage>;
  /** Each message's number, under the number of its latest change. */
  readonly changes: NumberedTable<number>;
  private readonly bodies: Table<Uint8Array>;
  private readonly sendKeys: Table<number>;
  private readonly expiries: Table<true>;
  /** The same, for the messages that could be evicted. */
  private readonly evictable: NumberedTable<number>;
  /** No key in `evictable` is lower than this. */
  private firstEvictable = 0;
  private readonly backlogs: Table<number>;
  private readonly retained: Table<true>;
  /** No deadline is earlier than this. */
  nextDeadlineMs = 0;

  constructor(
    private readonly storage: Storage,
    private readonly self: number,
    private readonly streams: OutStreams,
    readonly recorder: Recorder,
  ) {
    this.table = storage.openNumbered(OUTBOX_TABLES.messages);
    this.changes = storage.openNumbered(OUTBOX_TABLES.changes);
    this.bodies = storage.open(OUTBOX_TABLES.bodies);
    this.sendKeys = storage.open(OUTBOX_TABLES.sendKeys);
    this.expiries = storage.open(OUTBOX_TABLES.expiries);
    this.evictable = storage.openNumbered(OUTBOX_TABLES.evictable);
    this.backlogs = storage.open(OUTBOX_TABLES.backlogs);
    this.retained = storage.open(OUTBOX_TABLES.retained);
  }

  idOf({ run, number }: SentMessage): string {
    return formatId({ station: this.self, run, number });
  }

  numbered(number: number): SentMessage {
    return this.table.need(number);
  }

  /** The message at an unsettled place that is not a tombstone. */
  at(stream: OutStream, seq: number): SentMessage {
    return this.numbered(numberIn(this.streams.owners.need(seq, stream.key)));
  }

  /** Like `at`, but undefined for a place that has outlasted its message. */
  ownerOf(stream: OutStream, seq: number): SentMessage | undefined {
    const owner = this.streams.owners.get(seq, stream.key);
    return owner === undefined ? undefined : this.numbered(numberIn(owner));
  }

  find(id: string): SentMessage | undefined {
    const parsed = parseId(id);
    const message = parsed?.station === this.self ? this.table.get(parsed.number) : undefined;
    return message?.run === parsed?.run ? message : undefined;
  }

  /** Returns the message that an application asks for, or refuses. */
  named(id: string, caller: string | undefined): SentMessage {
    const message = this.find(id);
    if (message && message.topic.kind !== "gateway" && isVisibleTo(message, caller)) return message;
    throw new Refusal(
      "unknown_message",
      "This station sent no message with that id, or its status has made way for newer ones.",
    );
  }

  /** The key of an inherited message stays in force on wilco.sock too, so that a retry repeats it on neither socket. */
  keyed(topic: Topic, key: string, application: string | undefined): SentMessage | undefined {
    const number = this.sendKeys.get(sendKey(topic, key, application));
    if (number !== undefined) return this.numbered(number);
    const earlier = application === undefined ? undefined : this.keyed(topic, key, undefined);
    return earlier?.application === application ? earlier : undefined;
  }

  /** Yields the numbers of the retained messages of one topic or of all, oldest first within a topic. */
  *retainedOn(topic: string | undefined): Generator<number> {
    const within = topic === undefined ? "" : nameKey(topic);
    for (const key of this.retained.walk(within, JOB_CHUNK)) yield numberOf(key.slice(-12));
  }

  create(message: SentMessage, body: Body): void {
    if (message.key !== undefined)
      this.sendKeys.put(sendKey(message.topic, message.key, senderOf(message)), message.number);
    if (message.retain) this.retained.put(retainedKey(message), true);
    this.addVersion(message, 0, body);
  }

  stopRetaining(message: SentMessage): void {
    message.retain = false;
    this.retained.delete(retainedKey(message));
  }

  addVersion(message: SentMessage, revision: number, { format, bytes }: Body): void {
    message.size = bytes.length;
    const others = message.versions.filter((other) => other.revision !== revision);
    // A repeated correction keeps its version, because format 1 put even short bodies in the table.
    const version = message.versions.find((other) => other.revision === revision) ?? {
      revision,
      format,
      size: bytes.length,
      bytes: bytes.length <= SHORT_BODY_BYTES ? bytes : undefined,
    };
    message.versions = [...others, version];
    for (const [part, key] of bodyKeys(message, version).entries())
      this.bodies.put(key, bytes.subarray(part * PART_BYTES, (part + 1) * PART_BYTES));
  }

  bodyPart(message: SentMessage, { revision, bytes }: Version, part: number): Uint8Array {
    return bytes ?? this.bodies.need(bodyKey(message.number, revision, part));
  }

  /** Fails a message for one recipient, and records that unless it had failed in that very way. */
  fail(message: SentMessage, recipient: RecipientState, cause: Cause, text?: string): void {
    if (recipient.status === "fail" && recipient.cause === cause && recipient.text === text) return;
    fail(recipient, cause, text);
    this.recorder.verdict(message, recipient);
  }

  /** Writes a message and its indexes. `tellsWatchers`: the change is one that watchers are told of. */
  save(message: SentMessage, tellsWatchers: boolean): void {
    const { counters, timers } = this.storage;
    const { number, indexed: old } = message;
    this.dropUnusedBodies(message);
    for (const recipient of message.recipients) this.chargeBacklog(message, recipient);
    message.indexed = indexedAs(message, tellsWatchers || !old ? counters.nextChange++ : old.change, timers.poweredMs);
    const { change, deadlineMs, evictable } = message.indexed;
    if (change !== old?.change) {
      if (old) this.changes.delete(old.change);
      this.changes.put(change, number);
    }
    if (deadlineMs !== old?.deadlineMs) {
      if (old?.deadlineMs !== undefined) this.expiries.delete(expiryKey(old.deadlineMs, number));
      if (deadlineMs !== undefined) this.expiries.put(expiryKey(deadlineMs, number), true);
      this.nextDeadlineMs = 0;
    }
    if (old?.evictable) this.evictable.delete(old.change);
    if (evictable) {
      this.evictable.put(change, number);
      this.firstEvictable = Math.min(this.firstEvictable, change);
    }
    if (old) countMessage(counters, old, -1);
    countMessage(counters, message.indexed, 1);
    this.table.put(number, message);
  }

  /** Returns up to `limit` messages with a deadline that has passed. */
  takeOverdue(limit: number): SentMessage[] {
    const { poweredMs } = this.storage.timers;
    if (poweredMs < this.nextDeadlineMs) return [];
    const first = this.expiries.keys("", 1)[0];
    this.nextDeadlineMs = first === undefined ? Infinity : numberOf(first.slice(0, 12));
    if (poweredMs < this.nextDeadlineMs) return [];
    const keys = this.expiries.keys("", limit).filter((key) => numberOf(key.slice(0, 12)) <= poweredMs);
    return keys.map((key) => this.numbered(numberOf(key.slice(12))));
  }

  /** The bytes that are kept because that recipient has yet to settle them. */
  backlog(address: Address): number {
    return this.backlogs.get(addressKey(address)) ?? 0;
  }

  /** Yields the messages that could be evicted, the longest settled first. */
  *longestSettled(spared: SentMessage | undefined): Generator<SentMessage> {
    let first: number | undefined;
    for (const { number: change, value: number } of this.evictable.after(this.firstEvictable - 1)) {
      first ??= change;
      this.firstEvictable = first;
      if (number !== spared?.number) yield this.numbered(number);
    }
  }

  remove(message: SentMessage): void {
    const indexed = message.indexed!;
    for (const version of message.versions) this.dropBody(message, version);
    if (message.key !== undefined) this.sendKeys.delete(sendKey(message.topic, message.key, senderOf(message)));
    this.changes.delete(indexed.change);
    this.evictable.delete(indexed.change);
    for (const recipient of message.recipients) for (const place of recipient.places) this.streams.disown(place);
    this.table.delete(message.number);
    countMessage(this.storage.counters, indexed, -1);
  }

  private chargeBacklog(message: SentMessage, recipient: RecipientState): void {
    const bytes = isKeptFor(message, recipient)
      ? recipient.charged || bodyFootprint(message.size) + 2 * RECIPIENT_BYTES
      : 0;
    if (bytes === (recipient.charged ?? 0)) return;
    this.backlogs.put(addressKey(recipient.to), this.backlog(recipient.to) + bytes - (recipient.charged ?? 0));
    recipient.charged = bytes;
  }

  private dropUnusedBodies(message: SentMessage): void {
    const { versions, recipients, retain } = message;
    for (let at = versions.length - 1 - Number(retain); at >= 0; at--) {
      const version = versions[at]!;
      if (recipients.some((recipient) => recipient.revision === version.revision && isSendable(recipient))) continue;
      this.dropBody(message, version);
      versions.splice(at, 1);
    }
  }

  private dropBody(message: SentMessage, version: Version): void {
    for (const key of bodyKeys(message, version)) this.bodies.delete(key);
  }
}
