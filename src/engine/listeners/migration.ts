import { Refusal } from "../../../protocol/api/errors.js";
import type { Params, Results } from "../../../protocol/api/methods.js";
import { termsOf } from "../../../protocol/claim-terms.js";
import type { Location } from "../../../protocol/event-records.js";
import type { HandOff } from "../../../protocol/hand-off.js";
import type { Caller } from "../base/index.js";
import { isValidBody } from "../streams/index.js";
import type { Claims } from "./claims.js";
import type { Departures } from "./departures.js";
import { livedAfter, provenFrom } from "./heirs.js";
import type { Hosts } from "./hosts.js";
import { compareClaims, registrationOf } from "./locations.js";
import type { ListenerParts } from "./parts.js";
import type { Sessions } from "./sessions.js";
import type { Resident } from "./tables.js";
import type { Unicasts } from "./unicast.js";

const RETRY_MS = 10_000;
/** A source counts on from at most this. An invented count could otherwise outgrow the wire, and spoil whole parcels. */
const MAX_CARRIED_COUNT = 2 ** 47;

interface MigrationParts extends ListenerParts {
  departures: Departures;
  claims: Claims;
  unicasts: Unicasts;
  sessions: Sessions;
  hosts: Hosts;
}

/**
 * Moves a listener. Its station stops handing over and waits for the verdicts in hand. In one transaction it then gives
 * the listener up and sends the hand-off. A move is never rolled back, so there is never a second owner.
 */
export class Migration {
  constructor(private readonly parts: MigrationParts) {}

  /** Starts a move. The reply comes once the listener has arrived. */
  migrate(caller: Caller, { listener, to, state }: Params["migrate"]): Results["migrate"] | undefined {
    const { directory, residents, locations, outbox, inbox } = this.parts;
    const station = directory.station(to);
    const location = locations.of(listener);
    // A freed name keeps its streams here, but there is no listener to move.
    const resident = location?.phase === "vacant" && residents.owns(listener) ? undefined : residents.get(listener);
    // A program repeats the call when the reply was lost.
    if (!resident && locations.wentTo(listener) === station) return {};
    if (!resident) throw new Refusal("unknown_listener", `No unicast listener "${listener}" lives at this station.`);
    const isMoving = resident.stage === "leaving" || resident.stage === "left";
    if (isMoving && resident.other !== station)
      throw new Refusal("already_moving", `"${listener}" is already moving to ${directory.name(resident.other!)}.`);
    if (station === directory.self) throw new Refusal("invalid_params", `"${listener}" is at ${to} already.`);
    // Events still in hand may change the state, so a repeat renews it until the hand-off is sealed.
    if (!isMoving || (resident.stage === "leaving" && state !== undefined)) {
      outbox.admitListener(state?.length ?? 0);
      residents.set(listener, { ...resident, stage: "leaving", other: station, state });
      inbox.handover.setClosing(listener, true);
    }
    this.parts.departures.addCaller(listener, caller);
  }

  arrive(from: number, handOff: HandOff): void {
    const { listener, epoch, state, unicastFrom, lanes, castSeq } = handOff;
    const { directory, locations, residents, inbox, claims, unicasts, publisher, departures } = this.parts;
    if (!isValidBody({ format: "json", bytes: Buffer.from(state ?? "0") })) return;
    const location: Location = {
      ...termsOf(handOff),
      ...{ epoch, station: directory.self, phase: "moving", registration: registrationOf(handOff) },
      lived: livedAfter({ station: from, lived: handOff.lived }, directory.self),
    };
    const known = locations.of(listener);
    const isNewUse = known?.phase === "vacant" && known.registration !== location.registration;
    const order = known && !isNewUse ? compareClaims(location, known) : 1;
    if (order < 0 || (order === 0 && residents.owns(listener))) return;
    // The listener has come back before the receipt for its hand-off did.
    if (residents.get(listener)?.stage === "left") departures.finish(listener);
    else if (residents.owns(listener)) {
      this.parts.sessions.supersede(listener, directory.self);
      departures.evict(listener, from);
    }
    residents.set(listener, { stage: "arrived", unicastFrom, state, other: from });
    inbox.listenerStreams.install(handOff);
    const cappedLanes = lanes.map((lane) => ({ ...lane, count: Math.min(lane.count, MAX_CARRIED_COUNT) }));
    unicasts.arrive(listener, cappedLanes);
    publisher.resume(listener, Math.min(castSeq, MAX_CARRIED_COUNT));
    claims.replace(listener, location, true);
    locations.mark(listener, { wasHere: true, yielded: undefined });
    unicasts.relocated(listener, location, location);
    this.parts.hosts.arrived(listener);
  }

  advance(): void {
    const { residents, inbox, outbox, directory, departures } = this.parts;
    for (const listener of [...residents.moving]) {
      const resident = residents.get(listener)!;
      if (resident.stage === "leaving") this.dropUnapproved(listener);
      if (resident.stage === "leaving" && !inbox.listenerStreams.hasInHand(listener))
        this.sendHandOff(listener, resident);
      const outcome = resident.stage === "left" ? outbox.outcomeOf(resident.handOff!) : "pending";
      if (outcome === "pending") continue;
      const lost = `${directory.name(resident.other!)} could not take "${listener}". Register it again with takeover.`;
      departures.finish(listener, outcome === "fail" ? new Refusal("unknown_station", lost) : undefined);
      if (outcome === "fail") residents.set(listener, { ...resident, stage: "stranded" });
      else this.parts.locations.setWentTo(listener, resident.other!);
    }
  }

  /** Waiting for an operator would stop the move, and the box that sent the events may have been captured. */
  private dropUnapproved(listener: string): void {
    const count = this.parts.inbox.approvals.dropUnapproved(listener);
    const text = `"${listener}" is moving, so its events from a removed or replaced box were dropped unapproved: ${count}`;
    if (count > 0) this.parts.context.outputs.warn(text);
  }

  private sendHandOff(listener: string, resident: Resident): void {
    const { context, directory, locations, residents, inbox, claims, unicasts, publisher, departures } = this.parts;
    const { state, unicastFrom } = resident;
    const station = resident.other!;
    if (!directory.has(station)) {
      residents.set(listener, { ...resident, stage: "live", other: undefined });
      inbox.handover.setClosing(listener, false);
      return departures.reply(listener, new Refusal("unknown_station", `${directory.name(station)} has left the net.`));
    }
    // A move's epoch is at least 2, because a sender takes epoch 0 or 1 at another station for a rival's claim.
    const present = locations.of(listener)!;
    const { registration } = present;
    const epoch = Math.max(present.epoch, 1) + 1;
    const moved = { ...present, epoch, station, phase: "moving", lived: livedAfter(present, station) } as const;
    const location = this.parts.heirs.warrant(listener, present, moved);
    const { streams, forgotten } = inbox.listenerStreams.snapshot(listener);
    const asSource = { lanes: unicasts.depart(listener), castSeq: publisher.seqOf(listener) };
    const who = { listener, epoch, registration, ...termsOf(location) };
    const handOff: HandOff = { kind: "hand-off", ...who, state, unicastFrom, streams, ...asSource, forgotten };
    const id = this.parts.outbox.sendToGateway(station, handOff);
    if (id === undefined) return context.timers.wakeAt(context.timers.nowMs + RETRY_MS);
    for (const from of inbox.listenerStreams.remove(listener))
      this.parts.peers.sendLocation(from, listener, provenFrom(location, Infinity));
    residents.set(listener, { stage: "left", unicastFrom, state, other: station, handOff: id });
    claims.record(listener, location, true);
    this.parts.sessions.disconnect(listener);
  }
}
