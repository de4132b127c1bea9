import assert from "node:assert";
import { entryBytes } from "../../../protocol/batch.js";
import { recordBytes } from "../../../protocol/content.js";
import { PART_BYTES, partCount, type Action, type Batch, type Entry, type Notice } from "../../../protocol/records.js";
import { EVERYONE } from "../../../protocol/roster.js";
import type { Context } from "../base/index.js";
import type { ParcelDraft } from "../custody/index.js";
import { fixedStation, parseId } from "../streams/index.js";
import type { ApplicationTurns } from "./application-turns.js";
import { recipientFor, versionFor, type RecipientState, type SentMessage } from "./message.js";
import type { Messages } from "./messages.js";
import { TOMBSTONES, type OutStream } from "./out-stream.js";
import type { OutStreams } from "./out-streams.js";

/** These limits keep a parcel within its size, however much its entries and places need. */
const MAX_RECIPIENTS = 256;
const MAX_ENTRIES = 384;
/** The recipient handles all of a tombstone's places in one step. */
const MAX_TOMBSTONE_PLACES = 1024;
/** A longer backlog to `all` is a transfer, which needs acknowledgements. */
const MAX_FOR_ALL = 4;
/** Notices leave room in a parcel for bodies, so that tombstones do not run far ahead of the messages between them. */
const MAX_NOTICES = { count: 128, bytes: 8192 };
/** Recipients can share an entry only if they agree in these. */
const ENTRY_FIELDS = ["attempt", "revision", "deadlineMs", "again", "seen"] as const;

export interface ParcelRoom {
  contentBytes: number;
  /** Whether this other station can be served by the same parcel. */
  shares(station: number): boolean;
}

/** One recipient's place for the message that is being added. */
interface Target {
  station: number;
  recipient: RecipientState;
  stream: OutStream;
  seq: number;
}

/** Fills parcels with what the sender's streams have due. */
export class Composer {
  constructor(
    private readonly context: Pick<Context, "timers" | "run">,
    private readonly messages: Messages,
    private readonly streams: OutStreams,
    private readonly turns: ApplicationTurns,
  ) {}

  /**
   * Adds to a draft for one station. A draft that is still empty may become a parcel for several. `groups` has the
   * streams of each application, in the order of their turns.
   */
  fill(draft: ParcelDraft, room: ParcelRoom, groups = this.turns.inOrder(draft.to[0]!, draft.precedence)): void {
    const [station] = draft.to as [number];
    for (const streams of groups) {
      const before = draft.bytes;
      this.addStreams(draft, station, streams, room);
      if (draft.bytes > before) this.turns.count(station, streams[0]!, draft.bytes - before);
      // If the next application could use what is left, a large message might never find an empty draft.
      if (draft.bytes >= room.contentBytes || streams.some(({ hasBodyDue }) => hasBodyDue)) return;
      // A parcel for several stations can carry no notice.
      if (draft.to.length > 1) return;
    }
  }

  /**
   * Fills an empty draft with a stream's next messages, if they are few and small, are for `all`, are going for the first
   * time, and are due at this many stations.
   */
  fillForAll(draft: ParcelDraft, room: ParcelRoom, minRecipients: number): void {
    const [station] = draft.to as [number];
    const suits = (stream: OutStream): boolean => {
      if (stream.isFull || stream.hasNoticeDue || !stream.hasBodyDue) return false;
      const lead = this.target(stream, stream.nextDue);
      const { message, recipient, seq } = lead;
      const isFew = stream.record.last - seq < MAX_FOR_ALL && versionFor(message, recipient).size <= room.contentBytes;
      if (!isFew || recipient.attempts > 0 || !message.groups?.includes(EVERYONE)) return false;
      return this.companions(message, lead, 0, room).length >= minRecipients;
    };
    const stream = [...this.streams.due.of(station, draft.precedence)].find(suits);
    if (!stream) return;
    for (let fits = true; fits && suits(stream);) fits = this.addMessage(draft, stream, room);
    this.streams.refresh(stream);
  }

