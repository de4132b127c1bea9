import { isDeepStrictEqual } from "node:util";
import { Refusal } from "../../../protocol/api/errors.js";
import type { Params, Results } from "../../../protocol/api/methods.js";
import type { Standby } from "../../../protocol/claim-terms.js";
import type { Location } from "../../../protocol/event-records.js";
import { EVERYONE } from "../../../protocol/roster.js";
import type { Announcer } from "./announcer.js";
import { noticeOf, type Claims } from "./claims.js";
import type { Departures } from "./departures.js";
import { livedAfter, provenFrom } from "./heirs.js";
import { drawRegistration, nextTakeover } from "./locations.js";
import type { ListenerParts } from "./parts.js";

const MAX_TOLD_SINGLY = 4;

type Registration = Params["listen"] & { unicastFrom: string[] };

/** Takes and frees the names of unicast listeners. */
export class Registry {
  constructor(
    private readonly parts: ListenerParts,
    private readonly claims: Claims,
    private readonly announcer: Announcer,
    private readonly departures: Departures,
  ) {}

  /** Throws the refusal for a `listen` that `register` could not carry out. Returns the standby that it names. */
  check({ listener, takeover, standby, instance }: Params["listen"]): Standby | undefined {
    const { directory, locations, residents, heirs } = this.parts;
    const named = standby && heirs.resolve(standby);
    const known = locations.of(listener);
    if (residents.owns(listener)) {
      const { stage, state } = residents.get(listener)!;
      const isAnother = instance !== undefined && instance !== known!.instance?.id;
      if (isAnother && (state !== undefined || stage !== "live"))
        throw new Refusal("listener_exists", `"${listener}" is here with the state that it brought. Recover it.`);
      return named;
    }
    if (known && !this.claims.isOpen(listener)) {
      const isHeir = heirs.has(known, directory.self);
      const isThere = directory.has(known.station);
      const at = `${known.phase === "moving" ? "is moving to" : "lives at"} ${directory.name(known.station)}`;
      const where = `"${listener}" ${isThere ? at : `was at ${directory.name(known.station)}`}`;
      const only = `Only ${heirs.names(known).join(", ")} may take it over`;
      const advice = isHeir ? "Use takeover only if that station is lost." : `${only}.`;
      if (!takeover && isThere) throw new Refusal("listener_exists", `${where}. ${advice}`);
      const self = directory.name(directory.self);
      const cause = `${where}. It has not lived at ${self}, and its standby does not name ${self}. ${only}.`;
      const cure = isThere
        ? `Add ${self} to its standby there, or free the name there with "wilco unlisten".`
        : `Take it over there first, with ${self} in its standby.`;
      const lastResort = 'The name is also free once "wilco net remove" has removed each station that may have it.';
      if (!isHeir) throw new Refusal("forbidden", `${cause} ${cure} ${lastResort}`);
    }
    this.parts.outbox.admitListener(0);
    return named;
  }

  /** `standby` is what `check` returned. */
  register(params: Registration, standby: Standby | undefined): Results["listen"] {
    const { directory, residents, locations, inbox } = this.parts;
    const { listener, takeover } = params;
    if (takeover && residents.owns(listener)) {
      // A copied disk still has the name, and knows nothing of what the listener has seen elsewhere since.
      inbox.listenerStreams.markSeen(listener);
      this.claims.defence.outbid(listener);
    }
    if (residents.owns(listener)) this.renew(params, standby);
    else this.claimName(params, standby);
    const { stage, state, other } = residents.get(listener)!;
    const instance = locations.of(listener)!.instance?.id;
    return { state, movingTo: stage === "leaving" ? directory.name(other!) : undefined, instance };
  }

  free(listener: string): void {
    const resident = this.parts.residents.get(listener);
    if (resident?.stage === "leaving" || resident?.stage === "left")
      throw new Refusal("already_moving", `"${listener}" is moving, and cannot be removed until it has arrived.`);
    const location = resident && this.parts.locations.of(listener);
    if (!location || location.phase === "vacant") return;
    // The listener's streams stay, so that nothing is handed over twice if the name is used here again.
    this.parts.residents.set(listener, { stage: "live", unicastFrom: [] });
    const { epoch, registration, instance } = location;
    if (instance) this.departures.dropWaiting(listener);
    // At epoch 0 it would be a disclaimer.
    this.claims.claim(listener, { ...this.here(Math.max(epoch, 1), registration), phase: "vacant", instance });
  }

  /** Evicts a name that no listener has, unless events or their receipts wait here. Returns whether it did. */
  evictIfFree(listener: string): boolean {
    const { residents, locations, inbox } = this.parts;
    const resident = residents.get(listener);
    const isFree = resident?.stage === "live" && locations.of(listener)?.phase === "vacant" && !resident.unannounced;
    if (resident && (!isFree || inbox.listenerStreams.hasOpen(listener))) return false;
    inbox.listenerStreams.remove(listener);
    residents.set(listener, undefined);
    if (resident) locations.remove(listener);
    return true;
  }

