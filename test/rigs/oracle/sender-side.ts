import type { Results } from "../../../protocol/api/methods.js";
import type { RecipientStatus, Status } from "../../../protocol/api/types.js";
import type { Answer } from "../../../src/api/session.js";
import type { Entry } from "../../../src/sim/index.js";
import { digestOf, type Ledger, type Letter, type Made, type MadeCall } from "./ledger.js";
import { between } from "./losses.js";
import type { Breach } from "./oracle.js";

/** What one store has shown about one recipient of one message. */
interface Row {
  last?: RecipientStatus;
  lastSeenMs: number;
  /** Its time to live cannot have started before this. */
  agedFromMs: number;
  /** The last correction that certainly took, as the time of its call and its body. */
  corrected?: { atMs: number; body: string };
  /** Rejections that a resend has since answered. */
  answeredReasons: string[];
}

/** What a store must still know as a sender. Plain data, so that a backup can copy it. */
export interface SenderMemory {
  /** By subject. */
  ids: Map<string, string>;
  rows: Map<string, Row>;
  /** When it last said that each peer had lost its state. */
  resetsNoticedAtMs: Map<string, number>;
}

export const newSenderMemory = (): SenderMemory => ({ ids: new Map(), rows: new Map(), resetsNoticedAtMs: new Map() });

/** A call may wait this long behind the step whose outputs are being seen. */
const IN_FLIGHT_MS = 500;
/** After a failed commit, the next run begins within this. */
const LONGEST_PAUSE_MS = 5000;

/** Promises 1 to 3: checks every status that a sender shows. */
export class SenderSide {
  private readonly unanswered = new Map<Made, Letter["behind"][number]>();
  /** Since when each box's ages have counted without a break. */
  private readonly steadySinceMs = new Map<string, number>();

  constructor(
    private readonly ledger: Ledger,
    private readonly breach: Breach,
  ) {}

  restarted({ box, kind, atMs }: Entry): void {
    this.steadySinceMs.set(box, atMs + (kind === "power" ? 0 : LONGEST_PAUSE_MS));
  }

  called(made: Made, memory: SenderMemory): void {
    if (made.call.method !== "send") return;
    const { params } = made.call;
    const first = made as MadeCall<"send">;
    const repeated = this.ledger.letters.get(params.subject!);
    if (repeated) return void (repeated.lastSent = first);
    const accepted = [...memory.ids].map(([subject, id]) => ({ id, letter: this.ledger.letters.get(subject)! }));
    const pipelined = [...this.unanswered].filter(([earlier]) => earlier.connection === made.connection);
    const behind = [...accepted, ...pipelined.map(([, earlier]) => earlier)].filter(
      ({ letter: { params: earlier } }) =>
        params.ordered && earlier.ordered && earlier.topic === params.topic && earlier.precedence === params.precedence,
    );
    const recipients = this.ledger.expand(params.to, made.station);
    const letter = { params, first, lastSent: first, recipients, behind };
    this.ledger.letters.set(params.subject!, letter);
    this.unanswered.set(made, { id: undefined, letter });
  }

  answered(made: Made, answer: Answer, entry: Entry, memory: SenderMemory): void {
    const { call } = made;
    const place = this.unanswered.get(made);
    this.unanswered.delete(made);
    if ("refusal" in answer) return this.refused(made, answer.refusal.code, entry.atMs, memory);
    if (call.method === "send") {
      const { id } = answer.result as Results["send"];
      if (place) place.id = id;
      this.accept(call.params.subject!, id, memory);
    }
    if (call.method === "resend") this.resent(made as MadeCall<"resend">, answer.result as Status, memory);
    if (["status", "resend", "cancel"].includes(call.method)) this.shown(answer.result as Status, entry, memory);
    if (call.method === "outbox") {
      for (const status of (answer.result as Results["outbox"]).messages) this.shown(status, entry, memory);
    }
  }

