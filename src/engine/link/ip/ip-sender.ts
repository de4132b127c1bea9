import { frameOverhead } from "../../../../protocol/frame.js";
import { PART_BYTES } from "../../../../protocol/records.js";
import { ensureIn, PRECEDENCE_RANKS, RoundRobin } from "../../base/index.js";
import type { HopResult } from "../../custody/index.js";
import type { Neighbour } from "../../neighbours/index.js";
import { byLastSent } from "../flight.js";
import { Flights } from "../flights.js";
import { BLANK_FRAME, type Outgoing } from "../frame-writer.js";
import { packFrames, packQuestions, smallBytesOn, type PlannedFrame } from "../packing.js";
import type { Hearing, Pace, Sender, SenderParts, Urgency } from "../sender.js";
import type { Terms } from "../supply.js";
import { statedRate } from "./bottleneck.js";
import { Congestion, type Answer } from "./congestion.js";
import { RateLimiter } from "./rate-limiter.js";

/** On a faster link than this, compressing takes longer than sending. */
const COMPRESS_BELOW_BIT_RATE = 20_000_000;
/** Beacons go to an address that a station called in from for this long after it was last heard. */
const ADDRESS_KEPT_MS = 600_000;
const MAX_RETRY_MS = 10_000;
/** Every fourth retry carries data, in case the station hears without answering. */
const BLIND_EVERY = 4;
/** A step looks at every station with work. Above this many, retries share steps, to keep the cost linear. */
const CROWD = 64;
const MAX_MULTICAST_FRAMES_A_STEP = 64;
/** How far sending may run ahead of the link's stated rate. */
const AHEAD_MS = 150;
/** The share of a paced step's lateness that the next one still allows for. */
const LATENESS_KEPT = 0.9;

/** Sends over IP: each neighbour has a congestion window and a pace, and answers come while sending goes on. */
export class IpSender implements Sender {
  readonly flights: Flights;
  private readonly windows = new Map<Neighbour, Congestion>();
  private readonly toAnswer = new Set<Neighbour>();
  private readonly toReview = new Map<Neighbour, Answer>();
  /** All neighbours and multicast share the link's stated rate, and take turns at it. */
  private readonly uplink: RateLimiter;
  private readonly turns = new RoundRobin<number | "multicast">();
  /** When pacing next lets frames out, and how late such steps have lately come. A slow disk must not slow the pace. */
  private refillAtMs = Infinity;
  private lateMs = 0;

  constructor(private readonly parts: SenderParts) {
    const { link, writer, channel } = parts;
    this.uplink = new RateLimiter(statedRate(channel));
    this.flights = new Flights(parts, writer, {
      audience: (station) => [station],
      overheadBytes: (audience) => frameOverhead(audience, [], 0),
      frameBytes: () => channel.mtu,
      risk: () => 0.3,
      maxLoss: (station) => this.windows.get(link.about(station))?.randomLoss.share ?? 0,
    });
  }

  heard({ neighbour, frame, atMs, echo }: Hearing): HopResult[] {
    if (frame.asked.includes(this.parts.directory.self)) {
      this.toAnswer.add(neighbour);
      this.parts.answers.count(neighbour.station);
    }
    if (echo === undefined) return [];
    const heard = frame.items.find((item) => item.kind === "echo")?.heard;
    if (echo >= (this.toReview.get(neighbour)?.echo ?? echo)) this.toReview.set(neighbour, { echo, heard, atMs });
    return this.flights.answered(neighbour, frame.items, echo);
  }

  pull(): void {
    const { timers, channel, supply, links, link, answers, multicast } = this.parts;
    if (timers.nowMs >= this.refillAtMs)
      this.lateMs = Math.max(this.lateMs * LATENESS_KEPT, timers.nowMs - this.refillAtMs);
    this.refillAtMs = Infinity;
    for (const { station, address } of this.toAnswer) {
      const frames = answers.takeAnswer(station, channel.mtu - frameOverhead([], [station], 0));
      this.sendEach(
        frames.map((items) => ({ ...BLANK_FRAME, told: [station], items })),
        [address],
      );
    }
    for (const [neighbour, answer] of this.toReview) {
      this.ensureWindow(neighbour).answered(answer);
      this.flights.review(neighbour, answer.echo);
    }
    this.toAnswer.clear();
    this.toReview.clear();
    for (const [neighbour, window] of this.windows) {
      if (!link.neighbours.has(neighbour.station)) this.windows.delete(neighbour);
      else if (window.deadlineMs <= timers.nowMs) this.timeOut(neighbour, window);
    }
    for (const precedence of PRECEDENCE_RANKS) {
      const first = multicast.next?.precedence === precedence ? ["multicast" as const] : [];
      for (const hop of this.turns.inOrder([...first, ...supply.hops(precedence)])) {
        if (hop === "multicast") this.sendMulticast(precedence);
        else if (links.tries(link, hop)) this.serve(link.ensureNeighbour(hop), precedence);
      }
    }
    for (const window of this.windows.values()) timers.wakeAt(window.deadlineMs);
    timers.wakeAt(this.refillAtMs);
  }

