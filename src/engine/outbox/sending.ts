import { createHash } from "node:crypto";
import type { Params } from "../../../protocol/api/calls.js";
import { Refusal } from "../../../protocol/api/errors.js";
import { PRECEDENCES, type Body } from "../../../protocol/api/types.js";
import type { Context } from "../base/index.js";
import type { Paths } from "../link/index.js";
import type { Directory } from "../membership/index.js";
import { BACKLOG_TO_ROOM, bodyFootprint, SENT_BODY_SHARE, SHARES } from "../storage/index.js";
import { fail, isLive, nextAttempt, type RecipientState, type SentMessage } from "./message.js";
import { footprintOf, ROW_BYTES, type Messages } from "./messages.js";
import { WITHDRAWN, type Opening, type OutStreams, type Tombstone } from "./out-streams.js";
import type { Prober } from "./prober.js";
import type { StoreRoom } from "./room.js";
import type { Transit } from "./transit.js";

const EXPIRIES_A_STEP = 1024;
/** How much powered time a power cut may take from a message's age. */
const CLOCK_SAVE_MS = 10_000;
/** With nothing unsettled, only retained messages age. The clock is then saved less often, to spare the card. */
const IDLE_CLOCK_SAVE = { shareOfLifetime: 0.01, longestMs: 10 * 60_000 };

export const newRow = (station: number): RecipientState => ({
  station,
  status: "pending",
  slots: [],
  attempts: 0,
  attempt: 0,
  revision: 0,
});

/** What the sending application asks for: send, resend and cancel, and the expiry that it set. */
export class Sending {
  constructor(
    private readonly context: Context,
    private readonly directory: Directory,
    private readonly messages: Messages,
    private readonly room: StoreRoom,
    private readonly streams: OutStreams,
    private readonly transit: Transit,
    private readonly prober: Prober,
    private readonly paths: Paths,
    private readonly opening: (message: SentMessage) => Opening,
  ) {}

  /** `special` is for an event, whose one row is its listener, and for the gateway's own messages, which have more room. */
  send(params: Params["send"], special: { mark?: number; share?: number } = {}): SentMessage {
    const { context, messages } = this;
    const { topic, subject, ordered, ttlMs, holdOnExpiry, retain, key, body } = params;
    const digest = key === undefined ? undefined : digestOf(params);
    const earlier = key === undefined ? undefined : messages.keyed(topic, key);
    if (earlier && earlier.digest === digest) return earlier;
    if (earlier) {
      const id = messages.idOf(earlier);
      throw new Refusal("key_conflict", `That key was used on this topic for a different message, ${id}.`, id);
    }
    if (params.afterKey !== undefined && !messages.keyed(topic, params.afterKey))
      throw new Refusal("out_of_order", "The message that afterKey names has not been accepted. Send that first.");
    const rows = (special.mark === undefined ? this.directory.resolve(params.to) : [0]).map(newRow);
    if (rows.length === 0)
      throw new Refusal("no_recipients", "That leaves nobody to send to: a group does not include its sender.");
    const groups = this.directory.groupsAmong(params.to);
    const named = params.to.filter((name) => !groups.includes(name.toLowerCase()));
    const message: SentMessage = {
      run: context.run,
      number: context.counters.nextMessage,
      topic,
      subject,
      precedence: PRECEDENCES.indexOf(params.precedence),
      ordered,
      ttlMs,
      holdOnExpiry,
      retain,
      groups: groups.length > 0 ? groups : undefined,
      named: retain && named.length > 0 ? this.directory.resolve(named) : undefined,
      mark: special.mark,
      key,
      digest,
      acceptedAtMs: context.poweredMs,
      sentAt: context.wallMs(),
      size: body.bytes.length,
      versions: [],
      rows,
    };
    const share = special.share ?? (message.precedence === 0 ? SHARES.flash : SHARES.send);
    this.checkSize(body);
    for (const { station } of rows) this.checkBacklog(station, share);
    this.admit(footprintOf(message) + bodyFootprint(message.size) + (rows.length * ROW_BYTES) / 2, share);
    context.counters.nextMessage++;
    messages.create(message, body);
    for (const row of rows) this.enqueue(message, row);
    messages.save(message, true);
    return message;
  }

