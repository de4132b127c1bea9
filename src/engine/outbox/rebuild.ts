import { applicationTopic } from "../../../protocol/topic.js";
import { ensureIn, type Work } from "../base/index.js";
import { COUNTERS, keyOf, type RebuildContext } from "../storage/index.js";
import {
  fixedStation,
  formatId,
  listenerAddress,
  readPlaceKey,
  readStreamKey,
  stationAddress,
} from "../streams/index.js";
import {
  countMessage,
  fail,
  indexedAs,
  isKeptFor,
  isSendable,
  newRecipient,
  noCounts,
  numberIn,
  senderOf,
  type Owner,
  type SentCounts,
  type SentMessage,
} from "./message.js";
import { WITHDRAWN } from "./out-stream.js";
import { RebuiltStreams } from "./rebuild-streams.js";
import { backlogKey, bodyKeys, expiryKey, OUTBOX_TABLES, retainedKey, scopeFor, sendKey } from "./tables.js";

const LOST = "it was lost when this station's store was damaged, and may or may not have arrived";
const MAX_NAMED = 100;

export function* rebuildOutbox(rebuild: RebuildContext): Work {
  // Without the counters, changes may be numbered again, so no old cursor can be trusted.
  if (rebuild.has(COUNTERS, "")) rebuild.copyAll(OUTBOX_TABLES.cursorRuns, [""]);
  yield* new OutboxRebuilder(rebuild).run();
}

/** Rebuilds the sent messages. A message that can no longer be sent fails, so that its sender is told. */
class OutboxRebuilder {
  private readonly streams: RebuiltStreams;
  private readonly backlogs = new Map<string, number>();
  private readonly applications = new Map<string, SentCounts>();
  /** The messages that the rebuild has changed. They are indexed last, as the latest changes. */
  private readonly altered: SentMessage[] = [];
  private readonly runs: { run: number; first: number; last: number }[] = [];

  constructor(private readonly rebuild: RebuildContext) {
    this.streams = new RebuiltStreams(rebuild);
    for (const [key] of rebuild.scan(OUTBOX_TABLES.backlogs)) this.backlogs.set(key, 0);
  }

  *run(): Work {
    const { rebuild } = this;
    for (const [, message] of rebuild.scan(OUTBOX_TABLES.messages)) yield this.take(message);
    const counted = rebuild.mayLack(OUTBOX_TABLES.messages) ? yield* this.replaceLost() : 0;
    for (const message of this.altered) yield this.write(this.reindex(message));
    rebuild.losses.sent += Math.max(this.streams.finish() - counted, 0);
    for (const [key, bytes] of this.backlogs) rebuild.put(OUTBOX_TABLES.backlogs, key, bytes);
    for (const [name, counts] of this.applications) rebuild.put(OUTBOX_TABLES.applications, name, counts);
    const { grantHistory } = OUTBOX_TABLES;
    const isCopied = rebuild.copyAll(grantHistory, [""]);
    // With no record of the grants, applications would inherit what wilco.sock has sent since they were given them.
    if (!isCopied && this.applications.size > 0) rebuild.put(grantHistory, "", { unfinished: [] });
  }

  private take(message: SentMessage): void {
    const { rebuild, runs } = this;
    const { run, number, versions } = message;
    if (runs.at(-1)?.run === run) runs.at(-1)!.last = number;
    else runs.push({ run, first: number, last: number });
    rebuild.raise("nextChange", message.indexed!.change + 1);
    rebuild.raise("poweredMs", message.acceptedAtMs);
    const whole = versions.filter((version) => rebuild.copyAll(OUTBOX_TABLES.bodies, bodyKeys(message, version)));
    const lost = message.recipients.filter(
      (recipient) => isSendable(recipient) && !whole.some(({ revision }) => revision === recipient.revision),
    );
    for (const recipient of lost) fail(recipient, "cancelled", LOST);
    for (const recipient of message.recipients) this.streams.keep(message, recipient, lost.includes(recipient));
    if (lost.length === 0 && whole.length === versions.length) return this.write(message);
    message.retain &&= whole.at(-1) === versions.at(-1);
    message.versions = whole;
    this.altered.push(message);
    this.noteLoss(run, number);
  }

  /** Makes a status for each lost message that a place still names. Returns how many places it counted as lost. */
  private *replaceLost(): Work<number> {
    const { rebuild, streams } = this;
    const standIns = new Map<number, SentMessage>();
    let places = 0;
    for (const [key, owner] of rebuild.scan(OUTBOX_TABLES.owners)) {
      yield;
      const number = numberIn(owner);
      const place = readPlaceKey(key);
      if (rebuild.has(OUTBOX_TABLES.messages, keyOf(number))) continue;
      const state = streams.stateOf(place);
      if (state && WITHDRAWN.includes(state)) continue;
      if (!state) streams.cancel(place);
      const message = standIns.get(number) ?? this.newStandIn(owner, place.stream);
      const { station } = readStreamKey(place.stream);
      const { topic, recipients } = message;
      // Only an event's topic names its listener, and that may be lost too.
      const to = topic.kind === "event" ? listenerAddress(topic.listener) : station && stationAddress(station);
      if (to && recipients.every((other) => fixedStation(other.to) !== station))
        recipients.push({ ...newRecipient(to), status: "fail", cause: "cancelled", text: LOST });
      if (message.recipients.length > 0) standIns.set(number, message);
      if (state && state !== "stored") places++;
    }
    for (const message of standIns.values()) {
      this.altered.push(message);
      this.noteLoss(message.run, message.number);
    }
    return places + (yield* this.countUnplaced(standIns));
  }

