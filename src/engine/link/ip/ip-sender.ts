import { frameOverhead } from "../../../../protocol/frame.js";
import { PART_BYTES } from "../../../../protocol/records.js";
import { PRECEDENCE_RANKS } from "../../base/index.js";
import type { HopResult } from "../../custody/index.js";
import type { Neighbour } from "../../neighbours/index.js";
import { Flights } from "../flights.js";
import { BLANK_FRAME, type Outgoing } from "../frame-writer.js";
import { loadOf, packFrames, packQuestions, type PlannedFrame } from "../packing.js";
import type { Announcement, Hearing, Pace, Sender, SenderParts } from "../sender.js";
import type { Terms } from "../supply.js";
import { statedRate } from "./bottleneck.js";
import { Congestion } from "./congestion.js";
import { Uplink } from "./uplink.js";

/** On a faster link than this, compressing takes longer than sending. */
const COMPRESS_BELOW_BIT_RATE = 20_000_000;
/** Beacons go to an address that a station called in from for this long after it was last heard. */
const ADDRESS_KEPT_MS = 600_000;
const LONGEST_RETRY_MS = 10_000;
/** Every so many retries, data goes out in case the station hears without answering. */
const BLIND_EVERY = 4;
/** A step looks at every station that has work. Past this many, retries share steps, or the cost would be their square. */
const CROWD = 64;
/** In place of a station's number, so that multicast takes its turn at a stated rate. */
const MULTICAST = 0;
const CAST_FRAMES_A_STEP = 64;

/** Sends over IP: each neighbour has a congestion window and a pace, and answers come while sending goes on. */
export class IpSender implements Sender {
  readonly flights: Flights;
  private readonly windows = new Map<Neighbour, Congestion>();
  private readonly toAnswer = new Set<Neighbour>();
  private readonly toReview = new Map<Neighbour, { echo: number; atMs: number; arrivedBytes: number }>();
  private readonly uplink: Uplink;

  constructor(private readonly parts: SenderParts) {
    const { context, link, supply, writer, traits } = parts;
    this.uplink = new Uplink(traits);
    this.flights = new Flights(context, link, supply, parts.forwarder, writer, {
      audience: (station) => [station],
      overheadBytes: (audience) => frameOverhead(audience, [], 0),
      frameBytes: () => traits.mtu,
      risk: () => 0.3,
      mostLoss: (station) => this.windows.get(link.about(station))?.bottleneck.lossShare ?? 0,
    });
  }

  get largestFrameBytes(): number {
    return this.parts.traits.mtu;
  }

  heard({ neighbour, frame, atMs, echo }: Hearing): HopResult[] {
    if (frame.asked.includes(this.parts.directory.self)) this.toAnswer.add(neighbour);
    if (echo === undefined) return [];
    neighbour.answered(atMs);
    const { results, lostAfter, arrivedBytes } = this.flights.answered(neighbour, frame.items, echo);
    this.noteLoss(neighbour, lostAfter);
    const earlier = this.toReview.get(neighbour);
    this.toReview.set(neighbour, {
      echo: Math.max(echo, earlier?.echo ?? 0),
      atMs,
      arrivedBytes: arrivedBytes + (earlier?.arrivedBytes ?? 0),
    });
    return results;
  }

  carrier(): void {}

  pull(): void {
    const { context, supply, links, link, caster } = this.parts;
    for (const neighbour of this.toAnswer) this.answer(neighbour);
    for (const [neighbour, { echo, atMs, arrivedBytes }] of this.toReview) {
      this.ensureWindow(neighbour).answered(echo, arrivedBytes, atMs);
      this.noteLoss(neighbour, this.flights.review(neighbour, echo));
    }
    this.toAnswer.clear();
    this.toReview.clear();
    for (const [neighbour, window] of this.windows) {
      if (!link.neighbours.has(neighbour.station)) this.windows.delete(neighbour);
      else if (window.deadlineMs <= context.timers.nowMs) this.timeOut(neighbour);
    }
    for (const precedence of PRECEDENCE_RANKS) {
      const casts = caster.next?.precedence === precedence ? [MULTICAST] : [];
      for (const station of this.uplink.inTurn([...casts, ...supply.stations(precedence)])) {
        if (station === MULTICAST) this.cast(precedence);
        else if (links.serves(link, station)) this.serve(link.ensureNeighbour(station), precedence);
      }
    }
    for (const window of this.windows.values()) context.timers.wakeAt(window.deadlineMs);
  }

