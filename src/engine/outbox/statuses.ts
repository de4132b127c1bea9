import { Refusal } from "../../../protocol/api/errors.js";
import type { Params } from "../../../protocol/api/methods.js";
import {
  PRECEDENCES,
  type Page,
  type Progress,
  type RecipientStatus,
  type Status,
} from "../../../protocol/api/types.js";
import { PART_BYTES, type StoredFinding } from "../../../protocol/records.js";
import { ensureIn } from "../base/index.js";
import type { Custody, StoredParcel } from "../custody/index.js";
import type { Reachability } from "../link/index.js";
import type { Directory } from "../membership/index.js";
import { keyOf, numberOf } from "../storage/index.js";
import { fixedStation, isOnTopic, nameOf, shownTopic } from "../streams/index.js";
import { isSendable, versionFor, type RecipientState, type SentMessage } from "./message.js";
import type { Messages } from "./messages.js";
import { HOLDING, type OutStream } from "./out-stream.js";
import type { OutStreams } from "./out-streams.js";
import type { Carrier, Transit } from "./transit.js";

/** How many messages one call looks at, however few of them match. */
const MAX_SCANNED = 2000;
const MAX_NUMBER = 2 ** 48 - 1;
const NO_ROOM =
  "the recipient's inbox is full. Consume what waits there, or raise its store.maxBytes. wilco doctor there says which";
const UNANSWERED: Record<StoredFinding, string> = {
  have: "the application has it, and has given no verdict yet",
  waiting: "an application is running there, and other messages need its verdict first",
  unattended: "no application is running there to give a verdict",
};
const MAX_DATE_MS = 8.64e15;

type Pending = Pick<RecipientStatus, "stage" | "reason" | "heldBy" | "via" | "progress">;

/** What has yet to reach one station: the share of a parcel, and the bytes of it and of all parcels ahead of it. */
interface Unsent {
  share: number;
  queuedBytes: number;
}

/** What keeps parcels from a station, and how fast they go. */
interface Way {
  obstacle: string | undefined;
  bytesPerMs: number;
  roundTripMs: number;
}

/** What was worked out for other statuses. It is valid only while nothing is sent or heard. */
export class StatusCache {
  /** By station. */
  readonly unsent = new Map<number, Map<StoredParcel, Unsent>>();
  /** By station and precedence. */
  readonly ways = new Map<number, Way>();
}

const isCorrectable = (recipient: RecipientState): boolean => recipient.status === "fail" && isSendable(recipient);

let latest = { second: NaN, date: "" };