  /** Counts the lost messages that only the index of changes names. Returns how many may not have been settled. */
  private *countUnplaced(placed: ReadonlyMap<number, SentMessage>): Work<number> {
    const { rebuild } = this;
    let count = 0;
    const settled = new Set<number>();
    for (const [, number] of rebuild.scan(OUTBOX_TABLES.ownEvictable)) {
      yield;
      if (!rebuild.has(OUTBOX_TABLES.messages, keyOf(number))) settled.add(number);
    }
    for (const [change, number] of rebuild.scan(OUTBOX_TABLES.changes)) {
      yield;
      if (placed.has(number) || rebuild.has(OUTBOX_TABLES.messages, keyOf(number))) continue;
      if (settled.has(number) || rebuild.has(OUTBOX_TABLES.evictable, change) || !rebuild.mayLack(OUTBOX_TABLES.owners))
        rebuild.losses.statuses++;
      else {
        this.noteLoss(this.runAround(number), number);
        count++;
      }
    }
    return count;
  }

  /** Returns the run of a lost message, if messages of one run survive on both sides of its number. */
  private runAround(number: number): number | undefined {
    return this.runs.find(({ first, last }) => first < number && number < last)?.run;
  }

  /** A stand-in for a lost message has no place and never passes, since no receipt could be matched with its body. */
  private newStandIn(owner: Owner, stream: string): SentMessage {
    const [number, run = this.runAround(number)] = [owner].flat() as [number, number?];
    const record = this.streams.recordOf(stream);
    const { topic = applicationTopic(""), precedence = 3, ordered = true, application } = record ?? {};
    return {
      run: run ?? readStreamKey(stream).run,
      number,
      topic: topic.kind === "application" ? applicationTopic(topic.name, { ...topic, sender: undefined }) : topic,
      application,
      precedence,
      ordered,
      holdOnExpiry: false,
      retain: false,
      acceptedAtMs: 0,
      sentAt: this.rebuild.wallMs,
      size: 0,
      versions: [],
      recipients: [],
    };
  }

  /** Without its run, a message can be counted but not named. */
  private noteLoss(run: number | undefined, number: number): void {
    const { losses } = this.rebuild;
    losses.sent++;
    if (run !== undefined && losses.named.length < MAX_NAMED)
      losses.named.push(formatId({ station: this.rebuild.self, run, number }));
  }

  private reindex(message: SentMessage): SentMessage {
    for (const recipient of message.recipients) if (!isKeptFor(message, recipient)) recipient.charged = 0;
    message.indexed = indexedAs(message, this.rebuild.counters.nextChange++);
    return message;
  }

  /** Writes the message, with all that the indexes and counters say of it. */
  private write(message: SentMessage): void {
    const { rebuild, backlogs } = this;
    const { number, topic, key, retain, recipients, application } = message;
    const { change, evictable, deadlineMs } = message.indexed!;
    rebuild.put(OUTBOX_TABLES.messages, keyOf(number), message);
    rebuild.put(OUTBOX_TABLES.changes, keyOf(change), number);
    const scope = scopeFor(application);
    if (evictable) rebuild.put(OUTBOX_TABLES[scope ? "ownEvictable" : "evictable"], scope + keyOf(change), number);
    if (application !== undefined) {
      rebuild.put(OUTBOX_TABLES.ownMessages, scope + keyOf(number), true);
      rebuild.put(OUTBOX_TABLES.ownChanges, scope + keyOf(change), number);
      countMessage(ensureIn(this.applications, application, noCounts), message.indexed!, 1);
    }
    if (deadlineMs !== undefined) rebuild.put(OUTBOX_TABLES.expiries, expiryKey(deadlineMs, number), true);
    if (key !== undefined) rebuild.put(OUTBOX_TABLES.sendKeys, sendKey(topic, key, senderOf(message)), number);
    if (retain) rebuild.put(OUTBOX_TABLES.retained, retainedKey(message), true);
    for (const { to, charged } of recipients) {
      const backlog = backlogKey(to, application);
      if (charged) backlogs.set(backlog, (backlogs.get(backlog) ?? 0) + charged);
    }
    rebuild.raise("nextMessage", number + 1);
    countMessage(rebuild.counters, message.indexed!, 1);
  }
}