  announce(_: unknown, make: (frameBytes: number) => Announcement): boolean {
    const { frames, address } = make(this.parts.traits.mtu);
    this.sendEach(frames, address === undefined ? new Set([undefined, ...this.knownAddresses()]) : [address]);
    return true;
  }

  stop(): void {
    for (const { station } of this.windows.keys()) this.flights.doubtAll(station);
    this.windows.clear();
  }

  pace(station: number): Pace {
    const { link, traits } = this.parts;
    const window = this.windows.get(link.about(station)) ?? new Congestion(traits);
    return {
      roundTripMs: window.roundTripMs ?? 100,
      bytesPerMs: Math.min(window.framesPerMs * traits.mtu, window.bottleneck.rate, traits.bitRate / 8000),
    };
  }

  private knownAddresses(): Set<string | undefined> {
    const { context, link } = this.parts;
    const known = [...link.neighbours.values()].filter(
      ({ heardAtMs = -Infinity }) => heardAtMs + ADDRESS_KEPT_MS > context.timers.nowMs,
    );
    return new Set(known.map(({ address }) => address));
  }

  private sendEach(frames: Outgoing[], addresses: Iterable<string | undefined>): void {
    for (const to of addresses)
      this.transmit(
        frames.map((frame) => this.parts.writer.seal(frame)),
        to,
      );
  }

  /** A frame at a time, so that at a stated rate nothing more urgent finds a queue. */
  private cast(precedence: number): void {
    const { context, caster, traits } = this.parts;
    const known = this.knownAddresses();
    const isPaced = statedRate(traits) < Infinity;
    for (let left = CAST_FRAMES_A_STEP; left > 0 && this.uplink.roomBytes(context.timers.nowMs) >= 0; left--) {
      const [frame] = caster.plan(traits, { frameBytes: traits.mtu, mostFrames: 1, above: precedence + 1 });
      if (!frame) break;
      this.sendEach([frame], known.size > 0 ? known : [undefined]);
      caster.sent(traits, frame, !isPaced);
      this.uplink.served(MULTICAST);
    }
    caster.rest(traits);
    const { next } = caster;
    if (!next) return;
    const { timers } = context;
    const readyAtMs = caster.readyAtMs(next);
    timers.wakeAt(timers.nowMs < readyAtMs ? readyAtMs : Math.max(this.uplink.refillAtMs, timers.nowMs));
  }

  private ensureWindow(neighbour: Neighbour): Congestion {
    let window = this.windows.get(neighbour);
    if (!window) this.windows.set(neighbour, (window = new Congestion(this.parts.traits)));
    return window;
  }

  private noteLoss(neighbour: Neighbour, frame: number | undefined): void {
    if (frame !== undefined) this.ensureWindow(neighbour).lost(frame, this.parts.writer.nextFrame - 1);
  }

  private answer({ station, address }: Neighbour): void {
    const { answers, writer, traits } = this.parts;
    const frames = answers.take(station, traits.mtu - frameOverhead([], [station], 0), () => []);
    this.transmit(
      frames.map((items) => writer.seal({ ...BLANK_FRAME, told: [station], items })),
      address,
    );
  }

  private timeOut(neighbour: Neighbour): void {
    const { context, writer } = this.parts;
    this.ensureWindow(neighbour).timedOut(context.timers.nowMs);
    this.flights.doubtAll(neighbour.station);
    if (neighbour.silent) return;
    neighbour.unanswered(context.timers.nowMs);
    writer.counters.unanswered++;
    const pauseMs = Math.min(20 * 1.6 ** neighbour.failures, LONGEST_RETRY_MS);
    const atMs = context.timers.nowMs + pauseMs * (0.5 + context.random.fraction() / 2);
    const slotMs = 2 ** Math.floor(Math.log2(pauseMs / 4));
    neighbour.askAtMs = this.windows.size > CROWD ? Math.ceil(atMs / slotMs) * slotMs : atMs;
  }

