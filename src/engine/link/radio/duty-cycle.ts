import type { DutyLimit } from "../../../../protocol/airtime.js";
import type { Context } from "../../base/index.js";
import type { Storage, Table } from "../../storage/index.js";
import type { Ledger } from "../tables.js";
import { inheritedKeys, keyOfLedger, RESERVED, settledLedger } from "./ledgers.js";

const BUCKETS = 60;
/** An idle link's beacons take less of the budget than this, which is what a restart may cost it. */
const RESERVE_SHARE = 1 / 40;
const IDLE_MS = 60_000;

const total = (entries: Ledger): number => entries.reduce((sum, { usedMs }) => sum + usedMs, 0);

/**
 * Keeps a link's airtime within its share of every window. The stored ledger covers all frames before they leave.
 * An idle link stores a reserve and sends its beacons against that, so that they do not wear the disk.
 */
export class DutyCycle {
  private readonly budgetMs: number;
  private readonly bucketMs: number;
  private readonly key: string;
  private ledger: Ledger;
  /** What the same radio may have used under another name or address. */
  private inherited: Ledger;
  private reserveMs = 0;
  /** The part of the ledger that only the reserve covers. */
  private unsaved: Ledger = [];
  private spentAtMs: number;

  /** `links` are the names of all the station's links. */
  constructor(
    private readonly context: Context,
    private readonly storage: Storage,
    private readonly table: Table<Ledger>,
    link: string,
    links: readonly string[],
    private readonly limit: DutyLimit,
  ) {
    this.budgetMs = limit.share * limit.windowMs;
    this.bucketMs = limit.windowMs / BUCKETS;
    this.key = keyOfLedger(link, limit.radio);
    this.spentAtMs = context.timers.nowMs;
    const read = (key: string): Ledger => settledLedger(table, key, context.timers.poweredMs, this.bucketMs);
    this.ledger = read(this.key);
    this.inherited = inheritedKeys(table.keys(), this.key, links).flatMap(read);
  }

  leftMs(): number {
    return Math.max(this.budgetMs - total(this.current(this.ledger)) - total(this.current(this.inherited)), 0);
  }

  /** Arranges a step for when more airtime is free. */
  awaitAirtime(): void {
    const oldestMs = Math.min(...this.current([...this.ledger, ...this.inherited]).map(({ untilMs }) => untilMs));
    this.context.timers.wakeAtPowered(oldestMs + this.limit.windowMs);
    this.storage.saveTimeEvery(this.bucketMs);
  }

  spend(usedMs: number, overInMs: number): void {
    const { nowMs, poweredMs } = this.context.timers;
    this.ledger = this.current(this.ledger);
    this.inherited = this.current(this.inherited);
    this.unsaved = this.current(this.unsaved);
    const last = this.ledger.at(-1);
    if (last && last.untilMs >= poweredMs + overInMs) last.usedMs += usedMs;
    else this.ledger.push({ untilMs: this.bucketEndMs(overInMs), usedMs });
    this.unsaved.push({ untilMs: this.ledger.at(-1)!.untilMs, usedMs });
    const wasIdle = nowMs - this.spentAtMs >= IDLE_MS;
    this.spentAtMs = nowMs;
    if (total(this.unsaved) <= this.reserveMs && overInMs <= this.bucketMs) return;
    this.reserveMs = wasIdle ? RESERVE_SHARE * this.budgetMs : 0;
    this.save();
  }

  /** The radio is waiting for the channel, so what it was last given will be over later than was reckoned. */
  postpone(overInMs: number): void {
    const last = this.ledger.at(-1);
    if (!last || last.untilMs >= this.context.timers.poweredMs + overInMs) return;
    last.untilMs = this.bucketEndMs(overInMs);
    this.save();
  }

  private current(entries: Ledger): Ledger {
    return entries.filter(({ untilMs }) => untilMs + this.limit.windowMs > this.context.timers.poweredMs);
  }

  /** Drawn, or stations that collided would come out of their rest together and collide again. */
  private bucketEndMs(overInMs: number): number {
    return Math.ceil(this.context.timers.poweredMs + overInMs + this.bucketMs * (0.5 + this.context.random.fraction()));
  }

  private save(): void {
    const reserve = this.reserveMs > 0 ? [{ untilMs: RESERVED, usedMs: this.reserveMs }] : [];
    this.table.put(this.key, [...reserve, ...this.ledger.map((entry) => ({ ...entry }))]);
    this.unsaved = [];
  }
}
