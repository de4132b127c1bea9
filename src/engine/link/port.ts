import type { LinkTraits } from "../../../protocol/airtime.js";
import { Refusal } from "../../../protocol/api/errors.js";
import type { LinkFault, LinkInfo } from "../../../protocol/api/types.js";
import { Malformed } from "../../../protocol/cbor.js";
import { decodeFrame, isAnswer, parcelId, type Frame, type Item } from "../../../protocol/frame.js";
import type { HopHeader } from "../../../protocol/hop-seal.js";
import type { Caller, Context } from "../base/index.js";
import type { Forwarder, HopResult } from "../custody/index.js";
import {
  HAIL,
  type Directory,
  type Freshness,
  type Keyring,
  type Membership,
  type ReplayGuard,
} from "../membership/index.js";
import { ReturnDetector, timingOf, type Links, type LinkView, type Neighbour } from "../neighbours/index.js";
import { shortestIntervalMs, type Router } from "../routing/index.js";
import type { Storage, Table } from "../storage/index.js";
import { Answers } from "./answers.js";
import { BeaconSender } from "./beacon-sender.js";
import { FrameWriter } from "./frame-writer.js";
import { Hails } from "./hails.js";
import { IpSender } from "./ip/ip-sender.js";
import { LinkTest } from "./link-test.js";
import { MulticastSender, type CastSupply } from "./multicast-sender.js";
import { DutyCycle } from "./radio/duty-cycle.js";
import { releaseLedgers } from "./radio/ledgers.js";
import { RadioSender } from "./radio/radio-sender.js";
import type { Reassembler } from "./reassembler.js";
import { RosterSync } from "./roster-sync.js";
import type { Sender } from "./sender.js";
import type { ReceivedParcel, Supply } from "./supply.js";
import type { Ledger } from "./tables.js";

/** What all links have in common. */
export interface PortParts {
  context: Context;
  storage: Storage;
  membership: Membership;
  directory: Directory;
  keyring: Keyring;
  links: Links;
  router: Router;
  guard: ReplayGuard;
  reassembler: Reassembler;
  supply: Supply;
  forwarder: Forwarder;
  ledgers: Table<Ledger>;

  casts: CastSupply;
}

/** What one frame brought. */
export interface News {
  station: number;
  acknowledgements: HopResult[];
  parcels: ReceivedParcel[];
  casts: ReceivedParcel[];
  /** The station is back after a restart, a silence or an absence. */
  returned: boolean;
  hello?: Item & { kind: "hello" };
}

/** The engine's end of one link: it opens what is heard, and has a sender while the link is up. */
export class Port {
  readonly writer: FrameWriter;
  sender: Sender | undefined;
  private readonly answers: Answers;
  private readonly rosterSync: RosterSync;
  private readonly hails: Hails;
  private readonly beaconSender: BeaconSender;
  private readonly caster: MulticastSender;
  private readonly returnDetector = new ReturnDetector();
  private duty: DutyCycle | undefined;
  private test: LinkTest | undefined;
  private whyDown: { reason: string; fault?: LinkFault } = { reason: "starting" };
  /** While radio silence is being announced: when it starts, announced or not. */
  private silenceByMs: number | undefined;

  constructor(
    private readonly parts: PortParts,
    readonly link: LinkView,
  ) {
    const { context, keyring, directory, router } = parts;
    this.writer = new FrameWriter(context, keyring, link.name);
    this.answers = new Answers(parts.reassembler);
    this.rosterSync = new RosterSync(context, directory, keyring, parts.membership);
    this.hails = new Hails(context, directory, router.table, router.on(link));
    this.caster = new MulticastSender(context, link, parts.casts);
    this.beaconSender = new BeaconSender(
      context,
      directory,
      parts.membership.sealer.firstSerial,
      router.on(link),
      this.rosterSync,
      this.hails,
    );
  }

  /** How long an urgent word may have to wait for the channel. */
  get longestWaitMs(): number {
    const { traits } = this.link;
    return traits?.medium === "radio" ? timingOf(traits).burstMs + 4 * timingOf(traits).turnMs : 0;
  }

