import type { Item } from "../../../protocol/frame.js";
import { ensureIn, PRECEDENCE_RANKS, sum } from "../base/index.js";
import { MAX_LEGS, type HopResult, type Leg } from "../custody/index.js";
import type { Neighbour } from "../neighbours/index.js";
import { capped, Flight } from "./flight.js";
import type { FrameWriter } from "./frame-writer.js";
import { isSmall, smallBytesOn, type PlannedFrame } from "./packing.js";
import type { PortParts } from "./parts.js";
import { framesToSend } from "./redundancy.js";
import type { Terms } from "./supply.js";

/** A silent station cannot ask for more, so it is sent enough for a bad channel. */
export const SILENT = { loss: 0.25, risk: 0.01 };

/** How one kind of link carries parcels. */
export interface FrameSizing {
  /** The stations among these that one flight can serve, `station` included. */
  audience(station: number, others: number[]): number[];
  overheadBytes(audience: readonly number[]): number;
  frameBytes(audience: readonly number[]): number;
  /** The accepted chance that a round of slices of this size falls short. */
  risk(itemBytes: number, stations: number): number;
  /** The most loss to send repair for in advance, on a link that learns what became of every frame. */
  maxLoss?(station: number): number;
}

/** What one link has sent of each leg, and what its neighbours have said about it. */
export class Flights {
  /** The legs that were given up in this pull. They stay in custody until the step has been told. */
  readonly givenUp: HopResult[] = [];
  private readonly byLeg = new WeakMap<Leg, Map<number, Flight>>();

  constructor(
    private readonly parts: Pick<PortParts, "timers" | "random" | "link" | "supply" | "forwarder">,
    private readonly writer: FrameWriter,
    private readonly sizing: FrameSizing,
  ) {}

  /** Oldest first, after any that go ahead. */
  legs(station: number, precedence: number): Leg[] {
    const legs: Leg[] = [];
    let ahead = 0;
    for (const leg of this.parts.forwarder.legs.of(station, precedence)) {
      if (this.givenUp.some((result) => result.leg === leg && result.hop === station)) continue;
      if (leg.parcel.record.isAhead) legs.splice(ahead++, 0, leg);
      else legs.push(leg);
      if (legs.length === MAX_LEGS) break;
    }
    return legs;
  }

  /** The flights to a station, at one precedence or at all. */
  to(station: number, precedence?: number): Flight[] {
    if (precedence === undefined) return PRECEDENCE_RANKS.flatMap((rank) => this.to(station, rank));
    return this.legs(station, precedence).flatMap((leg) => this.find(leg, station) ?? []);
  }

  /** Gives a flight to each leg that has none. Returns the flights of all the legs. */
  launchAll(station: number, precedence: number): Flight[] {
    return this.legs(station, precedence).map((leg) => this.find(leg, station) ?? this.launch(leg, station));
  }

  /** Draws a parcel from the supply. The legs that were given up leave their room in the window to it. */
  draw(station: number, precedence: number, terms: Terms): boolean {
    const leaving = this.givenUp.filter(
      ({ leg, hop }) => hop === station && leg.parcel.record.precedence === precedence,
    );
    const windowParcels = terms.windowParcels + leaving.length;
    const windowBytes = terms.windowBytes + sum(leaving.map(({ leg }) => leg.parcel.size));
    return this.parts.supply.draw(station, precedence, { ...terms, windowParcels, windowBytes });
  }

  /** Turns a planned frame into items. `awaitedFrom` is the first frame whose echo covers them. */
  fill({ pieces }: PlannedFrame, awaitedFrom: number): Item[] {
    return pieces.map(({ flight, block }) => {
      const { size, sliceBytes, sources } = flight.cut;
      for (const progress of flight.progress.values()) [progress.awaitedFrom, progress.isUnsure] = [awaitedFrom, false];
      if (block === undefined) return { kind: "ask", id: flight.id, size, sliceBytes };
      if (flight.slicesSent >= sources) this.writer.addRepair();
      return flight.takeItem(block, this.writer.nextFrame, this.parts.timers);
    });
  }