  shown(status: Status, entry: Entry, memory: SenderMemory): void {
    const { id } = status;
    // An event is judged by what its listener saw.
    if (status.source !== undefined) return;
    const letter = this.ledger.letters.get(status.subject!);
    if (letter?.first.station !== entry.station) return this.breach(1, `${id} has a status but was never sent here`);
    this.accept(status.subject!, id, memory);
    for (const name of letter.recipients) {
      if (!status.recipients.some((shown) => shown.name === name)) this.breach(1, `${id} has lost recipient ${name}`);
    }
    for (const shown of status.recipients) {
      const row = this.row(id, shown.name, letter, memory);
      const { last } = row;
      const replayed = this.ledger.replayed(letter, shown.name);
      const about = `${id} to ${shown.name}`;
      if (!this.ledger.addressed(letter, shown.name) && !replayed) this.breach(1, `${about}, who was never addressed`);
      if (
        last?.status === "pass" &&
        shown.status !== "pass" &&
        !this.replayedAfterLoss(id, letter, shown.name, memory, entry.atMs)
      ) {
        this.breach(2, `${about} went from pass to ${shown.status}`);
      }
      if (last?.cause === "cancelled" && shown.status === "pending") this.breach(3, `${about} came back from a cancel`);
      if (last?.status === "fail" && last.cause !== shown.cause) this.leftFailure(id, letter, row, shown, entry.atMs);
      if (shown.status === "pending" && !shown.stage) this.breach(3, `${about} is pending and has no stage`);
      if (shown.status === "pending") this.checkLifetime(id, letter, shown.name, entry);
      if (shown.status === "pass") this.checkPass(id, letter, row, shown, entry.atMs);
      if (shown.status === "fail") this.checkFail(id, letter, row, shown, entry.atMs);
      row.last = shown;
      row.lastSeenMs = entry.atMs;
    }
  }

  /** Once the net has healed and had time, and every outbox has been read since `auditMs`. */
  finish(memory: SenderMemory, auditMs: number, survivors: Set<string>): void {
    for (const [subject, id] of memory.ids) {
      const letter = this.ledger.letters.get(subject)!;
      const rows = [...memory.rows].filter(([key]) => key.startsWith(`${id} `)).map(([, row]) => row);
      if (!rows.some((row) => row.lastSeenMs >= auditMs)) {
        if (!this.mayHaveMadeWay(id, letter, memory, auditMs))
          this.breach(1, `${id} was accepted and is no longer in the outbox`);
        continue;
      }
      for (const row of rows) {
        const { name, status, cause } = row.last!;
        if (status === "pending") this.breach(1, `${id} never settled: ${JSON.stringify(row.last)}`);
        // A destroyed station may have taken its receipt with it.
        if (status !== "fail" || !survivors.has(name)) continue;
        const passed = this.ledger.verdicts("pass", id, name).some((pass) => pass.fate === "done");
        const unheard =
          this.ledger.outcomeLost(id, letter, name, auditMs) || this.retriedElsewhere(id, letter, name, auditMs);
        // A cancel or an expiry names a place and no id, so only the stream's record can answer it with the pass.
        const released = cause !== "rejected" && this.ledger.outcomeReleased(id, letter, name, auditMs);
        if (passed && !unheard && !released && !this.anotherVersionPassed(id, letter, row, name)) {
          this.breach(3, `${id} passed at ${name}, yet stays failed: ${JSON.stringify(row.last)}`);
        }
      }
    }
  }

  private accept(subject: string, id: string, memory: SenderMemory): void {
    const known = memory.ids.get(subject) ?? id;
    if (known !== id) this.breach(4, `one send became two messages, ${known} and ${id}`);
    for (const [other, its] of memory.ids) if (its === id && other !== subject) this.breach(1, `${id} was used twice`);
    memory.ids.set(subject, id);
  }

  /** A store that is short of room lets a status go, but only one that is settled for every recipient. */
  private mayHaveMadeWay(id: string, letter: Letter, memory: SenderMemory, nowMs: number): boolean {
    const { ledger } = this;
    const keptUntilMs = Math.max(
      ...letter.recipients.flatMap((name) => [
        ledger.settledAtMs(id, letter, name),
        this.row(id, name, letter, memory).lastSeenMs - IN_FLIGHT_MS,
      ]),
    );
    return keptUntilMs <= nowMs && ledger.losses.wasShortOfRoom(letter.first.station, between(keptUntilMs, nowMs));
  }