  tryToAnnounce(_: Urgency, takeFrames: () => Outgoing[], address?: string): boolean {
    this.sendEach(takeFrames(), address === undefined ? new Set([undefined, ...this.knownAddresses]) : [address]);
    return true;
  }

  stop(): void {
    for (const { station } of this.windows.keys()) this.flights.doubtAll(station);
    this.windows.clear();
  }

  pace(station: number): Pace {
    const { link, channel } = this.parts;
    const window = this.windows.get(link.about(station)) ?? new Congestion(channel);
    const bytesPerMs = Math.min(
      window.framesPerMs * channel.mtu,
      window.bottleneck.limiter.rate,
      channel.bitRate / 8000,
    );
    return { roundTripMs: window.roundTripMs ?? 100, bytesPerMs };
  }

  private get knownAddresses(): Set<string | undefined> {
    const { timers, link } = this.parts;
    const isRecent = ({ heardAtMs = -Infinity }: Neighbour): boolean => heardAtMs + ADDRESS_KEPT_MS > timers.nowMs;
    return new Set([...link.neighbours.values()].filter(isRecent).map(({ address }) => address));
  }

  private get isPaced(): boolean {
    return this.uplink.rate < Infinity;
  }

  /** An undefined address stands for the configured peers. */
  private sendEach(frames: Outgoing[], addresses: Iterable<string | undefined>): void {
    const seal = (frame: Outgoing): Uint8Array => this.parts.writer.seal(frame);
    for (const to of addresses) this.transmit(frames.map(seal), to);
  }

  /** Sends a frame at a time, so that at a stated rate nothing more urgent finds a queue. */
  private sendMulticast(precedence: number): void {
    const { timers, multicast, channel } = this.parts;
    const known = this.knownAddresses;
    for (let left = MAX_MULTICAST_FRAMES_A_STEP; left > 0 && this.uplinkRoomBytes >= 0; left--) {
      const [frame] = multicast.prepare(channel, 1, precedence);
      if (!frame) break;
      this.sendEach([frame], known.size > 0 ? known : [undefined]);
      multicast.sent(channel, frame, !this.isPaced);
      if (this.isPaced) this.turns.served("multicast");
    }
    multicast.share.rest(channel);
    const dueAtMs = multicast.next?.dueAtMs ?? Infinity;
    timers.wakeAt(timers.nowMs < dueAtMs ? dueAtMs : Math.max(this.uplink.refillAtMs(AHEAD_MS), timers.nowMs));
  }

  private ensureWindow(neighbour: Neighbour): Congestion {
    return ensureIn(this.windows, neighbour, () => new Congestion(this.parts.channel));
  }

  private timeOut(neighbour: Neighbour, window: Congestion): void {
    const { timers, random, writer } = this.parts;
    window.timedOut(timers.nowMs);
    this.flights.doubtAll(neighbour.station);
    if (neighbour.isSilent) return;
    neighbour.unanswered(timers.nowMs);
    writer.counters.unanswered++;
    const pauseMs = Math.min(20 * 1.6 ** neighbour.failures, MAX_RETRY_MS);
    const atMs = timers.nowMs + pauseMs * (0.5 + random.fraction() / 2);
    const gridMs = 2 ** Math.floor(Math.log2(pauseMs / 4));
    neighbour.pause(this.windows.size > CROWD ? Math.ceil(atMs / gridMs) * gridMs : atMs);
  }

