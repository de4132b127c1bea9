import type { Params } from "../../../protocol/api/calls.js";
import { Refusal } from "../../../protocol/api/errors.js";
import {
  PRECEDENCES,
  type Page,
  type Progress,
  type RecipientStatus,
  type Status,
} from "../../../protocol/api/types.js";
import { readEventTopic } from "../../../protocol/event-records.js";
import { PART_BYTES } from "../../../protocol/records.js";
import type { Custody } from "../custody/custody.js";
import type { Directory } from "../net/directory.js";
import { keyOf, numberOf } from "../tables.js";
import type { Message, Row } from "./message.js";
import type { Messages } from "./messages.js";
import { isOnTopic } from "./topics.js";
import { HOLDING, type OutStream, type OutStreams } from "./out-streams.js";
import type { Carrier, Paths, Transit } from "./transit.js";

/** How many messages one call looks at, however few of them match. */
const SCAN = 2000;
const HIGHEST_NUMBER = 2 ** 48 - 1;
const LATEST_DATE_MS = 8.64e15;

type Pending = Pick<RecipientStatus, "stage" | "reason" | "heldBy" | "via" | "progress">;

let latest = { second: NaN, date: "" };

/** To the second. Statuses come in runs with the same one, and formatting it is slow. */
function dateOf(wallMs: number): string {
  const second = Math.floor(Math.min(Math.max(wallMs, 0), LATEST_DATE_MS) / 1000);
  if (second !== latest.second) latest = { second, date: new Date(second * 1000).toISOString().replace(".000", "") };
  return latest.date;
}

/** Statuses as applications see them. A stage and its reason are worked out when asked for. */
export class Statuses {
  constructor(
    private readonly directory: Directory,
    private readonly messages: Messages,
    private readonly streams: OutStreams,
    private readonly custody: Custody,
    private readonly transit: Transit,
    private readonly paths: Paths,
  ) {}

  of(message: Message): Status {
    const event = readEventTopic(message.topic);
    return {
      id: this.messages.idOf(message),
      topic: event?.listener ?? message.topic,
      source: event?.source,
      subject: message.subject,
      precedence: PRECEDENCES[message.precedence]!,
      sentAt: dateOf(message.sentAt),
      bytes: message.size,
      retained: message.retain,
      recipients: message.rows.map((row) => this.recipient(message, row)),
    };
  }

  page({ status, topic, to, after, limit, newestFirst }: Params["outbox"]): Page<Status> {
    if (after !== undefined && !/^[0-9a-f]{12}$/.test(after))
      throw new Refusal("invalid_params", "`after` must be the `next` of an earlier page.");
    const stations = to === undefined ? undefined : new Set(this.directory.resolve([to]));
    const matches = (row: Row): boolean =>
      (stations?.has(row.station) ?? true) && (status ?? row.status) === row.status;
    const { table } = this.messages;
    let last = after === undefined ? (newestFirst ? HIGHEST_NUMBER : -1) : numberOf(after);
    let left = SCAN;
    const messages: Status[] = [];
    for (const { value: message } of newestFirst ? table.before(last) : table.after(last)) {
      if (left-- === 0 || messages.length === limit) return { messages, next: keyOf(last) };
      last = message.number;
      if (isOnTopic(message.topic, topic) && message.rows.some(matches)) messages.push(this.of(message));
    }
    return { messages };
  }

  private recipient(message: Message, row: Row): RecipientStatus {
    const { status, attempts } = row;
    const detail =
      status === "pending"
        ? this.pending(message, row)
        : status === "pass"
          ? { note: row.text }
          : { cause: row.cause, reason: row.text };
    const lastAttemptAt = row.lastAttemptAt === undefined ? null : dateOf(row.lastAttemptAt);
    return {
      name: row.station === 0 ? readEventTopic(message.topic)!.listener : this.directory.name(row.station),
      status,
      ...detail,
      attempts,
      lastAttemptAt,
    };
  }

  private pending(message: Message, row: Row): Pending {
    const slot = row.slots.at(-1)!;
    const stream = this.streams.of(slot);
    const state = stream.ranges.at(slot.seq);
    const heldBy = this.holder(stream, slot.seq);
    if (heldBy) return { stage: "held", heldBy, reason: "an earlier message failed" };
    if (state === "stored") return { stage: "delivered", reason: "waiting for the application's verdict" };
    const { station } = stream.record;
    if (!this.directory.has(station)) return { stage: "queued", reason: "no station is known to have that listener" };
    const obstacle = this.paths.obstacle(station);
    const { via } = stream.record;
    if (state === "sent" && via !== undefined && this.transit.bodyCarriers(stream, slot.seq).length === 0) {
      if (via === "courier") return { stage: "relayed", via, reason: "it went by courier" };
      return {
        stage: "relayed",
        via: this.directory.name(via),
        reason: obstacle ?? `on its way through ${this.directory.name(via)}`,
      };
    }
    if (obstacle) return { stage: "queued", reason: obstacle };
    if (state === "blocked") return { stage: "queued", reason: "waiting to hear whether the expired attempt passed" };
    if (state === "due" && stream.full) return { stage: "queued", reason: "the recipient's inbox is full" };
    const part = stream.record.parts[slot.seq];
    if (state === "due" && part === undefined) return { stage: "queued", reason: "waiting for its turn on the link" };
    const { size } = message.versions.find(({ revision }) => revision === row.revision)!;
    const undrawnBytes = part === undefined ? 0 : size - part * PART_BYTES;
    const carriers = this.transit.bodyCarriers(stream, slot.seq);
    const progress = this.progress(stream, size, undrawnBytes, carriers);
    return {
      stage: "sending",
      reason: undrawnBytes + carriers.length > 0 ? "on its way" : "waiting for its receipt",
      progress,
    };
  }

  private holder(stream: OutStream, seq: number): string | undefined {
    if (!stream.record.ordered) return undefined;
    for (const earlier of this.streams.chain(stream)) {
      const first = earlier.ranges.find(HOLDING)?.first;
      if (first !== undefined && (earlier !== stream || first < seq)) {
        return this.messages.idOf(this.messages.numbered(this.streams.messageAt(earlier, first)));
      }
    }
    return undefined;
  }

  private progress({ record }: OutStream, totalBytes: number, undrawnBytes: number, carriers: Carrier[]): Progress {
    const { station, precedence } = record;
    let lackingBytes = undrawnBytes;
    // Parts yet to be drawn are taken to compress as the latest did.
    let airBytesEach = 1;
    for (const { parcel, claim } of carriers) {
      const partBytes = Math.min(totalBytes - claim.part * PART_BYTES, PART_BYTES);
      lackingBytes += partBytes * (1 - this.paths.share(parcel, station));
      if (partBytes === PART_BYTES) airBytesEach = parcel.size / PART_BYTES;
    }
    const queue = carriers.length > 0 ? [...this.custody.own.of(station, precedence)] : [];
    const ahead = queue.slice(0, queue.indexOf(carriers.at(-1)?.parcel ?? queue[0]!) + 1);
    const airBytes = ahead.reduce(
      (sum, parcel) => sum + parcel.size * (1 - this.paths.share(parcel, station)),
      undrawnBytes * airBytesEach,
    );
    const remainingMs = Math.round(airBytes / this.paths.bytesPerMs(station) + this.paths.roundTripMs(station));
    return { sentBytes: Math.max(Math.floor(totalBytes - lackingBytes), 0), totalBytes, remainingMs };
  }
}
