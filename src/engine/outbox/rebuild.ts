import { partCount } from "../../../protocol/records.js";
import { keyOf, numberOf, type RebuildContext, type Work } from "../storage/index.js";
import { formatId, STREAM_KEY_LENGTH } from "../streams/index.js";
import { fail, isLive, numberIn, pins, type Owner, type RecipientState, type SentMessage } from "./message.js";
import { bodyKey, earliestDeadline, footprintOf, sendKey, topicKey } from "./messages.js";
import { WITHDRAWN } from "./out-streams.js";
import { SentStreams } from "./rebuild-streams.js";
import { newRow } from "./sending.js";

export const LOST = "it was lost when this station's store was damaged, and may or may not have arrived";
const MAX_NAMED = 100;

/** What this station has sent. A message that can no longer be sent fails, so that its sender is told. */
export class Sent {
  private readonly streams: SentStreams;
  private readonly backlogs = new Map<string, number>();
  /** They are filed last, as the latest changes. */
  private readonly altered: SentMessage[] = [];
  private readonly runs: { run: number; first: number; last: number }[] = [];

  constructor(
    private readonly site: RebuildContext,
    private readonly self: number,
    private readonly wallMs: number,
  ) {
    this.streams = new SentStreams(site);
    for (const [key] of site.scan("backlogs")) this.backlogs.set(key, 0);
  }

  *rebuild(): Work {
    const { site } = this;
    for (const [, message, bytes] of site.scan<SentMessage>("messages")) yield this.take(message, bytes);
    const counted = site.mayLack("messages") ? yield* this.findGone() : 0;
    for (const message of this.altered) yield this.file(this.refile(message));
    site.losses.sent += Math.max(this.streams.finish() - counted, 0);
    for (const [key, bytes] of this.backlogs) site.put("backlogs", key, bytes);
  }

  private take(message: SentMessage, record: Uint8Array): void {
    const { site, runs } = this;
    const { run, number, versions } = message;
    if (runs.at(-1)?.run === run) runs.at(-1)!.last = number;
    else runs.push({ run, first: number, last: number });
    site.reach("nextChange", message.filed!.change + 1);
    site.reach("poweredMs", message.acceptedAtMs);
    const whole = versions.filter(({ revision, size, bytes }) => {
      if (bytes) return true;
      const keys = Array.from({ length: partCount(size) }, (_, part) => bodyKey(number, revision, part));
      const parts = keys.map((key) => site.bytes("bodies", key));
      if (parts.includes(undefined)) return false;
      keys.forEach((key, part) => site.keep("bodies", key, parts[part]!));
      return true;
    });
    const lost = message.rows.filter((row) => isLive(row) && !whole.some(({ revision }) => revision === row.revision));
    for (const row of lost) fail(row, "cancelled", LOST);
    for (const row of message.rows) this.streams.keep(message, row, lost.includes(row));
    if (lost.length === 0 && whole.length === versions.length) return this.file(message, record);
    message.retain &&= whole.at(-1) === versions.at(-1);
    message.versions = whole;
    this.altered.push(message);
    this.noteLoss(run, number);
  }

  /** Makes a status for each lost message whose places still name it. Returns how many places it has counted as lost. */
  private *findGone(): Work<number> {
    const { site, streams } = this;
    const gone = new Map<number, SentMessage>();
    let places = 0;
    for (const [key, owner] of site.scan<Owner>("slots")) {
      yield;
      const number = numberIn(owner);
      const slot = { stream: key.slice(0, STREAM_KEY_LENGTH), seq: numberOf(key.slice(STREAM_KEY_LENGTH)) };
      if (site.bytes("messages", keyOf(number))) continue;
      const state = streams.stateOf(slot);
      if (state && WITHDRAWN.includes(state)) continue;
      if (!state) streams.cancel(slot);
      const message = gone.get(number) ?? this.standIn(owner, slot.stream);
      const station = numberOf(key.slice(0, 3));
      const row: RecipientState = { ...newRow(station), status: "fail", cause: "cancelled", text: LOST };
      // An event's row is named after its topic.
      const isNamed = station !== 0 || message.topic !== "";
      if (isNamed && message.rows.every((other) => other.station !== station)) message.rows.push(row);
      if (message.rows.length > 0) gone.set(number, message);
      if (state && state !== "stored") places++;
    }
    for (const message of gone.values()) {
      this.altered.push(message);
      this.noteLoss(message.run, message.number);
    }
    return places + (yield* this.findUnplaced(gone));
  }