  up(traits: LinkTraits): void {
    const { link, writer, answers, caster } = this;
    const parts = { ...this.parts, link, traits, writer, answers, caster };
    this.abandonTest();
    link.traits = traits;
    const names = parts.links.all.map(({ name }) => name);
    this.duty =
      traits.dutyCycle &&
      new DutyCycle(parts.context, parts.storage, parts.ledgers, link.name, names, traits.dutyCycle);
    releaseLedgers(
      parts.ledgers,
      names.filter((name) => name !== link.name),
      parts.context.timers.poweredMs,
    );
    this.sender = traits.medium === "ip" ? new IpSender(parts) : new RadioSender(parts, this.duty);
    this.resume();
  }

  down(reason: string, fault?: LinkFault): void {
    this.link.traits = this.sender = undefined;
    this.whyDown = { reason, fault };
    this.abandonTest();
  }

  setEmcon(on: boolean, announce: boolean): void {
    this.link.emcon = on;
    this.sender?.stop();
    this.silenceByMs = on && announce ? this.parts.context.timers.nowMs + this.longestWaitMs : undefined;
    if (on) this.abandonTest();
    else this.resume();
  }

  beginTest(caller: Caller, station: number, forMs: number | undefined): void {
    const { context, directory } = this.parts;
    const { link, duty } = this;
    if (!link.traits || link.emcon) throw this.hindrance();
    if (this.test) throw new Refusal("busy", `${link.name} is being tested already. Wait for that test to end.`);
    const names = { link: link.name, to: directory.name(station) };
    this.test = new LinkTest(context, {
      caller,
      neighbour: link.ensureNeighbour(station),
      names,
      forMs,
      traits: link.traits,
      duty,
    });
  }

  /** A test does not outlast its caller. */
  closed(connection: number): void {
    if (this.test?.terms.caller.connection === connection) this.test = undefined;
  }

  /** Sends a beacon ahead of everything else. False while it waits for the channel. */
  beaconNow(): boolean {
    const { sender, link } = this;
    return (
      sender !== undefined && link.traits !== undefined && !link.emcon && this.beaconSender.sayNow(sender, link.traits)
    );
  }

  /** We have a new roster. Neighbours in reach of the station that gave it to us are left to that one. */
  offerRoster(giver: number | undefined): void {
    const { directory, keyring } = this.parts;
    const { traits, neighbours } = this.link;
    const served = giver === undefined ? undefined : neighbours.get(giver)?.report?.hears;
    this.rosterSync.clear();
    this.hails.clear();
    for (const { station, generation, report, address } of traits ? neighbours.values() : []) {
      if (
        generation === undefined ||
        station === giver ||
        served?.has(station) ||
        !directory.has(station) ||
        !keyring.hasGeneration(generation)
      )
        continue;
      const version = report?.rosterVersion ?? directory.since(station);
      if (version < directory.roster.version && version >= directory.since(station))
        this.rosterSync.noticed({ station, version, generation, address }, giver === undefined ? 0 : this.spreadMs);
    }
  }

