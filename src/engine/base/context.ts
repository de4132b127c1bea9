import { unpackRun } from "../../../protocol/content.js";
import { Refusals, Tables, type Tx } from "../storage/index.js";
import type { Output, Random, Step } from "./io.js";

/** Everything that is a single durable number. */
export interface Counters {
  /** How long this store has been powered: the only clock that outlives a restart. */
  poweredMs: number;
  nextMessage: number;
  nextChange: number;
  nextSerial: number;
  nextParcel: number;
  nextSettledId: number;
  oldestSettledId: number;
  unsettledMessages: number;
  /** This station's sequence number in routing, and whether the last thing said with it was an absence. */
  routeSeq: number;
  saidAway: number;
  usedBytes: number;
  evictableBytes: number;
  /** In powered time: when a damaged store last lost ids of received messages, if ever. */
  idsLostAtMs?: number;
  /** Every record that can be evicted is in its queue (see `Sweep`). */
  swept?: true;
}

export const FRESH: Counters = {
  poweredMs: 0,
  nextMessage: 0,
  nextChange: 1,
  nextSerial: 0,
  nextParcel: 0,
  nextSettledId: 0,
  oldestSettledId: 0,
  unsettledMessages: 0,
  routeSeq: 0,
  saidAway: 0,
  usedBytes: 0,
  evictableBytes: 0,
};

/** What every module of one engine shares: the step's time, transaction and outputs. */
export class Context {
  readonly tables = new Tables();
  readonly refusals: Refusals = new Refusals(this);
  readonly run: number;
  readonly counters: Counters;
  /** The first parcel serial of this run. */
  readonly firstSerial: number;
  readonly startedAtMs: number;
  nowMs: number;
  private readonly counterTable = this.tables.table<Counters>("counters");
  private readonly poweredAtStartMs: number;
  private saved: Counters;
  private outputs: Output[] = [];
  private wakeAtMs = Infinity;

  constructor(
    tx: Tx,
    nowMs: number,
    readonly random: Random,
    readonly wallMs: () => number,
  ) {
    this.tables.begin(tx);
    this.run = unpackRun(random.bytes(6));
    this.counters = { ...FRESH, ...this.counterTable.get("") };
    this.saved = { ...this.counters };
    this.firstSerial = this.counters.nextSerial;
    this.poweredAtStartMs = this.counters.poweredMs;
    this.startedAtMs = this.nowMs = nowMs;
  }

  get poweredMs(): number {
    return this.poweredAtStartMs + Math.floor(this.nowMs - this.startedAtMs);
  }

  begin(tx: Tx, nowMs: number): void {
    this.tables.begin(tx);
    this.nowMs = nowMs;
  }

  output(output: Output): void {
    this.outputs.push(output);
  }

  /** Holds for this step only, so each module names its deadlines in every step. */
  wake(atMs: number): void {
    this.wakeAtMs = Math.min(this.wakeAtMs, atMs);
  }

  /** True if the time has come. If not, there will be a step when it has. */
  reached(atMs: number): boolean {
    if (atMs > this.nowMs) this.wake(atMs);
    return atMs <= this.nowMs;
  }

  reachedPowered(poweredMs: number): boolean {
    if (poweredMs > this.poweredMs) this.wake(this.nowMs + poweredMs - this.poweredMs);
    return poweredMs <= this.poweredMs;
  }

  /** Saves the powered time this often, for as long as it is called, though nothing else is written. */
  keepTime(everyMs: number): void {
    if (this.reachedPowered(this.saved.poweredMs + everyMs)) {
      this.counters.poweredMs = this.poweredMs;
      this.wake(this.nowMs + everyMs);
    }
  }

  finish(): Step {
    this.tables.flush();
    const names = Object.keys(FRESH) as (keyof Counters)[];
    // The clock is saved with every write, so no stored time is ever ahead of it.
    if (this.tables.written || names.some((name) => this.counters[name] !== this.saved[name])) {
      this.counters.poweredMs = this.poweredMs;
      this.saved = { ...this.counters };
      this.counterTable.put("", this.saved);
      this.tables.flush();
    }
    const step = { outputs: this.outputs, wakeAtMs: this.wakeAtMs === Infinity ? undefined : this.wakeAtMs };
    this.outputs = [];
    this.wakeAtMs = Infinity;
    return step;
  }
}