  /** Counts the lost messages that only the index of changes names. Returns how many may not have been settled. */
  private *findUnplaced(placed: ReadonlyMap<number, SentMessage>): Work<number> {
    const { site } = this;
    let count = 0;
    for (const [change, number] of site.scan<number>("changes")) {
      yield;
      if (placed.has(number) || site.bytes("messages", keyOf(number))) continue;
      if (site.bytes("settled", change) || !site.mayLack("slots")) site.losses.statuses++;
      else {
        this.noteLoss(this.runAround(number), number);
        count++;
      }
    }
    return count;
  }

  private runAround(number: number): number | undefined {
    return this.runs.find(({ first, last }) => first < number && number < last)?.run;
  }

  /** It owns no place, since a receipt could not be matched with a body that is unknown. So it never passes. */
  private standIn(owner: Owner, stream: string): SentMessage {
    const [number, run = this.runAround(number)] = [owner].flat() as [number, number?];
    const { topic = "", precedence = 3, ordered = true } = this.streams.recordOf(stream) ?? {};
    return {
      run: run ?? numberOf(stream.slice(3, 15)),
      number,
      topic,
      precedence,
      ordered,
      holdOnExpiry: false,
      retain: false,
      acceptedAtMs: 0,
      sentAt: this.wallMs,
      size: 0,
      versions: [],
      rows: [],
    };
  }

  /** Without its run, a message can be counted but not named. */
  private noteLoss(run: number | undefined, number: number): void {
    const { losses } = this.site;
    losses.sent++;
    if (run !== undefined && losses.named.length < MAX_NAMED)
      losses.named.push(formatId({ station: this.self, run, number }));
  }

  private refile(message: SentMessage): SentMessage {
    for (const row of message.rows) if (!pins(message, row)) row.charged = 0;
    message.filed = {
      change: this.site.counters.nextChange++,
      bytes: footprintOf(message),
      settled: message.rows.every(({ slots }) => slots.length === 0),
      evictable: !message.retain && !message.rows.some((row) => pins(message, row)),
      deadlineMs: earliestDeadline(message),
    };
    return message;
  }

  /** Writes the message, with all that the indexes and counters say of it. */
  private file(message: SentMessage, unchanged?: Uint8Array): void {
    const { site, backlogs } = this;
    const { number, topic, key, retain, rows } = message;
    const { change, bytes, settled, evictable, deadlineMs } = message.filed!;
    if (unchanged) site.keep("messages", keyOf(number), unchanged);
    else site.put("messages", keyOf(number), message);
    site.put("changes", keyOf(change), number);
    if (evictable) site.put("settled", keyOf(change), number);
    if (deadlineMs !== undefined) site.put("expiries", keyOf(deadlineMs) + keyOf(number), true);
    if (key !== undefined) site.put("sendKeys", sendKey(topic, key), number);
    if (retain) site.put("retained", topicKey(topic) + keyOf(number), true);
    for (const { station, charged } of rows)
      if (charged) backlogs.set(keyOf(station, 3), (backlogs.get(keyOf(station, 3)) ?? 0) + charged);
    site.reach("nextMessage", number + 1);
    site.counters.unsettledMessages += Number(!settled);
    site.counters.usedBytes += bytes;
    site.counters.evictableBytes += evictable ? bytes : 0;
  }
}