  resend({ id, to, body }: Params["resend"]): SentMessage {
    const message = this.messages.named(id);
    const rows = this.rowsOf(message, to).filter(
      (row) => isLive(row) && (row.station === 0 || this.directory.has(row.station)),
    );
    const failed = rows.filter((row) => row.status === "fail");
    if (rows.length === 0)
      throw new Refusal("already_settled", "There is nothing to resend: it has passed, or was cancelled.");
    const revision = body && revisionOf(body);
    // A correction that is repeated, as after a lost connection, finds its recipients pending with that body.
    const inHand = rows.find((row) => row.status === "pending" && row.revision !== revision);
    if (
      body &&
      inHand &&
      (to !== undefined || !rows.some((row) => row.status === "fail" || row.revision === revision))
    ) {
      const name = this.directory.name(inHand.station);
      throw new Refusal(
        "not_failed",
        `It is still pending at ${name}, so its body cannot change. Wait for the verdict, or cancel it.`,
      );
    }
    if (body && revision && failed.length > 0) {
      // Correcting a rejection is settling old work, which a full store must allow.
      this.checkSize(body);
      this.admit(bodyFootprint(body.bytes.length), SHARES.streamHead, message);
      this.messages.addVersion(message, revision, body);
    }
    for (const row of rows) {
      const isPending = row.status === "pending";
      if (!isPending) this.retry(message, row, revision ?? row.revision);
      const slot = row.slots.at(-1)!;
      const stream = this.streams.of(slot);
      if (isPending) this.prober.hurry(stream);
      if (stream.ranges.at(slot.seq) === "due") this.streams.tryOnce(stream, slot.seq);
      this.paths.hurry(stream.record.station);
    }
    if (failed.length > 0) this.messages.save(message, true);
    return message;
  }

  cancel({ id, to }: Params["cancel"]): SentMessage {
    const message = this.messages.named(id);
    const rows = this.rowsOf(message, to).filter(isLive);
    for (const row of rows) {
      fail(row, "cancelled");
      this.withdraw(row, "cancel");
    }
    if (rows.length > 0) this.messages.save(message, true);
    return message;
  }

  expire(): void {
    const { context, messages } = this;
    for (const message of messages.overdue(EXPIRIES_A_STEP)) {
      const rows = message.rows.filter((row) => row.status === "pending" && row.deadlineMs! <= context.poweredMs);
      for (const row of rows) {
        fail(row, "expired");
        this.withdraw(row, message.holdOnExpiry ? "hold" : "expire");
      }
      messages.save(message, rows.length > 0);
    }
    if (messages.nextDeadlineMs === Infinity) return;
    if (context.reachedPowered(messages.nextDeadlineMs)) return context.wake(context.nowMs);
    const { shareOfLifetime, longestMs } = IDLE_CLOCK_SAVE;
    const idleMs = Math.min(shareOfLifetime * (messages.nextDeadlineMs - context.poweredMs), longestMs);
    context.keepTime(Math.ceil(Math.max(CLOCK_SAVE_MS, context.counters.unsettledMessages > 0 ? 0 : idleMs)));
  }

  /** Puts the message last in its stream to the row's station. */
  enqueue(message: SentMessage, row: RecipientState): void {
    this.reopen(message, row);
    row.attempt = 0;
    row.slots.push(
      this.streams.append(
        message,
        row.station,
        row.slots.length > 0 ? "blocked" : "due",
        row.station === 0 ? () => this.opening(message) : undefined,
      ),
    );
  }

  withdraw(row: RecipientState, tombstone: Tombstone): void {
    for (const slot of row.slots) {
      if (WITHDRAWN.includes(this.streams.stateOf(slot)!)) continue;
      const stream = this.streams.of(slot);
      this.streams.set(stream, slot.seq, slot.seq, tombstone);
      // The recipient sees for itself that a message has expired. Recalling parcels for each could stop any finishing.
      this.transit.recall(
        stream,
        slot.seq,
        tombstone !== "cancel" && this.paths.obstacle(stream.record.station) === undefined,
      );
    }
  }