/** Formats a date to the second. The result is cached, since formatting is slow and many statuses share a second. */
function dateOf(wallMs: number): string {
  const second = Math.floor(Math.min(Math.max(wallMs, 0), MAX_DATE_MS) / 1000);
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
    private readonly reach: Reachability,
  ) {}

  of(message: SentMessage, cache = new StatusCache()): Status {
    const { topic } = message;
    return {
      id: this.messages.idOf(message),
      topic: shownTopic(topic),
      source: topic.kind === "event" ? topic.source : undefined,
      application: message.application,
      subject: message.subject,
      headers: message.headers,
      replyTo: message.replyTo,
      precedence: PRECEDENCES[message.precedence]!,
      sentAt: dateOf(message.sentAt),
      bytes: message.size,
      format: message.recipients.some(isCorrectable) ? message.versions.at(-1)?.format : undefined,
      retained: message.retain,
      recipients: message.recipients.map((recipient) => this.recipient(message, recipient, cache)),
    };
  }

  page(query: Params["outbox"], caller: string | undefined): Page<Status> {
    const { status, topic, topicContains, to, after, limit, newestFirst } = query;
    if (after !== undefined && !/^[0-9a-f]{12}$/.test(after))
      throw new Refusal("invalid_params", "`after` must be the `next` of an earlier page.");
    const stations = to === undefined ? undefined : new Set<number | undefined>(this.directory.resolve(to));
    const matches = (recipient: RecipientState): boolean =>
      (stations?.has(fixedStation(recipient.to)) ?? true) && (status ?? recipient.status) === recipient.status;
    let last = after === undefined ? (newestFirst ? MAX_NUMBER : -1) : numberOf(after);
    let left = MAX_SCANNED;
    const messages: Status[] = [];
    const cache = new StatusCache();
    for (const message of this.messages.visibleTo(caller, last, newestFirst === true)) {
      if (left === 0 || messages.length === limit) return { messages, next: keyOf(last) };
      left--;
      last = message.number;
      if (isOnTopic(message.topic, topic, topicContains) && message.recipients.some(matches))
        messages.push(this.of(message, cache));
    }
    return { messages };
  }

  private recipient(message: SentMessage, recipient: RecipientState, cache: StatusCache): RecipientStatus {
    const { to, status, cause, text, attempts } = recipient;
    const name = nameOf(to, this.directory);
    const lastAttemptAt = recipient.lastAttemptAt === undefined ? null : dateOf(recipient.lastAttemptAt);
    if (status === "pass") return { name, status, note: text, attempts, lastAttemptAt };
    if (status === "fail") return { name, status, cause, reason: text, attempts, lastAttemptAt };
    const { stage, heldBy, via, reason, progress } = this.pending(message, recipient, cache);
    return { name, status, stage, heldBy, via, reason, progress, attempts, lastAttemptAt };
  }

  private pending(message: SentMessage, recipient: RecipientState, cache: StatusCache): Pending {
    const place = recipient.places.at(-1)!;
    const stream = this.streams.of(place);
    const state = stream.ranges.at(place.seq);
    const heldBy = this.holder(stream, place.seq);
    if (heldBy) return { stage: "held", heldBy, reason: "an earlier message failed" };
    if (state === "stored") return { stage: "delivered", reason: this.whyUnanswered(stream, place.seq, cache) };
    const { station } = stream.record;
    if (station === undefined || !this.directory.has(station))
      return { stage: "queued", reason: "no station is known to have that listener" };
    const way = this.wayTo(station, stream.record.precedence, cache);
    const { obstacle } = way;
    const { via } = stream.record;
    if (state === "sent" && via !== undefined && this.transit.carriers(stream, place.seq).length === 0) {
      if (via === "courier") return { stage: "relayed", via, reason: "it went by courier" };
      const relay = this.directory.name(via);
      return { stage: "relayed", via: relay, reason: obstacle ?? `on its way through ${relay}` };
    }
    if (obstacle) return { stage: "queued", reason: obstacle };
    if (state === "blocked") return { stage: "queued", reason: "waiting to hear whether the expired attempt passed" };
    if (stream.isFull && (state === "due" || stream.refusedSeq === place.seq))
      return { stage: "queued", reason: NO_ROOM };
    const part = stream.record.parts[place.seq];
    if (state === "due" && part === undefined) return { stage: "queued", reason: "waiting for its turn on the link" };
    const { size } = versionFor(message, recipient);
    const unsealedBytes = part === undefined ? 0 : size - part * PART_BYTES;
    const carriers = this.transit.carriers(stream, place.seq);
    const reason = unsealedBytes + carriers.length > 0 ? "on its way" : "waiting for its receipt";
    return { stage: "sending", reason, progress: this.progress(station, way, size, unsealedBytes, carriers, cache) };
  }

  private wayTo(station: number, precedence: number, { ways }: StatusCache): Way {
    const { reach } = this;
    return ensureIn(ways, station * PRECEDENCES.length + precedence, () => ({
      obstacle: reach.obstacle(station, precedence),
      bytesPerMs: reach.pace(station).bytesPerMs,
      roundTripMs: reach.roundTripMs(station),
    }));
  }

  /** What the recipient last said of its application. That may be out of date if it cannot be reached. */
  private whyUnanswered(stream: OutStream, seq: number, cache: StatusCache): string {
    const { attention, ordered, station, precedence } = stream.record;
    if (attention === undefined || station === undefined) return "waiting for the application's verdict";
    const isNext = !ordered || (seq === stream.floor && this.streams.firstInLane(stream) === stream);
    const said = UNANSWERED[attention === "have" && !isNext ? "waiting" : attention];
    const obstacle = this.directory.has(station) ? this.wayTo(station, precedence, cache).obstacle : undefined;
    return obstacle ? `${said}, at its last report; ${obstacle}` : said;
  }

  /** Returns the id of the failed message that holds this place, if one does. */
  private holder(stream: OutStream, seq: number): string | undefined {
    if (!stream.record.ordered) return undefined;
    for (const earlier of this.streams.chain(stream)) {
      const first = earlier.ranges.find(HOLDING)?.first;
      if (first !== undefined && (earlier !== stream || first < seq))
        return this.messages.idOf(this.messages.at(earlier, first));
    }
    return undefined;
  }

  private progress(
    station: number,
    way: Way,
    totalBytes: number,
    unsealedBytes: number,
    carriers: Carrier[],
    cache: StatusCache,
  ): Progress {
    let unsentBytes = unsealedBytes;
    // Parts that are not sealed yet are assumed to compress as the latest did.
    let airBytesEach = 1;
    let queuedBytes = 0;
    const measured = ensureIn(cache.unsent, station, () => new Map<StoredParcel, Unsent>());
    for (const { parcel, item } of carriers) {
      if (!measured.has(parcel)) this.measureQueue(station, parcel.record.precedence, measured);
      const unsent = measured.get(parcel)!;
      const partBytes = Math.min(totalBytes - item.part * PART_BYTES, PART_BYTES);
      unsentBytes += partBytes * parcel.fraction * unsent.share;
      queuedBytes = unsent.queuedBytes;
      if (partBytes === PART_BYTES) airBytesEach = parcel.size / parcel.fraction / PART_BYTES;
    }
    const airBytes = queuedBytes + unsealedBytes * airBytesEach;
    const remainingMs = Math.round(airBytes / way.bytesPerMs + way.roundTripMs);
    return { sentBytes: Math.max(Math.floor(totalBytes - unsentBytes), 0), totalBytes, remainingMs };
  }

  /** Works out what is unsent of each parcel in a station's queue. */
  private measureQueue(station: number, precedence: number, measured: Map<StoredParcel, Unsent>): void {
    let queuedBytes = 0;
    for (const parcel of this.custody.parcels.own.of(station, precedence)) {
      const share = 1 - this.reach.share(parcel, station);
      queuedBytes += parcel.size * share;
      measured.set(parcel, { share, queuedBytes });
    }
  }
}