  /** A sender cannot tell how much a station lost, so a replay asks again about all that passed before it noticed. */
  private replayedAfterLoss(id: string, letter: Letter, name: string, memory: SenderMemory, nowMs: number): boolean {
    const { ledger } = this;
    const { lastSeenMs } = this.row(id, name, letter, memory);
    const noticedMs = memory.resetsNoticedAtMs.get(name) ?? -1;
    const noticedSince = ledger.verdicts("pass", id, name).some(({ atMs }) => atMs <= noticedMs);
    const unnoticed = between(noticedSince ? -1 : noticedMs, Infinity);
    return ledger
      .replaysOf(letter, name)
      .some(({ endedMs }) => endedMs >= lastSeenMs && ledger.losses.forgot(name, unnoticed, Math.min(endedMs, nowMs)));
  }

  /** Whether another copy of the sender's store sent it again, unknown to this one. */
  private retriedElsewhere(id: string, letter: Letter, name: string, nowMs: number): boolean {
    const retries = [...this.ledger.resends(id, name), ...this.ledger.replaysOf(letter, name)];
    return retries.some((retry) => this.ledger.senderMissed(letter, retry, nowMs));
  }

  private refused({ call, station, atMs }: Made, code: string, nowMs: number, memory: SenderMemory): void {
    const asSender = call.method === "status" || call.method === "resend" || call.method === "cancel";
    for (const [subject, id] of memory.ids) {
      if (!asSender || code !== "unknown_message" || id !== call.params.id) continue;
      if (!this.mayHaveMadeWay(id, this.ledger.letters.get(subject)!, memory, nowMs))
        this.breach(1, `${id} was accepted and is now unknown`);
    }
    const excused =
      code === "store_failed" ||
      (code === "store_full" && this.ledger.losses.wasShortOfRoom(station, between(atMs, nowMs)));
    if (call.method === "send" && !excused) this.breach(1, `a proper send was refused: ${code}`);
  }

  private resent({ call: { params }, atMs, station }: MadeCall<"resend">, status: Status, memory: SenderMemory): void {
    const letter = this.ledger.letters.get(status.subject!);
    if (!letter || !params.body) return;
    const named = this.ledger.expand(params.to ?? [], station);
    for (const { name } of status.recipients.filter((shown) => shown.status === "pending")) {
      const row = this.row(status.id, name, letter, memory);
      if (named.includes(name)) row.corrected = { atMs, body: digestOf(params.body) };
    }
  }

  private row(id: string, name: string, letter: Letter, memory: SenderMemory): Row {
    const key = `${id} ${name}`;
    if (!memory.rows.has(key)) {
      memory.rows.set(key, { lastSeenMs: -1, agedFromMs: letter.first.atMs, answeredReasons: [] });
    }
    return memory.rows.get(key)!;
  }

  private leftFailure(id: string, letter: Letter, row: Row, shown: RecipientStatus, nowMs: number): void {
    const retries = [...this.ledger.resends(id, shown.name), ...this.ledger.replaysOf(letter, shown.name)];
    const since = retries.map(({ atMs }) => atMs).filter((atMs) => atMs >= row.lastSeenMs - IN_FLIGHT_MS);
    const wasRejected = row.last?.cause === "rejected";
    if (since.length > 0 && shown.status === "pending") {
      if (letter.params.holdOnExpiry || this.ledger.replaysOf(letter, shown.name).length === 0)
        row.agedFromMs = Math.min(...since);
      if (wasRejected) row.answeredReasons.push(row.last!.reason!);
    }
    if (since.length > 0 || !wasRejected || shown.cause !== "expired") return;
    // A copy of either store that never knew of the rejection may have let the message run out.
    const unknown = this.ledger
      .verdicts("fail", id, shown.name)
      .filter(({ call }) => call.params.reason === row.last!.reason)
      .some(
        (fail) =>
          this.ledger.losses.forgot(shown.name, fail, nowMs) ||
          this.ledger.senderMissed(letter, between(fail.atMs, row.lastSeenMs), nowMs),
      );
    if (!unknown && !this.retriedElsewhere(id, letter, shown.name, nowMs))
      this.breach(3, `${id} to ${shown.name} expired while it stood rejected`);
  }