  receive(bytes: Uint8Array, from: string | undefined, atMs: number): News | undefined {
    this.writer.log.add(bytes, "in", atMs);
    const opened = this.open(bytes);
    if (!opened) return undefined;
    const { header, frame, freshness, generation } = opened;
    const { station } = header;
    const { directory, keyring, router } = this.parts;
    if (!freshness.late) this.noteRoster(station, frame, generation, from);
    if (generation === HAIL) return this.hailed(station, frame, from);
    if (generation !== keyring.generation) return void this.writer.counters.foreign++;
    this.writer.counters.framesReceived++;
    this.writer.counters.bytesReceived += bytes.length;
    const neighbour = this.link.ensureNeighbour(station);
    const hello = frame.items.find((item) => item.kind === "hello");
    if (freshness.newRun) router.on(this.link).forget(neighbour);
    const returned =
      !freshness.late && this.meet(neighbour, frame, from, atMs, freshness.newRun || hello !== undefined);
    for (const called of frame.asked) router.on(this.link).called(called, neighbour, frame.repeat);
    const asked = frame.asked.includes(directory.self);
    const mine = asked || frame.told.includes(directory.self);
    if (asked) this.answers.asked(station, header.counter, freshness.late);
    const parcels: ReceivedParcel[] = [];
    for (const item of mine ? frame.items : []) {
      if (item.kind === "probe") this.answers.probed(station, item, atMs);
      if (item.kind === "tally") this.test?.heard(station, item, atMs);
      const parcel = this.take(station, item, asked && !freshness.late);
      if (parcel) parcels.push(parcel);
    }
    const counter = mine ? frame.items.find((item) => item.kind === "echo")?.counter : undefined;
    const echo = counter === undefined ? undefined : this.writer.echoed(counter);
    const acknowledgements =
      this.sender?.heard({ neighbour, frame, bytes: bytes.length, atMs, missed: freshness.missed, echo }) ?? [];
    const casts = frame.items
      .filter((item) => item.kind === "cast")
      .flatMap((item) => this.caster.heard(station, item) ?? []);
    return { station, acknowledgements, parcels, casts, returned, hello };
  }

  overran(frames: number): void {
    this.writer.counters.overrun += frames;
  }

  /** There is no room to relay a parcel that this neighbour has just completed. */
  refuse(station: number, { bytes }: ReceivedParcel): void {
    const id = parcelId(bytes);
    this.parts.reassembler.forget(station, id, bytes.length);
    this.answers.refuse(station, id);
  }

  pull(): void {
    const { context } = this.parts;
    const { sender, link } = this;
    if (this.silenceByMs !== undefined) {
      const isSaid = !sender || this.beaconSender.saySilent(sender);
      if (!isSaid && context.timers.nowMs < this.silenceByMs) return context.timers.wakeAt(this.silenceByMs);
      this.silenceByMs = undefined;
      context.outputs.add({ kind: "quiet", link: link.name });
    }
    if (!sender || !link.traits || link.emcon) return;
    this.beaconSender.pull(sender, link.traits);
    const before = this.writer.nextFrame;
    sender.pull();
    if (this.writer.nextFrame > before) this.beaconSender.spoke();
    if (this.test?.pull(sender) === false) this.test = undefined;
    // The sender may have just come free.
    this.beaconSender.pull(sender, link.traits);
  }

  info(): LinkInfo {
    const { name, traits, emcon } = this.link;
    const counters = { ...this.writer.counters, airtimeMs: Math.round(this.writer.counters.airtimeMs) };
    if (!traits) return { name, up: false, ...this.whyDown, emcon, counters };
    const airtimeLeftMs = this.duty && Math.floor(this.duty.leftMs());
    return { name, up: true, emcon, mtu: traits.mtu, bitRate: traits.bitRate, airtimeLeftMs, counters };
  }

  private get spreadMs(): number {
    return this.link.traits ? shortestIntervalMs(this.link.traits, this.link.usable.size) / 2 : 0;
  }

  private hindrance(): Refusal {
    const { name, emcon, traits } = this.link;
    if (emcon)
      return new Refusal("emcon", `${name} is under EMCON, and a test transmits. End it with: wilco emcon off`);
    return new Refusal(
      "link_down",
      traits ? `${name} has restarted. Test again.` : `${name} is down: ${this.whyDown.reason}`,
    );
  }

  private abandonTest(): void {
    this.test?.refuse(this.hindrance());
    this.test = undefined;
  }

  private resume(): void {
    this.beaconSender.resume();
    for (const neighbour of this.link.neighbours.values()) neighbour.forgive();
  }

  private open(
    bytes: Uint8Array,
  ): { header: HopHeader; frame: Frame; freshness: Freshness; generation: number } | undefined {
    const { keyring, guard } = this.parts;
    const drop = (counter: "damaged" | "foreign" | "replayed"): undefined => void this.writer.counters[counter]++;
    const unsealed = keyring.openHop(bytes);
    if (typeof unsealed === "string") return drop(unsealed);
    const { header, plain, generation } = unsealed;
    if (header.station === keyring.self) return drop("replayed");
    // Whoever holds a past key or the hail key can use any number and counter with it, so those prove nothing.
    const freshness =
      generation === keyring.generation
        ? guard.admit(header.station, header.counter)
        : { missed: 0, late: false, newRun: false };
    if (!freshness) return drop("replayed");
    try {
      return { header, frame: decodeFrame(plain), freshness, generation };
    } catch (error) {
      if (error instanceof Malformed) return drop("damaged");
      throw error;
    }
  }