  private addStreams(draft: ParcelDraft, station: number, streams: OutStream[], room: ParcelRoom): void {
    for (const stream of streams) if (stream.hasNoticeDue) this.addNotices(draft, stream);
    for (const stream of streams) {
      const before = draft.bytes;
      for (let fits = true; fits && stream.hasBodyDue;) fits = this.addMessage(draft, stream, room);
      // The stream moves to the back of the queue, so that one long backlog does not keep other topics waiting.
      if (draft.bytes > before) this.streams.due.remove(station, draft.precedence, stream);
      this.streams.refresh(stream);
      if (draft.bytes >= room.contentBytes) return;
    }
  }

  private addNotices(draft: ParcelDraft, stream: OutStream): void {
    const { ranges, probe } = stream;
    const [station] = draft.to as [number];
    const add = (action: Action, first: number, count: number, attempt: number): void => {
      const place = this.streams.positionOf(stream, first);
      const kind = action === "probe" ? "probe" : "tombstone";
      const notice: Notice = { kind: "notice", stream: stream.header, place, count, action, attempt };
      draft.records.push(notice);
      draft.cargo.push({ station, stream: stream.key, kind, first, count, part: 0 });
      draft.bytes += recordBytes(notice, this.context.run);
    };
    const hasRoom = (): boolean => draft.cargo.length < MAX_NOTICES.count && draft.bytes < MAX_NOTICES.bytes;
    while (hasRoom() && draft.placeCount < MAX_TOMBSTONE_PLACES) {
      const range = ranges.find(TOMBSTONES);
      if (!range) break;
      const { first, last, state: action } = range;
      const count = action === "hold" ? 1 : Math.min(last - first + 1, MAX_TOMBSTONE_PLACES);
      draft.overtakes = true;
      draft.placeCount += count;
      add(action, first, count, action === "hold" ? this.target(stream, first).recipient.attempt : 0);
      this.streams.set(stream, first, first + count - 1, `${action}Sent`);
    }
    if (probe && hasRoom()) {
      const first = Math.max(probe.first, stream.floor);
      if (first < probe.first + probe.count) add("probe", first, probe.first + probe.count - first, 0);
      stream.probe = undefined;
    }
    if (stream.asksForRoom && ranges.has("due")) {
      const { message, recipient, seq } = this.target(stream, stream.nextDue);
      add("probe", seq, 1, versionFor(message, recipient).size + 1);
    }
    stream.asksForRoom = false;
    this.streams.refresh(stream);
  }

  private target(stream: OutStream, seq: number): Target & { message: SentMessage } {
    const message = this.messages.at(stream, seq);
    const { station } = stream.record;
    assert(station !== undefined, "only a stream with a station is due");
    return { message, station, recipient: recipientFor(message, station), stream, seq };
  }

  /** Adds the stream's first due message, or its next part. Returns false if that does not belong in this parcel. */
  private addMessage(draft: ParcelDraft, stream: OutStream, room: ParcelRoom): boolean {
    const lead = this.target(stream, stream.nextDue);
    const { message, recipient } = lead;
    const part = stream.record.parts[lead.seq] ?? 0;
    const version = versionFor(message, recipient);
    const isEmpty = draft.records.length === 0;
    const fits = (bytes: number): boolean => isEmpty || draft.bytes + bytes <= room.contentBytes;
    // The body alone is tried first, because reading it may be costly.
    if (!fits(Math.min(version.size - part * PART_BYTES, PART_BYTES)) || draft.placeCount >= MAX_ENTRIES) return false;
    const targets = message.recipients.length === 1 ? [lead] : this.companions(message, lead, part, room);
    const to = targets.map(({ station }) => station);
    if (!isEmpty && (to.length !== draft.to.length || to.some((station, at) => station !== draft.to[at]))) return false;
    const entry = this.entryOf(lead, part);
    const joined = this.batchToJoin(draft, targets, entry);
    const batch = joined ?? this.newBatch(targets, entry);
    const bytes = joined ? entryBytes(entry, joined) : recordBytes(batch, this.context.run);
    if (!fits(bytes)) return false;
    draft.to = to;
    draft.everyone = message.groups?.includes(EVERYONE) === true && (isEmpty || draft.everyone);
    draft.isRetry ||= part === 0 && targets.some((target) => target.recipient.attempts > 0);
    draft.bytes += bytes;
    draft.placeCount++;
    const following = Math.round((stream.record.last - lead.seq) / draft.placeCount);
    draft.transferParcels = version.size > PART_BYTES ? partCount(version.size) : 1 + following;
    if (joined) {
      joined.entries.push(entry);
      for (const item of draft.cargo.slice(-targets.length)) item.count++;
    } else {
      draft.records.push(batch);
      for (const { station, stream: own, seq } of targets)
        draft.cargo.push({ station, stream: own.key, kind: "body", first: seq, count: 1, part });
    }
    const isLastPart = part + 1 === partCount(version.size);
    for (const target of targets) {
      if (isLastPart) target.stream.mayTryOne = false;
      this.streams.set(target.stream, target.seq, target.seq, isLastPart ? "sent" : "due", isLastPart ? 0 : part + 1);
      if (part > 0) continue;
      target.recipient.attempts++;
      target.recipient.lastAttemptAt = this.context.timers.wallMs();
    }
    if (part === 0) this.messages.save(message, false);
    return true;
  }

