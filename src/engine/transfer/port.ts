import type { LinkTraits } from "../../../protocol/airtime.js";
import type { LinkInfo } from "../../../protocol/api/types.js";
import { Malformed } from "../../../protocol/cbor.js";
import { decodeFrame, parcelId, type Frame, type Item } from "../../../protocol/frame.js";
import { GENERATIONS, openHop, readHopHeader, WIRE_VERSION, type HopHeader } from "../../../protocol/hop-seal.js";
import { runTag } from "../../../protocol/records.js";
import { DutyCycle, type Ledger } from "../channel/duty-cycle.js";
import { timingOf } from "../channel/timing.js";
import type { Context } from "../context.js";
import type { Directory } from "../net/directory.js";
import type { Keyring } from "../net/keyring.js";
import type { Freshness, ReplayGuard } from "../net/replay-guard.js";
import type { Neighbour } from "../routing/neighbour.js";
import type { LinkView, Routes } from "../routing/routes.js";
import type { Table } from "../tables.js";
import { Answers } from "./answers.js";
import type { Intake } from "./intake.js";
import { IpSender } from "./ip-sender.js";
import { Outlet } from "./outlet.js";
import { RadioSender } from "./radio-sender.js";
import type { Sender } from "./sender.js";
import type { Arrived, Supply } from "./supply.js";

/** A station that is heard after this long has been away, and is worth trying again at once. */
const AWAY_MS = 20_000;
/** On a radio, a hello leaves the first slots to real traffic, which does as well. */
const HELLO_SLOTS = { after: 4, spread: 40 };

/** What all links have in common. */
export interface PortParts {
  context: Context;
  directory: Directory;
  keyring: Keyring;
  routes: Routes;
  guard: ReplayGuard;
  intake: Intake;
  supply: Supply;
  ledgers: Table<Ledger>;
}

/** What one frame brought. */
export interface News {
  station: number;
  parcels: Arrived[];
  /** The station is back after a restart, a silence or an absence. */
  returned: boolean;
  hello?: Item & { kind: "hello" };
}

/** The engine's end of one link: it opens what is heard, and has a sender while the link is up. */
export class Port {
  readonly outlet: Outlet;
  sender: Sender | undefined;
  private readonly answers: Answers;
  private duty: DutyCycle | undefined;
  private downReason = "starting";
  private helloAtMs: number | undefined;
  /** While radio silence is being announced: when it starts, announced or not. */
  private silenceByMs: number | undefined;

  constructor(
    private readonly parts: PortParts,
    readonly link: LinkView,
  ) {
    this.outlet = new Outlet(parts.context, parts.keyring, link.name);
    this.answers = new Answers(parts.intake);
  }

  up(traits: LinkTraits): void {
    const { link, outlet, answers } = this;
    const parts = { ...this.parts, link, traits, outlet, answers };
    link.traits = traits;
    this.duty = traits.dutyCycle && new DutyCycle(parts.context, parts.ledgers, link.name, traits.dutyCycle);
    this.sender = traits.medium === "ip" ? new IpSender(parts) : new RadioSender(parts, this.duty);
    this.resume();
  }

  down(reason: string): void {
    this.link.traits = this.sender = undefined;
    this.downReason = reason;
  }

  setEmcon(on: boolean, announce: boolean): void {
    const { traits } = this.link;
    this.link.emcon = on;
    this.sender?.stop();
    const waitMs = traits?.medium === "radio" ? timingOf(traits).burstMs + 4 * timingOf(traits).turnMs : 0;
    this.silenceByMs = on && announce ? this.parts.context.nowMs + waitMs : undefined;
    if (!on) this.resume();
  }

  receive(bytes: Uint8Array, from: string | undefined, atMs: number): News | undefined {
    const opened = this.open(bytes);
    if (!opened) return undefined;
    const { header, frame, freshness } = opened;
    const { station } = header;
    const { self } = this.parts.directory;
    const neighbour = this.link.neighbour(station);
    const hello = frame.items.find((item) => item.kind === "hello");
    const returned =
      !freshness.late && this.meet(neighbour, frame, from, atMs, freshness.newRun || hello !== undefined);
    const asked = frame.asked.includes(self);
    const mine = asked || frame.told.includes(self);
    if (asked) this.answers.asked(station, header.counter, freshness.late);
    const parcels = mine ? frame.items.flatMap((item) => this.take(station, item, asked && !freshness.late) ?? []) : [];
    const counter = mine ? frame.items.find((item) => item.kind === "echo")?.counter : undefined;
    const echo = counter === undefined ? undefined : this.outlet.echoed(counter);
    this.sender?.heard({ neighbour, frame, bytes: bytes.length, atMs, missed: freshness.missed, echo });
    return { station, parcels, returned, hello };
  }