  /** Registers a name that this station already answers for, because it lives here, has arrived or was freed here. */
  private renew(params: Registration, named: Standby | undefined): void {
    const { context, locations, residents, heirs } = this.parts;
    const { listener, unicastFrom } = params;
    const resident = residents.get(listener)!;
    const { stage, state, unannounced, bid } = resident;
    const before = locations.of(listener)!;
    if (stage !== "live" || String(resident.unicastFrom) !== String(unicastFrom)) {
      const kept = stage === "leaving" ? resident : ({ stage: "live", state, unannounced, bid } as const);
      residents.set(listener, { ...kept, unicastFrom });
    }
    const isFreed = before.phase === "vacant";
    const instance = this.instanceOf(params, before);
    const isAnother = instance?.id !== before.instance?.id || (isFreed && instance !== undefined);
    const standby = params.standby || isFreed ? named : before.standby;
    const isChanged = isFreed || isAnother || !isDeepStrictEqual(standby, before.standby);
    if (!isChanged && before.phase === "live") return this.announcer.announceOnce(listener);
    if (isAnother) this.departures.dropWaiting(listener);
    const claim: Location = {
      ...(isFreed ? this.here(before.epoch, before.registration) : before),
      ...{ phase: "live", epoch: before.epoch + Number(isChanged), standby, instance },
      ...(isAnother && { registration: drawRegistration(context.random) }),
    };
    // Epoch 0 becomes 1 with no claim.
    if (isChanged && !isFreed) claim.epoch = Math.max(claim.epoch, 2);
    this.claims.claim(listener, isFreed ? claim : heirs.warrant(listener, before, claim));
    if (!isFreed) this.tellHeirs(listener, heirs.added(before, claim));
  }

  private claimName(params: Registration, named: Standby | undefined): void {
    const { context, directory, outbox, locations, residents, heirs } = this.parts;
    const { listener, unicastFrom, takeover } = params;
    const known = locations.of(listener);
    const before = this.claims.isOpen(listener) || locations.marksOf(listener).isHearsay ? undefined : known;
    const isBlind = takeover && !before && known?.phase !== "vacant";
    const instance = this.instanceOf(params, known);
    // A listener that left here, and is not known to have arrived, gets back the state that it left with.
    const old = residents.stored(listener);
    const isBack = known?.phase === "moving" && old?.other === known.station && instance?.id === known.instance?.id;
    if (residents.get(listener)) this.departures.evict(listener, directory.self);
    const bid = takeover && known?.phase !== "vacant" ? { isNew: isBlind } : undefined;
    residents.set(listener, { stage: "live", unicastFrom, state: isBack ? old?.state : undefined, bid });
    // A takeover of a name that was never heard of here must still beat its owner.
    const epoch = known || takeover ? nextTakeover(known ?? { epoch: 0 }, directory.self) : 0;
    const bare = this.here(epoch, drawRegistration(context.random));
    const lived = before && livedAfter(before, directory.self);
    const claim = { ...bare, lived, standby: params.standby ? named : before?.standby, instance };
    this.claims.claim(listener, before || isBlind ? heirs.warrant(listener, before ?? bare, claim) : claim);
    if (!bid) return;
    // Every station is told of a takeover by certified message, since the old listener may be out of reach.
    const blind = isBlind ? "standing" : undefined;
    const notice = outbox.sendToGateway(
      EVERYONE,
      noticeOf(listener, { ...provenFrom(locations.of(listener)!, epoch), blind }),
    );
    if (isBlind) residents.set(listener, { ...residents.get(listener)!, bid: { ...bid, notice } });
  }

  /** A `listen` that names no instance goes on with the present one. */
  private instanceOf({ instance: id }: Registration, known: Location | undefined): Location["instance"] {
    const present = known?.phase === "vacant" ? undefined : known?.instance;
    return id === undefined || id === present?.id ? present : { id, isFirst: known === undefined, ageMs: 0 };
  }

  /** A new standby that knows an earlier claim, and misses this one, would refuse its own takeover. */
  private tellHeirs(listener: string, added: Standby | undefined): void {
    const { directory, locations, outbox } = this.parts;
    if (!added) return;
    const notice = noticeOf(listener, locations.of(listener)!);
    const stations = directory.resolve([...added.stations.map((station) => directory.name(station)), ...added.groups]);
    if (stations.length > MAX_TOLD_SINGLY) outbox.sendToGateway(EVERYONE, notice);
    else for (const station of stations) outbox.sendToGateway(station, notice);
  }

  private here(epoch: number, registration: number): Location {
    return { epoch, station: this.parts.directory.self, phase: "live", registration };
  }
}
