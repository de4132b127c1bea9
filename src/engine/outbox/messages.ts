import { Refusal } from "../../../protocol/api/errors.js";
import type { Body } from "../../../protocol/api/types.js";
import { RESERVED } from "../../../protocol/event-records.js";
import { PART_BYTES, partCount } from "../../../protocol/records.js";
import type { Context } from "../base/index.js";
import { bodyFootprint, BundledTable, footprint, keyOf, numberOf, type Table } from "../storage/index.js";
import { formatId, parseId } from "../streams/index.js";
import { isLive, lifetimeEnd, pins, type RecipientState, type SentMessage, type Version } from "./message.js";
import type { OutStreams } from "./out-streams.js";
import { BUNDLINGS } from "./tables.js";

const SHORT_BODY_BYTES = 512;

export const bodyKey = (number: number, revision: number, part: number): string =>
  keyOf(number) + keyOf(revision) + keyOf(part, 3);
export const topicKey = (topic: string): string => `${encodeURIComponent(topic)}/`;
export const sendKey = (topic: string, key: string): string => topicKey(topic) + encodeURIComponent(key);

/** The sender's messages and bodies, with their indexes and the room that they take. */
export class Messages {
  readonly table: BundledTable<SentMessage>;
  /** Each message once, under the number of its latest change. */
  readonly changes: BundledTable<number>;
  private readonly bodies: Table<Uint8Array>;
  private readonly sendKeys: Table<number>;
  private readonly expiries: Table<true>;
  /** The messages that could go, under the number of their latest change. */
  private readonly evictable: BundledTable<number>;
  /** None of them is under an earlier change than this. */
  private firstEvictable = 0;
  private readonly backlogs: Table<number>;
  private readonly retained: Table<true>;
  /** No deadline is earlier than this. */
  nextDeadlineMs = 0;

  constructor(
    private readonly context: Context,
    private readonly self: number,
    private readonly streams: OutStreams,
  ) {
    const { tables } = context;
    this.table = new BundledTable(tables, BUNDLINGS.messages);
    this.changes = new BundledTable(tables, BUNDLINGS.changes);
    this.bodies = tables.table("bodies");
    this.sendKeys = tables.table("sendKeys");
    this.expiries = tables.table("expiries");
    this.evictable = new BundledTable(tables, BUNDLINGS.settled);
    this.backlogs = tables.table("backlogs");
    this.retained = tables.table("retained");
  }

  idOf({ run, number }: SentMessage): string {
    return formatId({ station: this.self, run, number });
  }

  numbered(number: number): SentMessage {
    return this.table.need(number);
  }

  find(id: string): SentMessage | undefined {
    const parsed = parseId(id);
    const message = parsed?.station === this.self ? this.table.get(parsed.number) : undefined;
    return message?.run === parsed?.run ? message : undefined;
  }

  named(id: string): SentMessage {
    const message = this.find(id);
    if (message && message.topic !== RESERVED) return message;
    throw new Refusal(
      "unknown_message",
      "This station sent no message with that id, or its status has made way for newer ones.",
    );
  }

  keyed(topic: string, key: string): SentMessage | undefined {
    const number = this.sendKeys.get(sendKey(topic, key));
    return number === undefined ? undefined : this.numbered(number);
  }

  /** A page of the retained messages of one topic or of all, oldest first within a topic. */
  history(topic: string | undefined, after: string | undefined, limit: number): { key: string; number: number }[] {
    const within = topic === undefined ? "" : topicKey(topic);
    const keys = this.retained.keys(within, limit, after === undefined ? "" : `${after.slice(within.length)} `);
    return keys.map((key) => ({ key, number: numberOf(key.slice(-12)) }));
  }

  create(message: SentMessage, body: Body): void {
    if (message.key !== undefined) this.sendKeys.put(sendKey(message.topic, message.key), message.number);
    if (message.retain) this.retained.put(topicKey(message.topic) + keyOf(message.number), true);
    this.addVersion(message, 0, body);
  }

  stopRetaining(message: SentMessage): void {
    message.retain = false;
    this.retained.delete(topicKey(message.topic) + keyOf(message.number));
  }

  addVersion(message: SentMessage, revision: number, { format, bytes }: Body): void {
    message.size = bytes.length;
    const others = message.versions.filter((other) => other.revision !== revision);
    // The same correction, made again. It may lie in the table, whatever its size, if format 1 put it there.
    const version = message.versions.find((other) => other.revision === revision) ?? {
      revision,
      format,
      size: bytes.length,
      bytes: bytes.length <= SHORT_BODY_BYTES ? bytes : undefined,
    };
    message.versions = [...others, version];
    for (let part = 0; !version.bytes && part < partCount(bytes.length); part++) {
      this.bodies.put(
        bodyKey(message.number, revision, part),
        bytes.subarray(part * PART_BYTES, (part + 1) * PART_BYTES),
      );
    }
  }

  bodyPart(message: SentMessage, { revision, bytes }: Version, part: number): Uint8Array {
    return bytes ?? this.bodies.need(bodyKey(message.number, revision, part));
  }

