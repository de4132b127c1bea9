import type { Context } from "../context.js";
import type { Table } from "../tables.js";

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
}

const isMoving = (resident?: Resident): boolean =>
  !!resident && resident.stage !== "live" && resident.stage !== "stranded";

export class Residents {
  /** Those in a move, which need looking at in every step. */
  readonly moving = new Set<string>();
  private readonly table: Table<Resident>;

  constructor(context: Context) {
    this.table = context.tables.table("residents");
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

  /** Whether its events are taken here. */
  owns(listener: string): boolean {
    const stage = this.get(listener)?.stage;
    return stage !== undefined && stage !== "left";
  }

  set(listener: string, resident: Resident | undefined): void {
    if (resident) this.table.put(encodeURIComponent(listener), resident);
    else this.table.delete(encodeURIComponent(listener));
    this.moving[isMoving(resident) ? "add" : "delete"](listener);
  }
}
