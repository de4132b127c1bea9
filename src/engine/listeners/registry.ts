import { Refusal } from "../../../protocol/api/errors.js";
import type { Results } from "../../../protocol/api/methods.js";
import type { Location } from "../../../protocol/event-records.js";
import type { Inbox } from "../inbox/index.js";
import type { Directory } from "../membership/index.js";
import type { EventOutbox } from "../outbox/index.js";
import type { Announcer } from "./announcer.js";
import type { Claims } from "./claims.js";
import type { Departures } from "./departures.js";
import { nextTakeover, type Locations } from "./locations.js";
import type { Residents } from "./residents.js";
import type { Resident } from "./tables.js";

/** Takes and frees the names of unicast listeners. */
export class Registry {
  constructor(
    private readonly directory: Directory,
    private readonly inbox: Inbox,
    private readonly outbox: EventOutbox,
    private readonly locations: Locations,
    private readonly residents: Residents,
    private readonly claims: Claims,
    private readonly announcer: Announcer,
    private readonly departures: Departures,
  ) {}

  register(listener: string, unicastFrom: string[], takeover: boolean): Results["listen"] {
    const { residents } = this;
    if (residents.owns(listener)) this.renew(listener, residents.get(listener)!, unicastFrom);
    else this.claimName(listener, unicastFrom, takeover);
    const { stage, state, other } = residents.get(listener)!;
    return { state, movingTo: stage === "leaving" ? this.directory.name(other!) : undefined };
  }

  free(listener: string): void {
    const resident = this.residents.get(listener);
    if (resident?.stage === "leaving" || resident?.stage === "left")
      throw new Refusal("already_moving", `"${listener}" is moving, and cannot be removed until it has arrived.`);
    const location = resident && this.locations.of(listener);
    if (!location || location.phase === "vacant") return;
    // The listener's streams stay, so that nothing is handed over twice if the name is used here again.
    this.residents.set(listener, { stage: "live", unicastFrom: [] });
    this.claims.claim(listener, { ...location, phase: "vacant" });
  }

  /** Evicts a name that no listener has, unless events or their receipts wait here. Returns whether it did. */
  evictIfFree(listener: string): boolean {
    const { residents, locations, inbox } = this;
    const resident = residents.get(listener);
    const isFree = resident?.stage === "live" && locations.of(listener)?.phase === "vacant" && !resident.unannounced;
    if (resident && (!isFree || inbox.listenerStreams.hasOpen(listener))) return false;
    inbox.listenerStreams.remove(listener);
    residents.set(listener, undefined);
    if (resident) locations.remove(listener);
    return true;
  }

  /** Registers a name that this station already answers for, because it lives here, has arrived or was freed here. */
  private renew(listener: string, resident: Resident, unicastFrom: string[]): void {
    const { stage, state, unannounced } = resident;
    const { epoch, phase } = this.locations.of(listener)!;
    if (phase === "live") this.announcer.announceOnce(listener);
    if (stage === "live" && phase === "live" && String(resident.unicastFrom) === String(unicastFrom)) return;
    const kept = stage === "leaving" ? resident : ({ stage: "live", state, unannounced } as const);
    this.residents.set(listener, { ...kept, unicastFrom });
    if (phase !== "live") this.claims.claim(listener, this.here(epoch + Number(phase === "vacant")));
  }

  private claimName(listener: string, unicastFrom: string[], takeover: boolean): void {
    const { directory, residents, claims } = this;
    const known = this.locations.of(listener);
    if (known && !takeover && this.isTakenElsewhere(known)) {
      const where = `${known.phase === "moving" ? "is moving to" : "lives at"} ${directory.name(known.station)}`;
      const advice = "Use takeover only if that station is lost, or has freed the name.";
      throw new Refusal("listener_exists", `"${listener}" ${where}. ${advice}`);
    }
    this.outbox.admitListener(0);
    // A listener that left here, and is not known to have arrived, gets back the state that it left with.
    const old = residents.stored(listener);
    const state = known?.phase === "moving" && old?.other === known.station ? old.state : undefined;
    if (residents.get(listener)) this.departures.evict(listener, directory.self);
    residents.set(listener, { stage: "live", unicastFrom, state });
    // A takeover of a name that was never heard of here must still beat its owner.
    const location = this.here(known || takeover ? nextTakeover(known ?? { epoch: 0 }, directory.self) : 0);
    claims.claim(listener, location);
    if (takeover && known?.phase !== "vacant") claims.tellAll(listener, location);
  }

  private isTakenElsewhere({ station, phase }: Location): boolean {
    return phase !== "vacant" && this.directory.has(station) && (station !== this.directory.self || phase === "moving");
  }

  private here(epoch: number): Location {
    return { epoch, station: this.directory.self, phase: "live" };
  }
}