  /** Applies one frame of an answer. Returns the legs that it ends. */
  answered(neighbour: Neighbour, items: readonly Item[], echo: number): HopResult[] {
    const { station } = neighbour;
    const open = new Set(PRECEDENCE_RANKS.flatMap((rank) => this.legs(station, rank)));
    const byId = new Map([...open].map((leg) => [leg.id, leg]));
    const results: HopResult[] = [];
    const end = (leg: Leg, kind: HopResult["kind"], flight: Flight | undefined): void => {
      open.delete(leg);
      results.push({ leg, hop: station, kind });
      if (flight && kind === "taken") noteTaken(flight, neighbour);
    };
    for (const item of items) {
      if (item.kind !== "taken" && item.kind !== "need" && item.kind !== "refused") continue;
      const leg = byId.get(item.id);
      if (!leg || !open.has(leg)) continue;
      const flight = this.find(leg, station);
      const arrivedBytes = flight ? noteArrival(flight, station, item.kind === "need" ? item.counts : [0]) : 0;
      if (arrivedBytes > 0 && item.kind !== "refused") leg.parcel.progressedAtMs = this.parts.timers.nowMs;
      if (item.kind !== "need") end(leg, item.kind, flight);
      else if (flight && echo >= (flight.of(station).awaitedFrom ?? Infinity))
        this.takeNeed(flight, neighbour, item.counts);
    }
    for (const leg of open) {
      const flight = this.find(leg, station);
      if (flight?.carriedIn.includes(echo)) end(leg, "taken", flight);
    }
    return results;
  }

  /** Ends an answer. What it did not mention was lost, or the mention was. */
  review(neighbour: Neighbour, echo: number): void {
    for (const flight of this.to(neighbour.station)) {
      const { awaitedFrom, need, sent } = flight.of(neighbour.station);
      if (echo < (awaitedFrom ?? Infinity)) continue;
      if (sum(need) <= 2 && sum(sent) > 0) this.takeNeed(flight, neighbour, need);
      else this.doubt(flight, neighbour.station);
    }
  }

  /** For when no answer is on its way: each flight that has run out of quota must be asked about. */
  doubtAll(station: number): void {
    for (const flight of this.to(station)) this.doubt(flight, station);
  }

  discount(station: number): void {
    for (const flight of this.to(station)) flight.of(station).isDiscounted = sum(flight.of(station).sent) > 0;
  }

  /** Gives up the oldest leg if it has been sent often and the window is full. The station may listen in silence. */
  makeWay(station: number, precedence: number, terms: Terms): void {
    const [oldest] = this.launchAll(station, precedence);
    const isSpent = oldest && oldest.slicesSent >= framesToSend(oldest.cut.sources, SILENT.loss, SILENT.risk);
    if (isSpent && this.parts.supply.isBackedUp(station, precedence, terms)) this.giveUp(oldest.leg, station);
  }

  /** Allows some fresh repair slices for a station that may be listening without answering. */
  topUp(flight: Flight, station: number): void {
    const progress = flight.of(station);
    if (sum(progress.quota) === 0) progress.quota = progress.need.map((need) => Math.ceil(need / 3));
  }

  /** Gives a silent station its fixed budget of each leg, and gives up the legs whose budget is spent. */
  budget({ station, isSilent, loss }: Neighbour, precedence: number): void {
    for (const flight of isSilent ? this.launchAll(station, precedence) : []) {
      const progress = flight.of(station);
      const share = Math.max(loss.share, SILENT.loss);
      // A parcel is lost with any one of its fragments.
      const risk = SILENT.risk * flight.leg.parcel.fraction;
      if (!progress.isBudgeted) progress.quota = progress.need.map((need) => framesToSend(need, share, risk));
      else if (sum(progress.quota) === 0) this.giveUp(flight.leg, station);
      progress.isBudgeted = true;
    }
  }

  /** The share of a leg that has probably reached the station. */
  share(leg: Leg, station: number): number {
    const flight = this.find(leg, station);
    if (!flight) return 0;
    const { need, sent } = flight.of(station);
    const arriving = 1 - this.parts.link.about(station).loss.share;
    const lacking = sum(need.map((count, block) => Math.max(count - sent[block]! * arriving, 0)));
    // Until the station says that it has every slice, it may still lack one.
    return 1 - Math.max(lacking, 0.5) / flight.cut.sources;
  }