  private serve(neighbour: Neighbour, precedence: number): void {
    const { context, traits } = this.parts;
    const { station, failures } = neighbour;
    const window = this.ensureWindow(neighbour);
    const failing = failures > 0 && !neighbour.silent;
    if (failing && !window.idle) return;
    if (failing && context.timers.nowMs < neighbour.askAtMs) return context.timers.wakeAt(neighbour.askAtMs);
    const terms = this.terms(neighbour);
    const overheadBytes = frameOverhead([station], [], 0);
    const blind = failing && failures % BLIND_EVERY === 0;
    if (blind) this.flights.makeWay(station, precedence, terms);
    if (failing && (blind || this.flights.legs(station, precedence).length === 0))
      this.flights.draw(station, precedence, terms);
    if (failing && !blind) {
      const frame = packQuestions(this.flights.launchAll(station, precedence), overheadBytes, traits.mtu, true);
      return this.send(neighbour, precedence, frame.pieces.length > 0 ? [frame] : []);
    }
    do {
      if (neighbour.silent) this.flights.budget(neighbour, precedence);
      const flights = this.flights.launchAll(station, precedence);
      if (blind)
        for (const flight of flights.sort((a, b) => a.sentAtMs - b.sentAtMs)) this.flights.topUp(flight, station);
      let roomBytes = this.roomBytes(window);
      const admits = (frames: readonly PlannedFrame[], bytes: number): boolean => {
        const fits = frames.length < window.room && roomBytes >= 0;
        roomBytes -= bytes + traits.framingBytes;
        return fits;
      };
      const { frames } = packFrames(flights, { stations: [station], overheadBytes, frameBytes: traits.mtu, admits });
      if (frames.length > 0 && window.idle && !failing && !neighbour.silent) {
        const long = frames.length > 1 || frames[0]!.pieces.some(({ flight }) => !flight.whole);
        if (window.bottleneck.needsSounding(long)) frames.unshift({ pieces: [], bytes: overheadBytes });
      }
      this.send(neighbour, precedence, frames);
    } while (
      !failing &&
      window.room > 0 &&
      this.roomBytes(window) >= 0 &&
      this.flights.draw(station, precedence, terms)
    );
    const refillAtMs = Math.max(window.bottleneck.refillAtMs, this.uplink.refillAtMs);
    if (window.room > 0 && this.roomBytes(window) < 0 && context.timers.nowMs < refillAtMs)
      context.timers.wakeAt(refillAtMs);
  }

  private roomBytes(window: Congestion): number {
    const { nowMs } = this.parts.context.timers;
    return Math.min(window.roomBytes(nowMs), this.uplink.roomBytes(nowMs));
  }

  private send(neighbour: Neighbour, precedence: number, planned: PlannedFrame[]): void {
    if (planned.length === 0) return;
    const { context, writer, traits } = this.parts;
    const window = this.ensureWindow(neighbour);
    const [asked, told] = [[neighbour.station], []];
    const frames = planned.map((plan) => {
      const frame = writer.nextFrame;
      const items = this.flights.fill(plan, frame);
      const sealed = writer.seal({ precedence, remainingMs: 0, more: false, repeat: false, asked, told, items });
      window.sent({
        frame,
        atMs: context.timers.nowMs,
        bytes: sealed.length + traits.framingBytes,
        loadBytes: loadOf(plan),
      });
      return sealed;
    });
    this.uplink.served(neighbour.station);
    // It may have moved, so every other retry goes to the configured peers.
    this.transmit(frames, neighbour.failures % 2 === 0 ? neighbour.address : undefined);
  }

  private transmit(frames: Uint8Array[], to: string | undefined): void {
    this.uplink.sent(frames, this.parts.context.timers.nowMs);
    this.parts.writer.transmit(frames, to);
  }

  private terms(neighbour: Neighbour): Terms {
    const { traits, links } = this.parts;
    // Until the station answers here, the parcel may yet have to cross a radio.
    const unproven = links.all.length > 1 && (neighbour.answeredAtMs === undefined || neighbour.failures > 0);
    return {
      contentBytes: PART_BYTES,
      effort: unproven || traits.bitRate < COMPRESS_BELOW_BIT_RATE ? "quick" : "none",
      windowBytes: neighbour.failures > 0 ? 2 * PART_BYTES : 64 * PART_BYTES,
      windowParcels: 256,
      shares: () => false,
    };
  }
}
