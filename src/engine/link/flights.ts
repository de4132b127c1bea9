import { headBytes } from "../../../protocol/cbor.js";
import { AGE_BYTES, type Item } from "../../../protocol/frame.js";
import { PRECEDENCE_RANKS, type Context } from "../base/index.js";
import { MAX_LEGS, type Forwarder, type HopResult, type Leg } from "../custody/index.js";
import type { LinkView, Neighbour } from "../neighbours/index.js";
import { Flight, sum, type Progress } from "./flight.js";
import type { FrameWriter } from "./frame-writer.js";
import { isSmall, type PlannedFrame } from "./packing.js";
import { framesToSend } from "./redundancy.js";
import type { Supply, Terms } from "./supply.js";

/** A silent station cannot ask for more, so it is sent enough for a bad channel. */
const SILENT = { loss: 0.25, risk: 0.01 };

/** How one kind of link carries parcels. */
export interface FrameSizing {
  /** The stations among these that one flight can serve, `station` included. */
  audience(station: number, others: number[]): number[];
  overheadBytes(audience: readonly number[]): number;
  frameBytes(audience: readonly number[]): number;
  /** The accepted chance that a round of slices of this size falls short. */
  risk(itemBytes: number, stations: number): number;
  /** The most loss to send repair for in advance, on a link that sees the fate of every frame. */
  mostLoss?(station: number): number;
}

/** What an answer showed. */
export interface AnswerSummary {
  results: HopResult[];
  /** The latest frame after which a loss was reported, if any was. */
  lostAfter: number | undefined;
  /** Of items that were not known to have arrived. */
  arrivedBytes: number;
}

/** What one link has sent of each parcel, and what its neighbours have said about it. */
export class Flights {
  private readonly byParcel = new WeakMap<Leg, Map<number, Flight>>();
  /** Slices lacking at the latest word, even one that came while more were on their way. */
  private readonly lacking = new WeakMap<Progress, number>();
  /** The legs that were given up in this pull. They stay in custody until the step has been told. */
  readonly givenUp: HopResult[] = [];

  constructor(
    private readonly context: Context,
    private readonly link: LinkView,
    private readonly supply: Supply,
    private readonly forwarder: Forwarder,
    private readonly writer: FrameWriter,
    private readonly sizing: FrameSizing,
  ) {}

  /** Oldest first. */
  legs(station: number, precedence: number): Leg[] {
    const legs: Leg[] = [];
    for (const leg of this.forwarder.legs.of(station, precedence)) {
      if (!this.givenUp.some((result) => result.leg === leg && result.hop === station)) legs.push(leg);
      if (legs.length === MAX_LEGS) break;
    }
    return legs;
  }

  to(station: number, precedence: number): Flight[] {
    return this.legs(station, precedence).flatMap((leg) => this.find(leg, station) ?? []);
  }

  /** Gives each leg a flight, unless it has one. Returns them all. */
  launchAll(station: number, precedence: number): Flight[] {
    return this.legs(station, precedence).map((parcel) => this.find(parcel, station) ?? this.launch(parcel, station));
  }

  /** Draws a parcel from the supply. Legs that were given up leave their room in the window to it. */
  draw(station: number, precedence: number, terms: Terms): boolean {
    const leaving = this.givenUp.filter(({ leg, hop }) => hop === station && leg.precedence === precedence);
    return this.supply.draw(station, precedence, {
      ...terms,
      windowParcels: terms.windowParcels + leaving.length,
      windowBytes: terms.windowBytes + sum(leaving.map(({ leg }) => leg.parcel.size)),
    });
  }

  /** Turns a planned frame into items. `awaitedFrom` is the first frame whose echo covers them. */
  fill({ pieces }: PlannedFrame, awaitedFrom: number): Item[] {
    return pieces.map(({ flight, block }) => {
      for (const progress of flight.progress.values()) {
        progress.awaitedFrom = awaitedFrom;
        progress.unsure = false;
      }
      if (block === undefined) return flight.askItem();
      flight.sentAtMs = this.context.timers.nowMs;
      if (flight.slicesSent >= flight.cut.sources) this.writer.repairing();
      if (flight.whole && flight.carriedIn.push(this.writer.nextFrame) > 8) flight.carriedIn.shift();
      return flight.takeItem(block);
    });
  }