  /** Only a recipient can be taken to have heard a parcel in silence. A relay must acknowledge it. */
  private giveUp(leg: Leg, hop: number): void {
    const recipients = leg.recipientsByHop.get(hop);
    if (recipients?.size === 1 && recipients.has(hop)) this.givenUp.push({ leg, hop, kind: "unheard" });
  }

  private find(leg: Leg, station: number): Flight | undefined {
    return this.byLeg.get(leg)?.get(station);
  }

  private launch(leg: Leg, station: number): Flight {
    const { sizing } = this;
    const { wasTried } = leg.parcel;
    const flights = ensureIn(this.byLeg, leg, () => new Map<number, Flight>());
    const others = [...leg.recipientsByHop.keys()].filter((hop) => hop !== station && !flights.has(hop));
    const members = sizing.audience(station, others);
    const repairOffset = wasTried ? Math.floor(this.parts.random.fraction() * 128) : 0;
    const flight = new Flight(leg, members, sizing.frameBytes(members), sizing.overheadBytes(members), repairOffset);
    for (const member of members) {
      flights.set(member, flight);
      if (wasTried && !flight.isWhole) flight.of(member).isUnsure = true;
      else this.setQuota(flight, member);
    }
    return flight;
  }

  private setQuota(flight: Flight, station: number): void {
    const { waiting, itemBytes, cut } = flight;
    const progress = flight.of(station);
    const loss = Math.min(this.parts.link.about(station).loss.share, this.sizing.maxLoss?.(station) ?? 1);
    // Any block that falls short costs another round, and so does any station that needs as much as this one.
    const alike = waiting.filter((other) => sum(flight.of(other).need) === sum(progress.need)).length;
    const risk = 1 - (1 - this.sizing.risk(itemBytes, waiting.length)) ** (1 / (Math.max(alike, 1) * cut.blocks));
    progress.quota = progress.need.map((need) => framesToSend(need, loss, risk));
    progress.isUnsure = progress.isBudgeted = false;
  }

  private doubt(flight: Flight, station: number): void {
    if (sum(flight.of(station).quota) > 0) return;
    if (isSmall(flight, smallBytesOn(this.parts.link.channel!))) this.setQuota(flight, station);
    else flight.of(station).isUnsure = true;
  }

  /** Takes an up-to-date count of what the neighbour lacks. */
  private takeNeed(flight: Flight, { station, loss }: Neighbour, counts: readonly number[]): void {
    const progress = flight.of(station);
    const before = progress.need;
    const sent = progress.sent.map((count) => (progress.isDiscounted ? 0 : count));
    flight.reported(station, counts);
    // A block that is complete does not tell how many of its spare slices arrived.
    const counted = sum(
      sent.map((count, block) => (progress.need[block]! > 0 ? count : Math.min(count, before[block]!))),
    );
    const lost = Math.min(Math.max(counted - (sum(before) - sum(progress.need)), 0), counted);
    loss.reported(counted, lost, flight.itemBytes);
    this.setQuota(flight, station);
    // Slices that were cut for a better channel may never get through, and slices cut for a worse one waste airtime.
    const frameBytes = this.sizing.frameBytes(flight.members);
    const isMisfit = frameBytes < flight.itemBytes / 2 || frameBytes > flight.frameBytes * 2;
    if (isMisfit && sum(progress.need) * 2 > flight.cut.sources)
      for (const member of flight.members) this.byLeg.get(flight.leg)?.delete(member);
  }
}

/** Returns the bytes that have arrived since the station last said what it lacks. */
function noteArrival(flight: Flight, station: number, counts: readonly number[]): number {
  const progress = flight.of(station);
  const [before, lacking] = [progress.lacking, sum(capped(counts, progress.need))];
  if (lacking > 0) progress.lacking = lacking;
  return Math.max(before - lacking, 0) * flight.itemBytes;
}

/** Counts the slices of a leg that was taken. Its spare slices are assumed to have been lost at the usual rate. */
function noteTaken(flight: Flight, { station, loss }: Neighbour): void {
  const { need, sent, isDiscounted } = flight.of(station);
  const spare = Math.max(sum(sent) - sum(need), 0);
  if (!isDiscounted) loss.reported(sum(sent), Math.min(spare, loss.share * sum(sent)), flight.itemBytes);
}