  /** The bodies that this store may now be sending to the recipient. */
  private currentVersions(id: string, letter: Letter, { corrected }: Row, name: string): string[] {
    if (!corrected) return this.ledger.versions(id, letter);
    const replayed = this.ledger.replaysOf(letter, name).length > 0;
    const resends = replayed ? this.ledger.calls("resend", id) : this.ledger.resends(id, name);
    const later = resends.filter(({ atMs }) => atMs >= corrected.atMs);
    return [corrected.body, ...later.flatMap(({ call }) => call.params.body ?? []).map(digestOf)];
  }

  private anotherVersionPassed(id: string, letter: Letter, row: Row, name: string): boolean {
    const current = this.currentVersions(id, letter, row, name);
    const passed = this.ledger.verdicts("pass", id, name).map((pass) => this.ledger.judged.get(pass));
    return passed.some((body) => current.some((version) => version !== body));
  }

  /** Only a resend starts a lifetime again. A replay or a newcomer gets what is left of it, unless it holds on expiry. */
  private checkLifetime(id: string, letter: Letter, name: string, { box, atMs }: Entry): void {
    const { ttlMs = Infinity, holdOnExpiry } = letter.params;
    if (holdOnExpiry && this.ledger.replayed(letter, name)) return;
    const starts = [letter.lastSent, ...this.ledger.calls("resend", id)].map(({ endedMs }) => endedMs);
    const latestMs = Math.max(...starts, this.steadySinceMs.get(box) ?? 0);
    if (atMs > latestMs + ttlMs + IN_FLIGHT_MS) this.breach(3, `${id} to ${name} is pending after its lifetime`);
  }

  private checkPass(id: string, letter: Letter, row: Row, { name, note }: RecipientStatus, nowMs: number): void {
    // Only at the sender's own station can a status leave in the same step as the answer to the pass.
    const passes = this.ledger
      .verdicts("pass", id, name)
      .filter((pass) => pass.fate !== "open" || name === letter.first.station);
    const current = this.currentVersions(id, letter, row, name);
    if (passes.length === 0) return this.breach(2, `${id} shows pass, which ${name} never put on disk`);
    const gatewaysNote = note !== undefined && !passes.some(({ call }) => call.params.note === note);
    if (passes.some((pass) => current.includes(this.ledger.judged.get(pass)!))) {
      const explained = this.anotherVersionPassed(id, letter, row, name);
      if (gatewaysNote && !explained) this.breach(2, `${id} shows a note that ${name} never gave`);
    } else if (!(gatewaysNote && this.ledger.mayHaveExpired(letter, nowMs))) {
      // An expired message can turn out to have passed after it was corrected, but then the status must say so.
      this.breach(2, `${id} shows a plain pass for a correction, but ${name} passed another body`);
    }
  }

  private checkFail(id: string, letter: Letter, row: Row, shown: RecipientStatus, nowMs: number): void {
    const { name, cause, reason } = shown;
    const about = `${id} to ${name}`;
    if (cause === "cancelled") {
      if (this.ledger.cancels(id, name).length === 0) this.breach(3, `${about} shows a cancel that nobody made`);
    } else if (cause === "expired") {
      const earlyMs = row.agedFromMs + (letter.params.ttlMs ?? Infinity) - nowMs;
      if (earlyMs > 0 && !(reason && this.ledger.forgottenByBoth(id, letter, name, nowMs)))
        this.breach(3, `${about} expired ${earlyMs} ms early`);
    } else if (cause === "rejected") {
      const said = this.ledger.verdicts("fail", id, name).some(({ call }) => call.params.reason === reason);
      if (!said && !(reason && this.anotherVersionPassed(id, letter, row, name))) {
        this.breach(3, `${about} shows a rejection that nobody made: ${reason}`);
      }
      if (said && row.answeredReasons.includes(reason!)) this.breach(3, `${about}: an old fail overwrote a resend`);
    } else if (cause !== "removed" || !this.ledger.net.removed?.includes(name)) {
      this.breach(3, `${about} failed with cause ${cause}`);
    }
  }
}