  /** Applies one frame of an answer. */
  answered(neighbour: Neighbour, items: readonly Item[], echo: number): AnswerSummary {
    const { station } = neighbour;
    let arrivedBytes = 0;
    const ended = new Map<Leg, HopResult["kind"]>();
    let lostAfter: number | undefined;
    for (const item of items) {
      const parcel =
        item.kind === "taken" || item.kind === "need" || item.kind === "refused"
          ? this.forwarder.find(item.id, station)
          : undefined;
      if (!parcel || ended.has(parcel)) continue;
      const flight = this.find(parcel, station);
      if (flight) arrivedBytes += this.noteArrival(flight, station, item.kind === "need" ? item.counts : [0]);
      if (item.kind === "taken") this.taken(parcel, neighbour);
      if (item.kind === "taken" || item.kind === "refused") ended.set(parcel, item.kind);
      else if (item.kind === "need" && flight && echo >= (flight.of(station).awaitedFrom ?? Infinity)) {
        if (this.takeNeed(flight, neighbour, item.counts)) lostAfter = echo;
      }
    }
    for (const flight of this.launched(station)) {
      if (!flight.carriedIn.includes(echo) || ended.has(flight.parcel)) continue;
      ended.set(flight.parcel, "taken");
      arrivedBytes += flight.itemBytes;
      this.taken(flight.parcel, neighbour);
    }
    return { results: [...ended].map(([leg, kind]) => ({ leg, hop: station, kind })), lostAfter, arrivedBytes };
  }

  /** After a whole answer: it had no news of these flights, so what was sent of them was lost, or the news was. */
  review(neighbour: Neighbour, echo: number): number | undefined {
    let lostAfter: number | undefined;
    for (const flight of this.launched(neighbour.station)) {
      const progress = flight.of(neighbour.station);
      if (echo < (progress.awaitedFrom ?? Infinity)) continue;
      lostAfter = progress.awaitedFrom;
      if (sum(progress.need) <= 2 && sum(progress.sent) > 0) this.takeNeed(flight, neighbour, progress.need);
      else this.doubt(flight, neighbour.station);
    }
    return lostAfter;
  }

  /** No answer is on its way, so a flight that has run out of quota must be asked about. */
  doubtAll(station: number): void {
    for (const flight of this.launched(station)) this.doubt(flight, station);
  }

  discount(station: number): void {
    for (const flight of this.launched(station)) flight.of(station).discounted = sum(flight.of(station).sent) > 0;
  }

  /** A station that may be listening in silence must not be stuck behind parcels that it has long had. */
  makeWay(station: number, precedence: number, terms: Terms): void {
    const [oldest] = this.launchAll(station, precedence);
    const spent = oldest && oldest.slicesSent >= framesToSend(oldest.cut.sources, SILENT.loss, SILENT.risk);
    if (spent && this.supply.isBackedUp(station, precedence, terms)) this.giveUp(oldest.parcel, station);
  }

  /** Some fresh repair for a station that may be listening without answering. */
  topUp(flight: Flight, station: number): void {
    const progress = flight.of(station);
    if (sum(progress.quota) === 0) progress.quota = progress.need.map((need) => Math.ceil(need / 3));
  }

  /** Gives a silent station its fixed budget of each parcel, and lets go of those whose budget is spent. */
  budget(neighbour: Neighbour, precedence: number): void {
    const { station } = neighbour;
    for (const flight of this.launchAll(station, precedence)) {
      const progress = flight.of(station);
      const loss = Math.max(neighbour.loss.share, SILENT.loss);
      if (!progress.budgeted) progress.quota = progress.need.map((need) => framesToSend(need, loss, SILENT.risk));
      else if (sum(progress.quota) === 0) this.giveUp(flight.parcel, station);
      progress.budgeted = true;
    }
  }

  /** The share of a parcel that has probably reached the station. */
  share(parcel: Leg, station: number): number {
    const flight = this.find(parcel, station);
    if (!flight) return 0;
    const { need, sent } = flight.of(station);
    const arriving = 1 - this.link.about(station).loss.share;
    // Until it says that it has all, it may still lack one.
    const lacking = sum(need.map((count, block) => Math.max(count - sent[block]! * arriving, 0)));
    return 1 - Math.max(lacking, 0.5) / flight.cut.sources;
  }

  /** Only a recipient can be taken to have heard a parcel in silence. A relay must acknowledge it. */
  private giveUp(leg: Leg, hop: number): void {
    const recipients = leg.recipientsByHop.get(hop);
    if (recipients?.size === 1 && recipients.has(hop)) this.givenUp.push({ leg, hop, kind: "unheard" });
  }

  private find(parcel: Leg, station: number): Flight | undefined {
    return this.byParcel.get(parcel)?.get(station);
  }

  private launched(station: number): Flight[] {
    return PRECEDENCE_RANKS.flatMap((rank) => this.to(station, rank));
  }

