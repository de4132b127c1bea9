import type { Context } from "../base/index.js";
import { EvictionQueue, footprint, type Table } from "../storage/index.js";

/**
 * A unicast listener that this station answers for. `arrived`: its events are kept until it registers here.
 * `leaving`: the verdicts in hand are awaited. `left`: it is frozen, and its hand-off is on its way.
 * `stranded`: the hand-off failed, and only its state is kept, for a takeover here.
 */
export interface Resident {
  stage: "arrived" | "live" | "leaving" | "left" | "stranded";
  unicastFrom: string[];
  /** JSON text: what it brought, or while it leaves, what it takes. */
  state?: string;
  /** Where it came from, or is going. */
  other?: number;
  /** The id of its hand-off. */
  handOff?: string;
  /** Its latest claim may not have reached the net yet. */
  unannounced?: boolean;
}

const isMoving = (resident?: Resident): boolean =>
  !!resident && resident.stage !== "live" && resident.stage !== "stranded";

export class Residents {
  /** Those in a move, which need looking at in every step. */
  readonly moving = new Set<string>();
  private readonly table: Table<Resident>;
  private readonly queue: EvictionQueue;

  constructor(context: Context) {
    this.table = context.tables.table("residents");
    this.queue = new EvictionQueue(context, "residents");
    for (const key of this.table.keys()) if (isMoving(this.table.need(key))) this.moving.add(decodeURIComponent(key));
  }

  get all(): string[] {
    return this.table.keys().map(decodeURIComponent);
  }

  get(listener: string): Resident | undefined {
    const resident = this.table.get(encodeURIComponent(listener));
    return resident?.stage === "stranded" ? undefined : resident;
  }

  /** The state with which it left for that station, while it is not known to have arrived. */
  stateSentTo(listener: string, station: number): string | undefined {
    const resident = this.table.get(encodeURIComponent(listener));
    return resident?.other === station ? resident.state : undefined;
  }

  /** Whether anything is kept of it, if only its state. */
  has(listener: string): boolean {
    return this.table.get(encodeURIComponent(listener)) !== undefined;
  }

  /** Whether its events are taken here. */
  owns(listener: string): boolean {
    const stage = this.get(listener)?.stage;
    return stage !== undefined && stage !== "left";
  }

  set(listener: string, resident: Resident | undefined): void {
    const key = encodeURIComponent(listener);
    if (resident) {
      this.table.put(key, resident);
      this.queue.add(
        key,
        footprint(80 + key.length + String(resident.unicastFrom).length + (resident.state?.length ?? 0)),
      );
    } else {
      this.table.delete(key);
      this.queue.remove(key);
    }
    this.moving[isMoving(resident) ? "add" : "delete"](listener);
  }

  /** `evict` returns false for a listener that must stay. */
  trim(storeBytes: number, evict: (listener: string) => boolean): void {
    this.queue.trim(storeBytes, (key) => evict(decodeURIComponent(key)));
  }

  *queueAll(): Generator<void> {
    for (const key of this.table.walk()) {
      if (!this.queue.has(key)) this.set(decodeURIComponent(key), this.table.get(key));
      yield;
    }
  }
}