  pull(): void {
    const { context } = this.parts;
    const { sender } = this;
    if (
      this.silenceByMs !== undefined &&
      (!sender || sender.announce({ kind: "silent" }, true) || context.reached(this.silenceByMs))
    ) {
      this.silenceByMs = undefined;
      context.output({ kind: "quiet", link: this.link.name });
    }
    if (!sender || this.link.emcon) return;
    const before = this.outlet.nextFrame;
    sender.pull();
    if (this.outlet.nextFrame > before && this.link.traits?.medium === "radio") this.helloAtMs = undefined;
    if (this.helloAtMs === undefined || !context.reached(this.helloAtMs)) return;
    if (sender.announce({ kind: "hello", runTag: runTag(context.run), firstSerial: context.firstSerial }, false))
      this.helloAtMs = undefined;
  }

  info(): LinkInfo {
    const { name, traits, emcon } = this.link;
    const counters = { ...this.outlet.counters, airtimeMs: Math.round(this.outlet.counters.airtimeMs) };
    if (!traits) return { name, up: false, reason: this.downReason, emcon, counters };
    const airtimeLeftMs = this.duty && Math.floor(this.duty.leftMs());
    return { name, up: true, emcon, mtu: traits.mtu, bitRate: traits.bitRate, airtimeLeftMs, counters };
  }

  /** Neighbours that gave up on us hear a hello. Stations that start together spread theirs out. */
  private resume(): void {
    const { context, directory } = this.parts;
    const { traits, neighbours } = this.link;
    const slots = HELLO_SLOTS.after + context.random.fraction() * Math.min(directory.size, HELLO_SLOTS.spread);
    this.helloAtMs = context.nowMs + (traits?.medium === "radio" ? slots * timingOf(traits).slotMs : 0);
    for (const neighbour of neighbours.values()) neighbour.forgive();
  }

  private open(bytes: Uint8Array): { header: HopHeader; frame: Frame; freshness: Freshness } | undefined {
    const { directory, keyring, guard } = this.parts;
    const { counters } = this.outlet;
    const drop = (counter: "damaged" | "foreign" | "replayed"): undefined => void counters[counter]++;
    const header = readHopHeader(bytes);
    if (!header) return drop("damaged");
    const ours = header.version === WIRE_VERSION && header.generation === keyring.generation % GENERATIONS;
    if (!ours || !directory.has(header.station)) return drop("foreign");
    const plain = openHop(keyring.hop, bytes);
    if (!plain) return drop("damaged");
    const freshness = header.station === directory.self ? undefined : guard.admit(header.station, header.counter);
    if (!freshness) return drop("replayed");
    try {
      const frame = decodeFrame(plain);
      counters.framesReceived++;
      counters.bytesReceived += bytes.length;
      return { header, frame, freshness };
    } catch (error) {
      if (error instanceof Malformed) return drop("damaged");
      throw error;
    }
  }

  /** Returns whether the station is back. */
  private meet(
    neighbour: Neighbour,
    frame: Frame,
    address: string | undefined,
    atMs: number,
    restarted: boolean,
  ): boolean {
    const silent = frame.items.some((item) => item.kind === "silent");
    const away = neighbour.failures > 0 && atMs - (neighbour.heardAtMs ?? -Infinity) > AWAY_MS;
    const returned = !silent && (restarted || away || neighbour.silent);
    neighbour.silent = silent;
    neighbour.heardAtMs = atMs;
    neighbour.address = address;
    if (returned) neighbour.forgive();
    return returned;
  }

  private take(station: number, item: Item, echoed: boolean): Arrived | undefined {
    const { intake } = this.parts;
    switch (item.kind) {
      case "rider":
        return { bytes: item.parcel, ageSeconds: 0, hops: 0 };
      case "whole": {
        const { parcel: bytes, ageSeconds, hops } = item;
        const id = parcelId(bytes);
        intake.markComplete(station, id, bytes.length);
        this.answers.mention(station, id, bytes.length, bytes.length, echoed);
        return { bytes, ageSeconds, hops };
      }
      case "slice": {
        const bytes = intake.add(station, item);
        this.answers.mention(station, item.id, item.size, item.bytes.length, false);
        return bytes && { bytes, ageSeconds: item.ageSeconds, hops: item.hops };
      }
      case "ask":
        return void this.answers.mention(station, item.id, item.size, item.sliceBytes, false);
      default:
        return undefined;
    }
  }
}