  private serve(neighbour: Neighbour, precedence: number): void {
    const { timers, channel } = this.parts;
    const { flights } = this;
    const { station, failures, isSilent } = neighbour;
    const window = this.ensureWindow(neighbour);
    const terms = this.terms(neighbour);
    const overheadBytes = frameOverhead([station], [], 0);
    const isFailing = failures > 0 && !isSilent;
    if (isFailing && !window.isIdle) return;
    if (isFailing && timers.nowMs < neighbour.askAtMs) return timers.wakeAt(neighbour.askAtMs);
    const isBlind = isFailing && failures % BLIND_EVERY === 0;
    if (isBlind) flights.makeWay(station, precedence, terms);
    if (isBlind || (isFailing && flights.legs(station, precedence).length === 0))
      flights.draw(station, precedence, terms);
    if (isFailing && !isBlind) {
      const frame = packQuestions(
        flights.launchAll(station, precedence),
        overheadBytes,
        channel.mtu,
        smallBytesOn(channel),
      );
      return this.send(neighbour, precedence, frame.pieces.length > 0 ? [frame] : []);
    }
    if (!isFailing) this.parts.supply.drawAhead(station, precedence, terms);
    for (let hasDrawn = true; hasDrawn;) {
      flights.budget(neighbour, precedence);
      const launched = flights.launchAll(station, precedence);
      if (isBlind) for (const flight of launched.sort(byLastSent)) flights.topUp(flight, station);
      let roomBytes = this.roomBytes(window);
      const frames: PlannedFrame[] = [];
      for (const frame of packFrames(launched, { stations: [station], overheadBytes, frameBytes: channel.mtu })) {
        if (frames.length >= window.room || roomBytes < 0) break;
        roomBytes -= frame.bytes + channel.framingBytes;
        frames.push(frame);
      }
      if (frames[0] && window.isIdle && !isFailing && !isSilent) {
        const isLong = frames.length > 1 || frames[0].pieces.some(({ flight }) => !flight.isWhole);
        if (window.bottleneck.needsShortFrame(isLong)) frames.unshift({ pieces: [], bytes: overheadBytes });
      }
      this.send(neighbour, precedence, frames);
      const hasRoom = !isFailing && window.room > 0 && this.roomBytes(window) >= 0;
      hasDrawn = hasRoom ? flights.draw(station, precedence, terms) : false;
    }
    if (!isFailing && !isSilent) {
      if (window.askAtMs <= timers.nowMs) this.send(neighbour, precedence, [{ pieces: [], bytes: overheadBytes }]);
      timers.wakeAt(window.askAtMs);
    }
    const refillAtMs = Math.max(window.refillAtMs(this.lateMs), this.uplink.refillAtMs(AHEAD_MS));
    if (window.room > 0 && this.roomBytes(window) < 0 && timers.nowMs < refillAtMs)
      this.refillAtMs = Math.min(this.refillAtMs, refillAtMs);
  }

  private get uplinkRoomBytes(): number {
    return this.uplink.roomBytes(this.parts.timers.nowMs, AHEAD_MS);
  }

  private roomBytes(window: Congestion): number {
    return Math.min(window.roomBytes(this.parts.timers.nowMs, this.lateMs), this.uplinkRoomBytes);
  }

  private send(neighbour: Neighbour, precedence: number, planned: PlannedFrame[]): void {
    const { station, failures, address } = neighbour;
    const window = this.ensureWindow(neighbour);
    if (planned.length === 0) return;
    const { timers, writer, channel } = this.parts;
    const frames = planned.map((plan) => {
      const frame = writer.nextFrame;
      const sealed = writer.seal({
        ...BLANK_FRAME,
        precedence,
        asked: [station],
        items: this.flights.fill(plan, frame),
      });
      window.sent({ frame, atMs: timers.nowMs, bytes: sealed.length + channel.framingBytes });
      return sealed;
    });
    if (this.isPaced) this.turns.served(station);
    // The station may have moved, so every other retry goes to the configured peers.
    this.transmit(frames, failures % 2 === 0 ? address : undefined);
  }

  private transmit(frames: Uint8Array[], to: string | undefined): void {
    const { timers, channel, writer } = this.parts;
    for (const { length } of frames) this.uplink.add(timers.nowMs, length + channel.framingBytes);
    writer.transmit(frames, to);
  }

  private terms({ answeredAtMs, failures, seemsAbsent }: Neighbour): Terms {
    const { channel, links, link } = this.parts;
    // Until the station answers here, the parcel may yet have to cross a radio.
    const isUnproven = links.all.length > 1 && (answeredAtMs === undefined || failures > 0);
    const effort = isUnproven || channel.bitRate < COMPRESS_BELOW_BIT_RATE ? "quick" : "none";
    const windowBytes = (failures > 0 ? 2 : 64) * PART_BYTES;
    // Sealing rewrites a message's record of all its recipients, so that is done once for many absent ones.
    const shares = (other: number): boolean => seemsAbsent && link.parked.has(other);
    return { contentBytes: PART_BYTES, effort, windowBytes, windowParcels: 256, shares };
  }
}
