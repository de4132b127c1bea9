import type { Params } from "../../../protocol/api/calls.js";
import { Refusal } from "../../../protocol/api/errors.js";
import type { EventRecord } from "../../../protocol/event-records.js";
import type { Ping, Pong } from "../../../protocol/records.js";
import { WorkQueue, type Caller, type Context } from "../base/index.js";
import type { Custody } from "../custody/index.js";
import type { Paths } from "../link/index.js";
import type { Directory } from "../membership/index.js";
import type { ParcelDraft, RecipientState } from "../outbox/index.js";
import { keyOf, type Table } from "../storage/index.js";

/** A person waits for a ping. A challenge can go with routine traffic. */
const PRECEDENCE = { ping: 1, challenge: 3 };
const RUNS_KEPT = 8;
const MAX_PINGS = 256;
const MAX_PONGS = 32;
const PING_WAIT = { roundTrips: 30, leastMs: 10_000 };
const CHALLENGE_WAITS = 6;
/** The `highest` of a run whose state was lost. */
const VOID = -1;

/** The highest parcel serial seen from one run of a peer. `checked`: it is known how that run relates to the others. */
interface Run {
  tag: number;
  highest: number;
  checked: boolean;
}

export type Whereabouts = EventRecord & { kind: "location" };

interface Peer {
  runs: Run[];
  resets: number;
  /** The run that showed the latest reset. */
  resetTag?: number;
}

interface Question {
  station: number;
  record: Ping;
  askedAtMs: number;
  untilMs: number;
  caller?: Caller;
  /** What was known of the peer's runs when it was asked. */
  runs: Run[];
}

/**
 * Pings, and noticing that a peer's state went back. A store numbers its parcels, so each run must start above all
 * that earlier runs sent. Only a fresh answer shows which run is the latest, since parcels can be old.
 */
export class Peers {
  readonly agenda = new WorkQueue<Ping | Pong | Whereabouts>();
  private readonly table: Table<Peer>;
  private readonly questions = new Map<number, Question>();

  constructor(
    private readonly context: Context,
    private readonly directory: Directory,
    private readonly custody: Custody,
    private readonly paths: Paths,
  ) {
    this.table = context.tables.table("peers");
  }

  /** Whether the station has lost its state since that pass. Its new run can report one before the reset is confirmed. */
  hasLost({ station, resets = 0, passTag }: RecipientState): boolean {
    const peer = this.peer(station);
    return resets + Number(passTag !== undefined && passTag === peer.resetTag) < peer.resets;
  }

  resets(station: number): number {
    return this.peer(station).resets;
  }

  /** A new box has none of its predecessor's messages, so a replay need not wait until it is heard. */
  replaced(station: number): void {
    const peer = this.peer(station);
    this.table.put(keyOf(station, 3), { ...peer, resets: peer.resets + 1, resetTag: undefined });
  }

  remove(station: number): void {
    this.table.delete(keyOf(station, 3));
  }

  ping({ to, timeoutMs }: Params["ping"], caller: Caller): void {
    const station = this.directory.station(to);
    if (this.questions.size >= MAX_PINGS)
      throw new Refusal("busy", `${MAX_PINGS} pings are under way. Wait for one to end.`);
    this.ask(station, caller, timeoutMs);
    this.paths.hurry(station);
  }

  heardParcel(station: number, tag: number, serial: number): void {
    const peer = this.peer(station);
    let run = peer.runs.find((known) => known.tag === tag);
    if (!run || (serial > run.highest && run.highest !== VOID)) {
      if (!run)
        peer.runs = [...peer.runs, (run = { tag, highest: serial, checked: peer.runs.length === 0 })].slice(-RUNS_KEPT);
      run.highest = serial;
      this.table.put(keyOf(station, 3), peer);
    }
    if (!run.checked) this.challenge(station);
  }

  /** Any member could forge a hello, so it only prompts the question. */
  heardHello(station: number, tag: number, firstSerial: number): void {
    const { runs } = this.peer(station);
    if (runs.every((run) => run.tag !== tag) && runs.some((run) => run.highest >= firstSerial)) this.challenge(station);
  }

