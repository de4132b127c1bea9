import { Refusal } from "../../../protocol/api/errors.js";
import type { Body, Cause } from "../../../protocol/api/types.js";
import { PART_BYTES } from "../../../protocol/records.js";
import { roleOf, type Topic } from "../../../protocol/topic.js";
import { JOB_CHUNK } from "../base/index.js";
import { bodyFootprint, nameKey, numberOf, type NumberedTable, type Storage, type Table } from "../storage/index.js";
import { formatId, parseId, type Address } from "../streams/index.js";
import { Indexes } from "./indexes.js";
import {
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
import type { Shares } from "./shares.js";
import { backlogKey, bodyKey, bodyKeys, expiryKey, OUTBOX_TABLES, retainedKey, sendKey } from "./tables.js";

const SHORT_BODY_BYTES = 512;

/** The sender's messages and bodies, with their indexes and the room that they take. */
export class Messages {
  private readonly table: NumberedTable<SentMessage>;
  readonly indexes: Indexes;
  private readonly bodies: Table<Uint8Array>;
  private readonly sendKeys: Table<number>;
  private readonly expiries: Table<true>;
  private readonly backlogs: Table<number>;
  private readonly retained: Table<true>;
  private readonly changedRequests = new Set<string>();
  /** No deadline is earlier than this. */
  nextDeadlineMs = 0;

  constructor(
    private readonly storage: Storage,
    private readonly self: number,
    private readonly streams: OutStreams,
    readonly recorder: Recorder,
    shares: Shares,
  ) {
    this.table = storage.openNumbered(OUTBOX_TABLES.messages);
    this.indexes = new Indexes(storage, shares);
    this.bodies = storage.open(OUTBOX_TABLES.bodies);
    this.sendKeys = storage.open(OUTBOX_TABLES.sendKeys);
    this.expiries = storage.open(OUTBOX_TABLES.expiries);
    this.backlogs = storage.open(OUTBOX_TABLES.backlogs);
    this.retained = storage.open(OUTBOX_TABLES.retained);
  }

  idOf({ run, number }: SentMessage): string {
    return formatId({ station: this.self, run, number });
  }

  numbered(number: number): SentMessage {
    return this.table.need(number);
  }

  /** The room that a message takes, or 0 once it is settled. */
  unsettledBytes(number: number): number {
    const indexed = this.table.get(number)?.indexed;
    return indexed && !indexed.settled ? indexed.bytes : 0;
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

  /** Yields the messages that a caller may see, from after that number. Do not change them. */
  *visibleTo(caller: string | undefined, after: number, newestFirst: boolean): Generator<SentMessage> {
    if (caller === undefined) for (const { value } of this.table[newestFirst ? "before" : "after"](after)) yield value;
    else for (const number of this.indexes.numbersOf(caller, after, newestFirst)) yield this.numbered(number);
  }

  numbersAfter(after: number, limit: number): number[] {
    const numbers: number[] = [];
    for (const { number } of this.table.after(after)) if (numbers.push(number) === limit) break;
    return numbers;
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
    // `concat` leaves no spare room in the list, of which there is one for each cached message.
    message.versions = others.concat(version);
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
    const { deadlineMs } = message.indexed;
    if (deadlineMs !== old?.deadlineMs) {
      if (old?.deadlineMs !== undefined) this.expiries.delete(expiryKey(old.deadlineMs, number));
      if (deadlineMs !== undefined) this.expiries.put(expiryKey(deadlineMs, number), true);
      this.nextDeadlineMs = 0;
    }
    this.indexes.update(message, old, message.indexed);
    this.table.put(number, message);
    if (tellsWatchers && roleOf(message.topic) === "request") this.changedRequests.add(this.idOf(message));
  }

  /** Returns the ids of the requests whose statuses have changed since the last call. */
  takeChangedRequests(): string[] {
    const ids = [...this.changedRequests];
    this.changedRequests.clear();
    return ids;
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

  /** The bytes of an application's messages that are kept because that recipient has yet to settle them. */
  backlog(address: Address, application: string | undefined): number {
    return this.backlogs.get(backlogKey(address, application)) ?? 0;
  }

  /** Makes a message that was sent through wilco.sock an application's. */
  passOn(message: SentMessage, application: string): void {
    const { indexed, recipients } = message;
    this.indexes.update(message, indexed, undefined);
    for (const { to, charged = 0 } of recipients) {
      this.addBacklog(to, message.application, -charged);
      this.addBacklog(to, application, charged);
    }
    Object.assign(message, { application, isInherited: true });
    this.indexes.update(message, undefined, indexed);
    this.table.put(message.number, message);
  }

  remove(message: SentMessage): void {
    for (const version of message.versions) this.dropBody(message, version);
    if (message.key !== undefined) this.sendKeys.delete(sendKey(message.topic, message.key, senderOf(message)));
    for (const recipient of message.recipients) for (const place of recipient.places) this.streams.disown(place);
    this.table.delete(message.number);
    this.indexes.update(message, message.indexed, undefined);
  }

  private chargeBacklog(message: SentMessage, recipient: RecipientState): void {
    const bytes = isKeptFor(message, recipient)
      ? recipient.charged || bodyFootprint(message.size) + 2 * RECIPIENT_BYTES
      : 0;
    if (bytes === (recipient.charged ?? 0)) return;
    this.addBacklog(recipient.to, message.application, bytes - (recipient.charged ?? 0));
    recipient.charged = bytes;
  }

  private addBacklog(address: Address, application: string | undefined, bytes: number): void {
    if (bytes === 0) return;
    const [key, total] = [backlogKey(address, application), this.backlog(address, application) + bytes];
    if (total === 0 && application !== undefined) this.backlogs.delete(key);
    else this.backlogs.put(key, total);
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