  private launch(parcel: Leg, station: number): Flight {
    const flights = this.byParcel.get(parcel) ?? new Map<number, Flight>();
    this.byParcel.set(parcel, flights);
    const others = [...parcel.targets].filter((target) => target !== station && !flights.has(target));
    const members = this.sizing.audience(station, others);
    const frameBytes = this.sizing.frameBytes(members);
    const { sliceBytes, itemBytes } = cutToFit(parcel, frameBytes - this.sizing.overheadBytes(members));
    const repairOffset = parcel.tried ? Math.floor(this.context.random.fraction() * 128) : 0;
    const flight = new Flight(parcel, members, sliceBytes, itemBytes, frameBytes, repairOffset);
    for (const member of members) {
      flights.set(member, flight);
      if (parcel.tried && !flight.whole) flight.of(member).unsure = true;
      else this.plan(flight, member);
    }
    return flight;
  }

  private plan(flight: Flight, station: number): void {
    const progress = flight.of(station);
    const loss = Math.min(this.link.about(station).loss.share, this.sizing.mostLoss?.(station) ?? 1);
    // Any block that falls short costs the next round, and so does any station that needs as much as this one.
    const { waiting } = flight;
    const alike = waiting.filter((other) => sum(flight.of(other).need) === sum(progress.need)).length;
    const risk =
      1 - (1 - this.sizing.risk(flight.itemBytes, waiting.length)) ** (1 / (Math.max(alike, 1) * flight.cut.blocks));
    progress.quota = progress.need.map((need) => framesToSend(need, loss, risk));
    progress.unsure = progress.budgeted = false;
  }

  private doubt(flight: Flight, station: number): void {
    const progress = flight.of(station);
    if (sum(progress.quota) > 0) return;
    if (isSmall(flight)) this.plan(flight, station);
    else progress.unsure = true;
  }

  /** Returns the bytes that have arrived since the station last said what it lacks. */
  private noteArrival(flight: Flight, station: number, counts: readonly number[]): number {
    const progress = flight.of(station);
    const before = this.lacking.get(progress) ?? flight.cut.sources;
    const lacking = sum(progress.need.map((need, block) => Math.min(counts[block] ?? counts.at(-1)!, need)));
    if (lacking > 0) this.lacking.set(progress, lacking);
    return Math.max(before - lacking, 0) * flight.itemBytes;
  }

  /** Returns whether any slice was lost. */
  private takeNeed(flight: Flight, neighbour: Neighbour, counts: readonly number[]): boolean {
    const progress = flight.of(neighbour.station);
    const before = progress.need;
    const sent = progress.sent.map((count) => (progress.discounted ? 0 : count));
    flight.reported(neighbour.station, counts);
    // A block that is complete does not tell how many of its spare slices arrived.
    const open = sent.map((count, block) => (progress.need[block]! > 0 ? count : Math.min(count, before[block]!)));
    const lost = Math.min(Math.max(sum(open) - (sum(before) - sum(progress.need)), 0), sum(open));
    neighbour.loss.reported(sum(open), lost, flight.itemBytes);
    progress.awaitedFrom = undefined;
    this.plan(flight, neighbour.station);
    // Slices cut for a better channel may never get through, and those cut for a worse one waste it.
    const frameBytes = this.sizing.frameBytes(flight.members);
    const misfit = frameBytes < flight.itemBytes / 2 || frameBytes > flight.frameBytes * 2;
    if (misfit && sum(progress.need) * 2 > flight.cut.sources) {
      for (const member of flight.members) this.byParcel.get(flight.parcel)?.delete(member);
    }
    return lost > 0;
  }

  private taken(parcel: Leg, neighbour: Neighbour): void {
    const flight = this.find(parcel, neighbour.station);
    if (flight && !flight.of(neighbour.station).discounted) {
      const { need, sent } = flight.of(neighbour.station);
      const spare = Math.max(sum(sent) - sum(need), 0);
      neighbour.loss.reported(sum(sent), Math.min(spare, neighbour.loss.share * sum(sent)), flight.itemBytes);
    }
  }
}

/** Equal slices, so that the last one is hardly padded. */
function cutToFit(parcel: Leg, roomBytes: number): { sliceBytes: number; itemBytes: number } {
  const { size } = parcel;
  const wholeBytes = 1 + headBytes(size) + size + AGE_BYTES;
  if (wholeBytes <= roomBytes) return { sliceBytes: size, itemBytes: wholeBytes };
  const indexBytes = size <= 128 * (roomBytes - 14 - AGE_BYTES) ? 2 : 3;
  const headerBytes = 1 + 5 + headBytes(size) + indexBytes + headBytes(roomBytes) + AGE_BYTES;
  const sliceBytes = Math.ceil(size / Math.ceil(size / (roomBytes - headerBytes)));
  return { sliceBytes, itemBytes: headerBytes + sliceBytes };
}
