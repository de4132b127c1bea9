import { PART_BYTES, partCount, type Action, type Entry, type ParcelRecord } from "../../../protocol/records.js";
import { EVERYONE } from "../../../protocol/roster.js";
import type { Context } from "../base/index.js";
import type { Cargo } from "../custody/index.js";
import type { ParcelContents } from "../membership/index.js";
import { rowFor, type RecipientState, type SentMessage } from "./message.js";
import type { Messages } from "./messages.js";
import { TOMBSTONES, type OutStream, type OutStreams } from "./out-streams.js";

/** With these, a parcel stays within its size limit whatever its entries and places turn out to need. */
const MAX_RECIPIENTS = 256;
const MAX_ENTRIES = 384;
/** Each place of a tombstone is work for one step at the recipient. */
const MAX_TOMBSTONE_PLACES = 1024;
const MAX_NOTICE_BYTES = 8192;
/** Generous guesses at what a record and an entry add to their text. */
const RECORD_BYTES = 56;
const ENTRY_BYTES = 12;

/** A parcel being filled. */
export interface ParcelDraft extends ParcelContents {
  claims: Cargo[];
  bytes: number;
  /** How many messages it carries or withdraws. */
  places: number;
}

export interface Room {
  contentBytes: number;
  /** Whether this other station can be served by the same parcel. */
  shares(station: number): boolean;
}

/** One recipient's place for the message that is being added. */
interface Target {
  row: RecipientState;
  stream: OutStream;
  seq: number;
}

/** Fills parcels with what the sender's streams have due. */
export class Composer {
  constructor(
    private readonly context: Context,
    private readonly messages: Messages,
    private readonly streams: OutStreams,
  ) {}

  /** `load` is for one station. If it is still empty, it may become a parcel for several. */
  fill(load: ParcelDraft, room: Room): void {
    const [station] = load.to as [number];
    const { agenda } = this.streams;
    const streams = [...agenda.of(station, load.precedence)];
    for (const stream of streams) if (stream.noticeDue) this.addNotices(load, stream);
    for (const stream of streams) {
      const before = load.bytes;
      while (stream.bodyDue && this.addMessage(load, stream, room));
      // To the back of the line, so that one long backlog does not keep the other topics waiting.
      if (load.bytes > before) agenda.remove(station, load.precedence, stream);
      this.streams.refresh(stream);
      if (load.bytes >= room.contentBytes) return;
    }
  }

  private addNotices(load: ParcelDraft, stream: OutStream): void {
    const { record, ranges, probe } = stream;
    const add = (action: Action, first: number, count: number, attempt: number): void => {
      load.records.push({
        kind: "notice",
        stream: record,
        place: this.streams.place(stream, first),
        count,
        action,
        attempt,
      });
      load.claims.push({
        station: record.station,
        stream: stream.key,
        kind: action === "probe" ? "probe" : "tombstone",
        first,
        count,
        part: 0,
      });
      load.bytes += RECORD_BYTES + Buffer.byteLength(record.topic);
    };
    for (
      let range;
      load.bytes < MAX_NOTICE_BYTES && load.places < MAX_TOMBSTONE_PLACES && (range = ranges.find(TOMBSTONES));
    ) {
      const action = range.state as (typeof TOMBSTONES)[number];
      const last = action === "hold" ? range.first : Math.min(range.last, range.first + MAX_TOMBSTONE_PLACES - 1);
      load.overtakes = true;
      load.places += last - range.first + 1;
      add(
        action,
        range.first,
        last - range.first + 1,
        action === "hold" ? this.target(stream, range.first).row.attempt : 0,
      );
      this.streams.set(stream, range.first, last, `${action}Sent`);
    }
    if (probe && load.bytes < MAX_NOTICE_BYTES) {
      const first = Math.max(probe.first, stream.floor);
      if (first < probe.first + probe.count) add("probe", first, probe.first + probe.count - first, 0);
      stream.probe = undefined;
    }
    if (stream.asksForRoom && ranges.has("due")) {
      const { message, row, seq } = this.target(stream, stream.nextDue);
      add("probe", seq, 1, message.versions.find(({ revision }) => revision === row.revision)!.size + 1);
    }
    stream.asksForRoom = false;
    this.streams.refresh(stream);
  }

  private target(stream: OutStream, seq: number): Target & { message: SentMessage } {
    const message = this.messages.numbered(this.streams.messageAt(stream, seq));
    return { message, row: rowFor(message, stream.record.station), stream, seq };
  }

