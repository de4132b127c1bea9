import type { Params } from "../../../protocol/api/calls.js";
import { Refusal } from "../../../protocol/api/errors.js";
import { eventTopic } from "../../../protocol/event-records.js";
import type { HandOff } from "../../../protocol/hand-off.js";
import type { Caller, Context } from "../base/index.js";
import type { Directory } from "../membership/index.js";
import type { Multicasts } from "../multicast/index.js";
import type { Delivery } from "../outbox/index.js";
import { isWellFormed } from "../streams/index.js";
import type { Claims } from "./claims.js";
import type { Hosts } from "./hosts.js";
import { compareClaims, type Locations } from "./locations.js";
import type { Mailbox } from "./mailbox.js";
import type { Resident, Residents } from "./residents.js";
import type { Sessions } from "./sessions.js";
import type { Unicasts } from "./unicast.js";

const RETRY_MS = 10_000;

interface MigrationParts {
  context: Context;
  directory: Directory;
  mailbox: Mailbox;
  delivery: Delivery;
  locations: Locations;
  residents: Residents;
  claims: Claims;
  unicasts: Unicasts;
  multicasts: Multicasts;
  sessions: Sessions;
  hosts: Hosts;
}

/**
 * Moves a listener. Its station stops handing over, waits for the verdicts in hand, and in one transaction freezes it
 * and sends what it has settled as a certified message. Nothing is ever rolled back, so there is never a second owner.
 */
export class Migration {
  private readonly callers = new Map<string, Caller[]>();

  constructor(private readonly parts: MigrationParts) {}

  /** False if the reply comes later. */
  migrate(caller: Caller, { listener, to, state }: Params["migrate"]): boolean {
    const { directory, residents, locations, delivery } = this.parts;
    const station = directory.station(to);
    const location = locations.of(listener);
    // A freed name keeps its streams here, but there is no listener to move.
    const resident = location?.phase === "vacant" && residents.owns(listener) ? undefined : residents.get(listener);
    // The call is repeated when its answer was lost.
    if (!resident && locations.wentTo(listener) === station) return true;
    if (!resident) throw new Refusal("unknown_listener", `No unicast listener "${listener}" lives at this station.`);
    const moving = resident.stage === "leaving" || resident.stage === "left";
    if (moving && resident.other !== station) {
      throw new Refusal("already_moving", `"${listener}" is already moving to ${directory.name(resident.other!)}.`);
    }
    if (station === directory.self) throw new Refusal("invalid_params", `"${listener}" is at ${to} already.`);
    // Events still in hand may change the state, so a repeat renews it until the hand-off is sealed.
    if (!moving || (resident.stage === "leaving" && state !== undefined)) {
      delivery.post.admitOwn(state?.length ?? 0);
      residents.set(listener, { ...resident, stage: "leaving", other: station, state });
    }
    this.callers.set(listener, [...(this.callers.get(listener) ?? []), caller]);
    return false;
  }

  closed(connection: number): void {
    for (const [listener, callers] of this.callers) {
      const others = callers.filter((caller) => caller.connection !== connection);
      if (others.length > 0) this.callers.set(listener, others);
      else this.callers.delete(listener);
    }
  }

  arrive(
    from: number,
    { listener, epoch, state, unicastFrom, streams, lanes, castSeq, forgotten = [] }: HandOff,
  ): void {
    const { directory, locations, residents, delivery, claims, unicasts, multicasts } = this.parts;
    if (!isWellFormed({ format: "json", bytes: Buffer.from(state ?? "0") })) return;
    const location = { epoch, station: directory.self, phase: "moving" } as const;
    const known = locations.of(listener);
    const order = known ? compareClaims(location, known) : 1;
    if (order < 0 || (order === 0 && residents.owns(listener))) return;
    // It has been round and come back before word of its leaving did.
    if (residents.get(listener)?.stage === "left") this.finish(listener);
    else if (residents.owns(listener)) {
      this.parts.sessions.supersede(listener, directory.self);
      this.evict(listener, from);
    }
    residents.set(listener, { stage: "arrived", unicastFrom, state, other: from });
    delivery.listenerStreams.install(listener, streams, forgotten);
    unicasts.arrive(listener, lanes);
    multicasts.resume(listener, castSeq);
    claims.record(listener, location, true);
    locations.keep(listener);
    unicasts.relocated(listener, location, location);
    this.parts.hosts.arrived(listener);
  }

