import { EvictableTable, footprint, type Storage } from "../storage/index.js";
import { LISTENER_TABLES, type Resident } from "./tables.js";

const roomFor = (key: string, { unicastFrom, state = "" }: Resident): number =>
  footprint(80 + key.length + String(unicastFrom).length + state.length);

const isMoving = (resident?: Resident): boolean =>
  !!resident && resident.stage !== "live" && resident.stage !== "stranded";

/** The unicast listeners that this station answers for. */
export class Residents {
  /** The listeners that are in a move, which every step looks at. */
  readonly moving = new Set<string>();
  readonly table: EvictableTable<Resident>;

  constructor(storage: Storage) {
    this.table = new EvictableTable(storage, LISTENER_TABLES.residents, "residents", roomFor);
    for (const [key, resident] of this.table.entries())
      if (isMoving(resident)) this.moving.add(decodeURIComponent(key));
  }

  get all(): string[] {
    return this.table.entries().map(([key]) => decodeURIComponent(key));
  }

  get(listener: string): Resident | undefined {
    const resident = this.stored(listener);
    return resident?.stage === "stranded" ? undefined : resident;
  }

  /** Like `get`, but also finds a stranded listener. */
  stored(listener: string): Resident | undefined {
    return this.table.get(encodeURIComponent(listener));
  }

  /** Whether the listener's events are taken here. */
  owns(listener: string): boolean {
    const stage = this.get(listener)?.stage;
    return stage !== undefined && stage !== "left";
  }

  set(listener: string, resident: Resident | undefined): void {
    const key = encodeURIComponent(listener);
    if (resident) this.table.put(key, resident);
    else this.table.delete(key);
    if (isMoving(resident)) this.moving.add(listener);
    else this.moving.delete(listener);
  }
}
