import type { Context } from "../context.js";
import type { Table } from "../tables.js";

const BUCKETS = 60;

/** Airtime used, by the powered time at which it was over. Time without power does not count as rest. */
export type Ledger = { untilMs: number; usedMs: number }[];

/** Keeps a link's airtime within its share of every window. The ledger is committed before the frames leave. */
export class DutyCycle {
  readonly budgetMs: number;
  private ledger: Ledger;

  constructor(
    private readonly context: Context,
    private readonly table: Table<Ledger>,
    private readonly link: string,
    private readonly limit: { share: number; windowMs: number },
  ) {
    this.budgetMs = limit.share * limit.windowMs;
    this.ledger = table.get(encodeURIComponent(link)) ?? [];
  }

  leftMs(): number {
    this.ledger = this.ledger.filter(({ untilMs }) => untilMs + this.limit.windowMs > this.context.poweredMs);
    return Math.max(this.budgetMs - this.ledger.reduce((sum, { usedMs }) => sum + usedMs, 0), 0);
  }

  /** If not, there will be a step when more is free. */
  allows(airMs: number): boolean {
    if (this.leftMs() >= airMs) return true;
    if (this.ledger[0]) this.context.reachedPowered(this.ledger[0].untilMs + this.limit.windowMs);
    this.context.keepTime(this.limit.windowMs / BUCKETS);
    return false;
  }

  spend(usedMs: number, overInMs: number): void {
    const bucketMs = this.limit.windowMs / BUCKETS;
    const overAtMs = this.context.poweredMs + overInMs;
    const last = this.ledger.at(-1);
    if (last && last.untilMs >= overAtMs) last.usedMs += usedMs;
    // Drawn, or stations that collided would come out of their rest together and collide again.
    else this.ledger.push({ untilMs: Math.ceil(overAtMs + bucketMs * (0.5 + this.context.random.fraction())), usedMs });
    this.table.put(encodeURIComponent(this.link), this.ledger);
  }
}