  /** Another station has taken the listener over. */
  lose(listener: string, station: number): void {
    this.parts.sessions.supersede(listener, station);
    this.evict(listener, station);
  }

  /** What waited here is sent by its senders to wherever the listener now is. */
  evict(listener: string, station: number): void {
    const { directory, delivery, residents } = this.parts;
    delivery.listenerStreams.remove(listener);
    residents.set(listener, undefined);
    this.reply(listener, new Refusal("listener_exists", `"${listener}" was taken over by ${directory.name(station)}.`));
  }

  advance(): void {
    const { residents, delivery, directory } = this.parts;
    for (const listener of [...residents.moving]) {
      const resident = residents.get(listener)!;
      if (resident.stage === "leaving") this.dropUnapproved(listener);
      if (resident.stage === "leaving" && !delivery.listenerStreams.hasInHand(listener))
        this.freeze(listener, resident);
      const outcome = resident.stage === "left" ? delivery.post.outcomeOf(resident.handOff!) : "pending";
      if (outcome === "pending") continue;
      const lost = `${directory.name(resident.other!)} could not take "${listener}". Register it again with takeover.`;
      this.finish(listener, outcome === "fail" ? new Refusal("unknown_station", lost) : undefined);
      if (outcome === "fail") residents.set(listener, { ...resident, stage: "stranded" });
      else this.parts.locations.went(listener, resident.other!);
    }
  }

  /** Waiting for an operator would stop the listener, and the box that sent them may have been captured. */
  private dropUnapproved(listener: string): void {
    const count = this.parts.delivery.orders.dropUnapproved(eventTopic(listener, ""));
    const text = `"${listener}" is moving, so its events from a removed or replaced box were dropped unapproved: ${count}`;
    if (count > 0) this.parts.context.output({ kind: "warn", text });
  }

  private freeze(listener: string, resident: Resident): void {
    const { context, directory, locations, residents, delivery, claims, unicasts, multicasts } = this.parts;
    const { other: station = 0, state, unicastFrom } = resident;
    if (!directory.has(station)) {
      residents.set(listener, { ...resident, stage: "live", other: undefined });
      return this.reply(listener, new Refusal("unknown_station", `${directory.name(station)} has left the net.`));
    }
    // Epochs 0 and 1 are a first claim's, and a sender takes one at another station for a rival.
    const epoch = Math.max(locations.of(listener)!.epoch, 1) + 1;
    const streams = delivery.listenerStreams.snapshot(listener);
    const forgotten = delivery.listenerStreams.bounds(listener);
    const handOff: HandOff = {
      kind: "hand-off",
      listener,
      epoch,
      state,
      unicastFrom,
      streams,
      lanes: unicasts.depart(listener),
      castSeq: multicasts.seqOf(listener),
      forgotten: forgotten.length > 0 ? forgotten : undefined,
    };
    const id = this.parts.mailbox.send(handOff, station);
    if (id === undefined) return context.wake(context.nowMs + RETRY_MS);
    const location = { epoch, station, phase: "moving" } as const;
    for (const from of delivery.listenerStreams.remove(listener))
      delivery.post.tell(from, { kind: "location", listener, ...location });
    residents.set(listener, { stage: "left", unicastFrom, state, other: station, handOff: id });
    claims.record(listener, location, true);
    this.parts.sessions.disconnect(listener);
  }

  private finish(listener: string, refusal?: Refusal): void {
    this.parts.residents.set(listener, undefined);
    this.reply(listener, refusal);
  }

  private reply(listener: string, refusal?: Refusal): void {
    for (const caller of this.callers.get(listener) ?? []) {
      this.parts.context.output(refusal ? { kind: "refusal", caller, refusal } : { kind: "reply", caller, result: {} });
    }
    this.callers.delete(listener);
  }
}