  /** Call after any change. `news` is a change that watchers are told of. */
  save(message: SentMessage, news: boolean): void {
    const { counters } = this.context;
    const { number, rows, filed } = message;
    this.dropUnusedBodies(message);
    let settled = true;
    let evictable = !message.retain;
    for (const row of rows) {
      const isPinned = pins(message, row);
      settled &&= row.slots.length === 0;
      evictable &&= !isPinned;
      this.chargeBacklog(row, isPinned ? row.charged || bodyFootprint(message.size) + 2 * ROW_BYTES : 0);
    }
    const bytes = footprintOf(message);
    const deadlineMs = earliestDeadline(message, this.context.poweredMs);
    const change = news || !filed ? counters.nextChange++ : filed.change;
    if (change !== filed?.change) {
      if (filed) this.changes.delete(filed.change);
      this.changes.put(change, number);
    }
    if (deadlineMs !== filed?.deadlineMs) {
      if (filed?.deadlineMs !== undefined) this.expiries.delete(keyOf(filed.deadlineMs) + keyOf(number));
      if (deadlineMs !== undefined) this.expiries.put(keyOf(deadlineMs) + keyOf(number), true);
      this.nextDeadlineMs = 0;
    }
    if (filed?.evictable) this.evictable.delete(filed.change);
    if (evictable) {
      this.evictable.put(change, number);
      this.firstEvictable = Math.min(this.firstEvictable, change);
    }
    counters.unsettledMessages += Number(!settled) - Number(filed?.settled === false);
    counters.usedBytes += bytes - (filed?.bytes ?? 0);
    counters.evictableBytes += (evictable ? bytes : 0) - (filed?.evictable ? filed.bytes : 0);
    message.filed = { change, bytes, settled, evictable, deadlineMs };
    this.table.put(number, message);
  }

  /** Up to `limit` messages with a deadline that has passed. */
  overdue(limit: number): SentMessage[] {
    const { poweredMs } = this.context;
    if (poweredMs < this.nextDeadlineMs) return [];
    const first = this.expiries.keys("", 1)[0];
    this.nextDeadlineMs = first === undefined ? Infinity : numberOf(first.slice(0, 12));
    if (poweredMs < this.nextDeadlineMs) return [];
    const due = this.expiries.keys("", limit).filter((key) => numberOf(key.slice(0, 12)) <= poweredMs);
    return due.map((key) => this.numbered(numberOf(key.slice(12))));
  }

  /** The bytes that are kept because this station has yet to settle them. */
  backlog(station: number): number {
    return this.backlogs.get(keyOf(station, 3)) ?? 0;
  }

  /** Those that may make way, the longest settled first. */
  *longestSettled(spared: SentMessage | undefined): Generator<SentMessage> {
    let first: number | undefined;
    for (const { number: change, value: number } of this.evictable.after(this.firstEvictable - 1)) {
      this.firstEvictable = first ??= change;
      if (number !== spared?.number) yield this.numbered(number);
    }
  }

  remove(message: SentMessage): void {
    const { counters } = this.context;
    const { change, bytes, settled } = message.filed!;
    for (const version of message.versions) this.dropBody(message, version);
    if (message.key !== undefined) this.sendKeys.delete(sendKey(message.topic, message.key));
    this.changes.delete(change);
    this.evictable.delete(change);
    for (const row of message.rows) for (const slot of row.slots) this.streams.disown(slot);
    counters.unsettledMessages -= Number(!settled);
    this.table.delete(message.number);
    counters.usedBytes -= bytes;
    counters.evictableBytes -= bytes;
  }

  private chargeBacklog(row: RecipientState, bytes: number): void {
    if (bytes === (row.charged ?? 0)) return;
    this.backlogs.put(keyOf(row.station, 3), this.backlog(row.station) + bytes - (row.charged ?? 0));
    row.charged = bytes;
  }

  private dropUnusedBodies(message: SentMessage): void {
    const { versions, rows, retain } = message;
    for (let at = versions.length - 1 - Number(retain); at >= 0; at--) {
      const version = versions[at]!;
      if (rows.some((row) => row.revision === version.revision && isLive(row))) continue;
      this.dropBody(message, version);
      versions.splice(at, 1);
    }
  }

  private dropBody(message: SentMessage, { revision, size, bytes }: Version): void {
    for (let part = 0; !bytes && part < partCount(size); part++)
      this.bodies.delete(bodyKey(message.number, revision, part));
  }
}

/** The end of a retained message's lifetime is a deadline too, so that a power cut does not give it that time back. */
export function earliestDeadline(message: SentMessage, poweredMs = Infinity): number | undefined {
  if (message.ttlMs === undefined) return undefined;
  const deadlines = message.rows.flatMap((row) => (row.status === "pending" ? (row.deadlineMs ?? []) : []));
  const endMs = lifetimeEnd(message) ?? 0;
  if (endMs > poweredMs) deadlines.push(endMs);
  return deadlines.length > 0 ? Math.min(...deadlines) : undefined;
}

/** A row, with its slot while it is unsettled. */
export const ROW_BYTES = 260;

export function footprintOf({ topic, subject, key, rows, versions }: SentMessage): number {
  const names = topic.length + (subject?.length ?? 0) + (key === undefined ? 0 : 2 * key.length + topic.length + 64);
  const recipients = rows.reduce(
    (sum, row) => sum + ROW_BYTES / 2 + (ROW_BYTES / 2) * row.slots.length + (row.text?.length ?? 0),
    0,
  );
  return footprint(300 + names) + recipients + versions.reduce((sum, { size }) => sum + bodyFootprint(size), 0);
}