  /** Word of where a listener is. A later word replaces an earlier one that has not gone yet. */
  tell(station: number, record: Whereabouts): void {
    const waiting = [...this.agenda.of(station, PRECEDENCE.ping)];
    for (const old of waiting)
      if (old.kind === "location" && old.listener === record.listener)
        this.agenda.remove(station, PRECEDENCE.ping, old);
    if (waiting.length < MAX_PONGS) this.agenda.add(station, PRECEDENCE.ping, record);
  }

  heardPing(station: number, precedence: number, { nonce }: Ping, via: number[]): void {
    if (this.agenda.of(station, precedence).size >= MAX_PONGS) return;
    this.agenda.add(station, precedence, { kind: "pong", nonce, firstSerial: this.context.firstSerial, via });
  }

  /** Returns whether the answer shows that the station lost its state. */
  heardPong(station: number, { nonce, firstSerial, via }: Pong, tag: number): boolean {
    const question = this.questions.get(nonce);
    if (question?.station !== station) return false;
    this.questions.delete(nonce);
    const { caller, askedAtMs, runs } = question;
    const path = [...new Set([this.directory.self, ...via, station])].map((hop) => this.directory.name(hop));
    if (caller)
      this.context.output({
        kind: "reply",
        caller,
        result: { roundTripMs: Math.round(this.context.nowMs - askedAtMs), path },
      });
    const peer = this.peer(station);
    if (peer.runs.find((run) => run.tag === tag)?.checked !== false && caller) return false;
    const known = peer.runs.filter((run) => run.tag === tag || runs.some((asked) => asked.tag === run.tag));
    const lost = runs.some(
      (run) =>
        run.tag !== tag &&
        run.highest >= firstSerial &&
        known.some((now) => now.tag === run.tag && now.highest !== VOID),
    );
    for (const run of known) {
      run.checked = true;
      // Serials of the lost state say nothing about runs to come.
      if (lost && run.tag !== tag) run.highest = VOID;
    }
    if (lost) Object.assign(peer, { resets: peer.resets + 1, resetTag: tag });
    this.table.put(keyOf(station, 3), peer);
    return lost;
  }

  fill(load: ParcelDraft): void {
    const [station] = load.to as [number];
    for (const record of [...this.agenda.of(station, load.precedence)]) {
      this.agenda.remove(station, load.precedence, record);
      load.records.push(record);
      if (record.kind === "ping")
        load.claims.push({ station, stream: "", kind: "ping", first: record.nonce, count: 1, part: 0 });
    }
  }

  tick(): void {
    for (const [nonce, { station, record, caller, untilMs }] of this.questions) {
      if (!this.context.reached(untilMs)) continue;
      this.questions.delete(nonce);
      const precedence = caller ? PRECEDENCE.ping : PRECEDENCE.challenge;
      this.agenda.remove(station, precedence, record);
      for (const parcel of [...this.custody.own.of(station, precedence)]) {
        const { claims } = parcel.record;
        if (claims.length > 0 && claims.every(({ kind, first }) => kind === "ping" && !this.questions.has(first)))
          this.custody.release(parcel, station);
      }
      const why = this.paths.obstacle(station);
      const refusal = new Refusal(
        "no_answer",
        `${this.directory.name(station)} did not answer${why ? `: ${why}` : ""}.`,
      );
      if (caller) this.context.output({ kind: "refusal", caller, refusal });
    }
  }

  private peer(station: number): Peer {
    return this.table.get(keyOf(station, 3)) ?? { runs: [], resets: 0 };
  }

  private challenge(station: number): void {
    for (const question of this.questions.values()) if (question.station === station && !question.caller) return;
    this.ask(station);
  }

  private ask(station: number, caller?: Caller, timeoutMs?: number): void {
    const { nowMs, random } = this.context;
    const record: Ping = { kind: "ping", nonce: Buffer.from(random.bytes(4)).readUInt32BE() };
    const waitMs = Math.max(PING_WAIT.roundTrips * this.paths.roundTripMs(station), PING_WAIT.leastMs);
    const untilMs = nowMs + (caller ? (timeoutMs ?? waitMs) : CHALLENGE_WAITS * waitMs);
    this.questions.set(record.nonce, {
      station,
      record,
      askedAtMs: nowMs,
      untilMs,
      caller,
      runs: structuredClone(this.peer(station).runs),
    });
    this.agenda.add(station, caller ? PRECEDENCE.ping : PRECEDENCE.challenge, record);
    this.context.wake(untilMs);
  }
}