  /** Makes room, or refuses. */
  admit(bytes: number, share = SHARES.send, spared?: SentMessage): void {
    if (!this.room.make(bytes, share, spared))
      throw this.full("Cancel or forget old messages, unlisten old names", () => bytes <= this.room.leftIn(share));
  }

  /** Senders wait out `store_full`, so a body that no waiting will make room for is `too_large`. */
  private checkSize({ bytes }: Body): void {
    const limit = Math.floor(SENT_BODY_SHARE * this.room.configuredBytes());
    if (bytes.length > limit)
      throw new Refusal(
        "too_large",
        `The body is ${bytes.length} bytes, and this station's store takes up to ${limit}. Split it, or raise store.maxBytes.`,
      );
    const largest = (): number => Math.floor(SENT_BODY_SHARE * this.room.maxBytes);
    const { length } = bytes;
    if (length > largest()) throw this.full(`Keep bodies within ${largest()} bytes`, () => length <= largest());
  }

  private checkBacklog(station: number, share: number): void {
    const hasRoom = (): boolean =>
      this.messages.backlog(station) <= BACKLOG_TO_ROOM * Math.max(this.room.leftIn(share), 0);
    if (hasRoom()) return;
    const name = station === 0 ? "listeners" : this.directory.name(station);
    throw this.full(`Too much waits for ${name}: cancel some of it`, hasRoom);
  }

  private full(advice: string, hasRoom: () => boolean): Refusal {
    this.context.refusals.note(this.directory.self, "outbox", hasRoom);
    const size = `${(this.room.maxBytes / 2 ** 20).toFixed(1)} MiB`;
    return new Refusal(
      "store_full",
      `The store (${size}) has no room for this. ${advice}, or give it more: store.maxBytes and the disk's free space set its size.`,
    );
  }

  private retry(message: SentMessage, row: RecipientState, revision: number): void {
    const slot = row.slots.at(-1);
    const state = slot && this.streams.stateOf(slot);
    const unanswered = state === undefined || state === "failed" ? [] : [...(row.unanswered ?? []), row.revision];
    row.unanswered = unanswered.length > 0 ? [...new Set(unanswered)].slice(-8) : undefined;
    row.revision = revision;
    if (slot && !WITHDRAWN.includes(state!)) {
      this.reopen(message, row);
      row.attempt = nextAttempt(row.attempt, this.context.run);
      this.streams.set(this.streams.of(slot), slot.seq, slot.seq, "due");
    } else {
      row.again = true;
      this.enqueue(message, row);
    }
  }

  private reopen({ ttlMs }: SentMessage, row: RecipientState): void {
    row.status = "pending";
    if (row.cause || row.text !== undefined) row.cause = row.text = undefined;
    // Powered time is rounded down, so one more keeps expiry from being early.
    if (ttlMs !== undefined) row.deadlineMs = Math.min(this.context.poweredMs + ttlMs + 1, 2 ** 47);
  }

  private rowsOf(message: SentMessage, to: string[] | undefined): RecipientState[] {
    if (to === undefined) return message.rows;
    const stations = new Set(this.directory.resolve(to));
    const rows = message.rows.filter((row) => stations.has(row.station));
    if (rows.length === 0) throw new Refusal("not_a_recipient", `That message was not sent to ${to.join(" or ")}.`);
    return rows;
  }
}

function digestOf({ to, body, subject, precedence, ordered, ttlMs, holdOnExpiry, retain }: Params["send"]): string {
  const names = [...new Set(to.map((name) => name.toLowerCase()))].sort();
  const call = JSON.stringify([names, body.format, subject, precedence, ordered, ttlMs, holdOnExpiry, retain]);
  return createHash("sha256").update(call).update(body.bytes).digest("base64").slice(0, 22);
}

/** A digest, so that two copies of one store that make different corrections cannot take each other's pass. */
function revisionOf({ format, bytes }: Body): number {
  return createHash("sha256").update(`${format} `).update(bytes).digest().readUIntBE(0, 6) || 1;
}
