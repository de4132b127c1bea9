import type { DutyLimit } from "../../../../protocol/airtime.js";
import { sum } from "../../base/index.js";
import type { PortParts } from "../parts.js";
import type { AirtimeUse } from "../tables.js";
import { inheritedKeys, keyOfLedger, settleLedger } from "./ledgers.js";

const BUCKETS = 60;
/** An idle link's beacons take less than this share of the budget. A restart may cost the link this much. */
const RESERVE_SHARE = 1 / 40;
const IDLE_MS = 60_000;

const totalMs = (uses: AirtimeUse[]): number => sum(uses.map(({ usedMs }) => usedMs));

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

  spend(usedMs: number, overInMs: number): void {
    const { nowMs, poweredMs } = this.parts.timers;
    this.uses = this.inWindow(this.uses);
    let last = this.uses.at(-1);
    if (last && last.untilMs >= poweredMs + overInMs) last.usedMs += usedMs;
    else this.uses.push((last = { untilMs: this.drawBucketEnd(overInMs), usedMs }));
    this.unsaved = [...this.inWindow(this.unsaved), { untilMs: last.untilMs, usedMs }];
    const wasIdle = nowMs - this.spentAtMs >= IDLE_MS;
    this.spentAtMs = nowMs;
    if (totalMs(this.unsaved) <= this.reserveMs && overInMs <= this.bucketMs) return;
    this.reserveMs = wasIdle ? RESERVE_SHARE * this.budgetMs : 0;
    this.save();
  }

  /** Moves the end of the last use, because the radio is still waiting for the channel. */
  postpone(overInMs: number): void {
    const last = this.uses.at(-1);
    if (!last || last.untilMs >= this.parts.timers.poweredMs + overInMs) return;
    last.untilMs = this.drawBucketEnd(overInMs);
    this.save();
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