  /** Adds the stream's first due message, or its next part, if it belongs in this parcel. */
  private addMessage(load: ParcelDraft, stream: OutStream, room: Room): boolean {
    const lead = this.target(stream, stream.nextDue);
    const { message, row } = lead;
    const part = stream.record.parts[lead.seq] ?? 0;
    const version = message.versions.find(({ revision }) => revision === row.revision)!;
    const bytes =
      Math.min(version.size - part * PART_BYTES, PART_BYTES) + Buffer.byteLength(message.subject ?? "") + ENTRY_BYTES;
    const empty = load.records.length === 0;
    if (!empty && (load.bytes + bytes > room.contentBytes || load.places >= MAX_ENTRIES)) return false;
    const targets = message.rows.length === 1 ? [lead] : this.companions(message, lead, part, room);
    const to = targets.map((target) => target.stream.record.station);
    if (!empty && (to.length !== load.to.length || to.some((station, at) => station !== load.to[at]))) return false;
    load.to = to;
    load.everyone = message.groups?.includes(EVERYONE) === true && (empty || load.everyone);
    load.bytes += bytes;
    load.places++;
    const { poweredMs } = this.context;
    this.addEntry(load, targets, {
      run: message.run,
      number: message.number,
      subject: message.subject,
      format: version.format,
      size: version.size,
      part,
      bytes: this.messages.bodyPart(message, version, part),
      ageSeconds: Math.floor((poweredMs - message.acceptedAtMs) / 1000),
      ttlMs: row.deadlineMs === undefined ? undefined : Math.max(row.deadlineMs - poweredMs, 1),
      holdOnExpiry: message.holdOnExpiry,
      remember: message.retain || row.again === true,
      seen: row.seen === true || lead.seq <= (stream.record.seenThrough ?? 0),
      mark: message.mark,
      attempt: row.attempt,
      revision: row.revision,
    });
    const done = part + 1 === partCount(version.size);
    for (const target of targets) {
      if (done) target.stream.trial = false;
      this.streams.set(target.stream, target.seq, target.seq, done ? "sent" : "due", done ? 0 : part + 1);
      if (part > 0) continue;
      target.row.attempts++;
      target.row.lastAttemptAt = this.context.wallMs();
    }
    if (part === 0) this.messages.save(message, false);
    return true;
  }

  /** The lead and the other recipients for whom the very same entry is due, by station. */
  private companions(message: SentMessage, lead: Target, part: number, room: Room): Target[] {
    const targets = [lead];
    const same = (["attempt", "revision", "deadlineMs", "again", "seen"] as const).map(
      (field) => (row: RecipientState) => row[field] === lead.row[field],
    );
    for (const row of message.rows) {
      const slot = row.slots.at(-1);
      if (row === lead.row || !slot || !room.shares(row.station) || !same.every((holds) => holds(row))) continue;
      const stream = this.streams.of(slot);
      const { run, number, parts } = stream.record;
      const sameStream = run === lead.stream.record.run && number === lead.stream.record.number;
      if (sameStream && !stream.full && stream.ranges.at(slot.seq) === "due" && (parts[slot.seq] ?? 0) === part) {
        if (targets.push({ row, stream, seq: slot.seq }) === MAX_RECIPIENTS) break;
      }
    }
    return targets.sort((a, b) => a.row.station - b.row.station);
  }

  private addEntry(load: ParcelDraft, targets: Target[], entry: Entry): void {
    const batch: ParcelRecord | undefined = load.records.at(-1);
    const claims = load.claims.slice(-targets.length);
    const follows = ({ stream, seq }: Target, at: number): boolean =>
      claims[at]?.stream === stream.key && claims[at].first + claims[at].count === seq;
    const previous = batch?.kind === "batch" ? batch.entries.at(-1)! : undefined;
    // A part of a large body has a claim to itself, so that it can be sent again alone.
    const joins = previous && previous.size <= PART_BYTES && entry.size <= PART_BYTES && entry.number > previous.number;
    if (batch?.kind === "batch" && joins && targets.every(follows)) {
      batch.entries.push(entry);
      for (const claim of claims) claim.count++;
      return;
    }
    const head = targets[0]!.stream.record;
    load.records.push({
      kind: "batch",
      stream: head,
      places: targets.map(({ stream, seq }) => this.streams.place(stream, seq)),
      entries: [entry],
    });
    for (const { stream, seq } of targets) {
      load.claims.push({
        station: stream.record.station,
        stream: stream.key,
        kind: "body",
        first: seq,
        count: 1,
        part: entry.part,
      });
    }
    load.bytes +=
      RECORD_BYTES +
      Buffer.byteLength(head.topic) +
      (this.streams.chain(targets[0]!.stream).length > 1 ? 40 : 16) * (targets.length - 1);
  }
}