  /** This is all that a frame under a past key can do. */
  private noteRoster(station: number, frame: Frame, generation: number, address: string | undefined): void {
    const { version: ours } = this.parts.directory.roster;
    const version = frame.items.find((item) => item.kind === "routes")?.rosterVersion;
    if (generation === this.parts.keyring.generation)
      this.rosterSync.heardAt(station, generation, (version ?? 0) >= ours);
    if (version !== undefined && version < ours && version >= this.parts.directory.since(station))
      this.rosterSync.noticed({ station, version, generation, address }, this.spreadMs);
    if (frame.asked.length === 0 && frame.told.length === 1 && !isAnswer(frame))
      this.rosterSync.overheard(frame.told[0]!, 4 * this.spreadMs);
  }

  /** Beyond what one under a past key can, a frame under the hail key can prompt a hail or bring an introduction. */
  private hailed(station: number, frame: Frame, address: string | undefined): News {
    const { self, roster } = this.parts.directory;
    const version = frame.items.find((item) => item.kind === "routes")?.rosterVersion ?? 0;
    if (version > roster.version) this.hails.heardLater(address, this.spreadMs);
    const [item] = frame.told.includes(self) ? frame.items : [];
    const bytes = item && this.hails.collect(station, item);
    const parcels = bytes ? [{ bytes, ageSeconds: 0, again: false, isIntroduction: true }] : [];
    return { station, acknowledgements: [], parcels, casts: [], returned: false };
  }

  /** Returns whether the station is back. */
  private meet(
    neighbour: Neighbour,
    frame: Frame,
    address: string | undefined,
    atMs: number,
    restarted: boolean,
  ): boolean {
    const { router, keyring, directory } = this.parts;
    const silent = frame.items.some((item) => item.kind === "silent");
    // Only radio frames say whether they are a repeat.
    const callsAfresh = this.link.traits?.medium === "radio" && !frame.repeat && frame.asked.includes(directory.self);
    const isBack = this.returnDetector.hear(neighbour, atMs, callsAfresh);
    const away = isBack || (neighbour.failures > 0 && neighbour.generation !== keyring.generation);
    const returned = !silent && (restarted || away || neighbour.silent);
    Object.assign(neighbour, { silent, heardAtMs: atMs, address, generation: keyring.generation });
    if (returned) neighbour.forgive();
    if (frame.remainingMs === 0) neighbour.heardBurst(atMs);
    router.heardFrom(neighbour.station, neighbour.station, 0);
    for (const item of frame.items) {
      if (item.kind === "routes" || item.kind === "hears" || item.kind === "missed" || item.kind === "loss")
        router.heard(this.link, neighbour, item);
    }
    return returned;
  }

  private take(station: number, item: Item, echoed: boolean): ReceivedParcel | undefined {
    const { reassembler } = this.parts;
    switch (item.kind) {
      case "rider":
        return { bytes: item.parcel, ageSeconds: 0, again: false };
      case "whole": {
        const { parcel: bytes, ageSeconds } = item;
        const id = parcelId(bytes);
        const again = !reassembler.markComplete(station, id, bytes.length);
        this.answers.mention(station, id, bytes.length, bytes.length, echoed);
        return { bytes, ageSeconds, again };
      }
      case "slice": {
        const bytes = reassembler.add(station, item);
        this.answers.mention(station, item.id, item.size, item.bytes.length, false);
        return bytes && { bytes, ageSeconds: item.ageSeconds, again: false };
      }
      case "ask":
        return void this.answers.mention(station, item.id, item.size, item.sliceBytes, false);
      default:
        return undefined;
    }
  }
}
