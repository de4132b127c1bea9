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
    const resident = this.table.get(encodeURIComponent(listener));
    return resident?.stage === "stranded" ? undefined : resident;
  }

  /** The state with which the listener left for that station, while it is not known to have arrived. */
  stateSentTo(listener: string, station: number): string | undefined {
    const resident = this.table.get(encodeURIComponent(listener));
    return resident?.other === station ? resident.state : undefined;
  }

  /** Whether anything of the listener is kept, if only its state. */
  has(listener: string): boolean {
    return this.table.get(encodeURIComponent(listener)) !== undefined;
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