  /** Returns `lead` and the other recipients for whom the same entry is due, in the order of their stations. */
  private companions(message: SentMessage, lead: Target, part: number, room: ParcelRoom): Target[] {
    const targets = [lead];
    for (const recipient of message.recipients) {
      const place = recipient.places.at(-1);
      const station = fixedStation(recipient.to);
      if (recipient === lead.recipient || !place || station === undefined || !room.shares(station)) continue;
      if (ENTRY_FIELDS.some((field) => recipient[field] !== lead.recipient[field])) continue;
      const stream = this.streams.of(place);
      const { run, number, parts } = stream.record;
      const isSameStream = run === lead.stream.record.run && number === lead.stream.record.number;
      const isDue = !stream.isFull && stream.ranges.at(place.seq) === "due" && (parts[place.seq] ?? 0) === part;
      if (isSameStream && isDue) targets.push({ station, recipient, stream, seq: place.seq });
      if (targets.length === MAX_RECIPIENTS) break;
    }
    return targets.sort((a, b) => a.station - b.station);
  }

  private entryOf({ message, recipient, stream, seq }: Target & { message: SentMessage }, part: number): Entry {
    const { poweredMs } = this.context.timers;
    const version = versionFor(message, recipient);
    return {
      run: message.run,
      number: message.number,
      subject: message.subject,
      headers: message.headers,
      replyTo: message.replyTo === undefined ? undefined : parseId(message.replyTo),
      format: version.format,
      size: version.size,
      part,
      bytes: this.messages.bodyPart(message, version, part),
      ageSeconds: Math.floor((poweredMs - message.acceptedAtMs) / 1000),
      ttlMs: recipient.deadlineMs === undefined ? undefined : Math.max(recipient.deadlineMs - poweredMs, 1),
      holdOnExpiry: message.holdOnExpiry,
      remember: message.retain || recipient.again === true,
      seen: recipient.seen === true || seq <= (stream.record.seenThrough ?? 0),
      eventSeq: message.eventSeq,
      attempt: recipient.attempt,
      revision: recipient.revision,
    };
  }

  /** Returns the draft's last batch, if the entry has the next place in it for every recipient. */
  private batchToJoin(draft: ParcelDraft, targets: Target[], entry: Entry): Batch | undefined {
    const batch = draft.records.at(-1);
    if (batch?.kind !== "batch") return undefined;
    const cargo = draft.cargo.slice(-targets.length);
    const follows = ({ stream, seq }: Target, at: number): boolean =>
      cargo[at]?.stream === stream.key && cargo[at].first + cargo[at].count === seq;
    const previous = batch.entries.at(-1)!;
    // Each part of a large body has its own cargo item, so that it can be sent again alone.
    const joins = previous.size <= PART_BYTES && entry.size <= PART_BYTES && entry.number > previous.number;
    return joins && targets.every(follows) ? batch : undefined;
  }

  private newBatch(targets: Target[], entry: Entry): Batch {
    const places = targets.map(({ stream, seq }) => this.streams.positionOf(stream, seq));
    return { kind: "batch", stream: targets[0]!.stream.header, places, entries: [entry] };
  }
}
