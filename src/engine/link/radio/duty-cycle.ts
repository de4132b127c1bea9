import type { DutyLimit } from "../../../../protocol/airtime.js";
import { sum } from "../../base/index.js";
import type { PortParts } from "../parts.js";
import type { AirtimeUse } from "../tables.js";
import { inheritedKeys, keyOfLedger, settleLedger } from "./ledgers.js";

const BUCKETS = 60;
/** An idle link's beacons take less than this share of the budget. A restart may cost the link this much. */
const RESERVE_SHARE = 1 / 40;
const IDLE_MS = 60_000;

/** One frame's part of a use. */
export interface Charge {
  use: AirtimeUse;
  usedMs: number;
}

const totalMs = (uses: { usedMs: number }[]): number => sum(uses.map(({ usedMs }) => usedMs));

/**
 * Keeps a link's airtime within its share of every window. The stored ledger covers all frames before they leave.
 * An idle link stores a reserve and sends its beacons against that, so that they do not wear the disk.
 */
export class DutyCycle {
  private readonly budgetMs: number;
  private readonly bucketMs: number;
  private readonly key: string;
  private uses: AirtimeUse[];
  /** What the same radio may have used under another name or address. */
  private readonly inherited: AirtimeUse[];
  private reserveMs = 0;
  /** The uses that only the stored reserve covers. */
  private unsaved: AirtimeUse[] = [];
  private spentAtMs: number;

  /** `links` are the names of all the station's links. */
  constructor(
    private readonly parts: Pick<PortParts, "timers" | "random" | "storage" | "ledgers" | "link">,
    links: readonly string[],
    private readonly limit: DutyLimit,
  ) {
    const { timers, ledgers, link } = parts;
    this.budgetMs = limit.share * limit.windowMs;
    this.bucketMs = limit.windowMs / BUCKETS;
    this.key = keyOfLedger(link.name, limit.radio);
    this.spentAtMs = timers.nowMs;
    const settle = (key: string): AirtimeUse[] => settleLedger(ledgers, key, timers.poweredMs, this.bucketMs);
    this.uses = settle(this.key);
    this.inherited = inheritedKeys(ledgers.keys(), this.key, links).flatMap(settle);
  }

  get leftMs(): number {
    return Math.max(this.budgetMs - totalMs(this.inWindow(this.uses)) - totalMs(this.inWindow(this.inherited)), 0);
  }

  /** Arranges a step for when more airtime is free. */
  awaitAirtime(): void {
    const oldestMs = Math.min(...this.inWindow([...this.uses, ...this.inherited]).map(({ untilMs }) => untilMs));
    this.parts.timers.wakeAtPowered(oldestMs + this.limit.windowMs);
    this.parts.storage.saveTimeEvery(this.bucketMs);
  }

  spend(usedMs: number, overInMs: number): Charge {
    const { nowMs, poweredMs } = this.parts.timers;
    this.uses = this.inWindow(this.uses);
    let last = this.uses.at(-1);
    if (last && last.untilMs >= poweredMs + overInMs) last.usedMs += usedMs;
    else this.uses.push((last = { untilMs: this.drawBucketEnd(overInMs), usedMs }));
    this.unsaved = [...this.inWindow(this.unsaved), { untilMs: last.untilMs, usedMs }];
    const wasIdle = nowMs - this.spentAtMs >= IDLE_MS;
    this.spentAtMs = nowMs;
    if (totalMs(this.unsaved) > this.reserveMs || overInMs > this.bucketMs) {
      this.reserveMs = wasIdle ? RESERVE_SHARE * this.budgetMs : 0;
      this.save();
    }
    return { use: last, usedMs };
  }

  /** Moves a charge on once its use is over, because the radio still has the frame. Arranges a step for the next time. */
  keep(charge: Charge): Charge {
    const kept = this.correct(charge, charge.usedMs, 1);
    this.parts.timers.wakeAtPowered(kept.use.untilMs);
    return kept;
  }

  /** The radio has sent the frames with these charges, and may have said how long it was keyed for them. */
  settle(charges: Charge[], keyedMs: number | undefined, overInMs: number): void {
    let leftMs = keyedMs ?? Infinity;
    for (const charge of charges) leftMs -= this.correct(charge, Math.min(charge.usedMs, leftMs), overInMs).usedMs;
    if (keyedMs !== undefined && leftMs > 0) this.spend(leftMs, overInMs);
  }

  /** Moves the end of the last use, because the radio is still waiting for the channel. */
  postpone(overInMs: number): void {
    const last = this.uses.at(-1);
    if (!last || last.untilMs >= this.parts.timers.poweredMs + overInMs) return;
    last.untilMs = this.drawBucketEnd(overInMs);
    this.save();
  }

  /** A smaller charge needs no write, since the stored ledger covers it already. */
  private correct({ use, usedMs: chargedMs }: Charge, usedMs: number, overInMs: number): Charge {
    const isInTime = use.untilMs >= this.parts.timers.poweredMs + overInMs;
    use.usedMs = Math.max(use.usedMs - chargedMs + (isInTime ? usedMs : 0), 0);
    return isInTime ? { use, usedMs } : this.spend(usedMs, overInMs);
  }

  private inWindow(uses: AirtimeUse[]): AirtimeUse[] {
    return uses.filter(({ untilMs }) => untilMs + this.limit.windowMs > this.parts.timers.poweredMs);
  }

  /** The end is random, or stations that collided would come out of their rest together and collide again. */
  private drawBucketEnd(overInMs: number): number {
    return Math.ceil(this.parts.timers.poweredMs + overInMs + this.bucketMs * (0.5 + this.parts.random.fraction()));
  }

  private save(): void {
    this.parts.ledgers.put(this.key, { reserveMs: this.reserveMs, uses: this.uses.map((use) => ({ ...use })) });
    this.unsaved = [];
  }
}
