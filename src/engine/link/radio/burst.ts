import { frameAirMs } from "../../../../protocol/airtime.js";
import { frameOverhead, type Frame, type Item } from "../../../../protocol/frame.js";
import { seemsAbsent, type Neighbour } from "../../neighbours/index.js";
import { sum, type Flight } from "../flight.js";
import type { Flights } from "../flights.js";
import { packFrames, packQuestions, type Plan, type PlannedFrame } from "../packing.js";
import type { SenderParts } from "../sender.js";
import { MAX_COPIES, type RadioFrameSizing } from "./radio-frame-sizing.js";

const RESERVE_BYTES = 5;

/** `question`: one short frame. `blind`: a little data for a station that does not answer. */
export type BurstKind = "data" | "question" | "blind";

/** One burst of ours: one precedence, one audience. It is planned afresh for each frame, so late work can join. */
export class Burst {
  readonly firstFrame: number;
  asked: number[] = [];
  airMs = 0;
  /** Airtime of more urgent multicast that has gone in it. */
  lentMs = 0;
  more = false;
  ended = false;
  /** Set on a question that opens the way for a long burst. */
  reserveMs = 0;
  private told: number[] = [];
  private audience: number[] = [];
  private frames = 0;
  /** The last frame had only questions. */
  private asking = false;

  constructor(
    private readonly parts: SenderParts,
    private readonly flights: Flights,
    private readonly sizing: RadioFrameSizing,
    readonly lead: Neighbour,
    readonly precedence: number,
    public kind: BurstKind,
    private readonly limitMs: number,
    private readonly wasLastLost: boolean,
  ) {
    this.firstFrame = parts.writer.nextFrame;
  }

  get leftMs(): number {
    return this.limitMs - this.airMs - this.lentMs;
  }

  /** Chooses the audience and draws enough work. Returns the airtime wanted, 0 if there is nothing to send. */
  prepare(): number {
    const { link, context } = this.parts;
    const { lead, precedence } = this;
    const draw = (plannedMs = 0): boolean =>
      this.flights.draw(lead.station, precedence, this.sizing.termsWithin(plannedMs));
    if (lead.silent) this.flights.budget(lead, precedence);
    if (this.kind === "blind") this.flights.makeWay(lead.station, precedence, this.sizing.terms);
    if (this.kind === "blind" || this.flights.legs(lead.station, precedence).length === 0) draw();
    this.flights.launchAll(lead.station, precedence);
    const first = this.ordered()[0];
    if (!first) return 0;
    this.audience = first.waiting.filter((station) => this.sizing.terms.shares(station));
    const answers = (neighbour: Neighbour): boolean =>
      !neighbour.silent && (neighbour === lead || neighbour.askAtMs <= context.timers.nowMs);
    this.asked = this.audience.filter((station) => answers(link.about(station)));
    this.told = this.audience.filter((station) => !this.asked.includes(station));
    for (const station of this.asked) this.flights.doubtAll(station);
    if (this.kind === "blind") for (const flight of this.carried()) this.flights.topUp(flight, lead.station);
    let plan = this.plan(Infinity);
    while (this.kind === "data" && !plan.more && draw(this.airMsOf(plan.frames))) plan = this.plan(Infinity);
    return this.airMsOf(plan.frames);
  }

  /** The airtime of the data that could follow a question. */
  planDataMs(): number {
    return this.airMsOf(this.planData(Infinity).frames);
  }

  /** Undefined if all that was left to send has gone away. */
  takeFrame(allowanceMs: number): Frame | undefined {
    const { supply, link, traits } = this.parts;
    const { lead, precedence, asked, told } = this;
    const { terms } = this.sizing;
    let plan = this.plan(allowanceMs);
    // Drawing late packs what came meanwhile into one parcel.
    if (
      this.kind === "data" &&
      plan.frames.length <= 1 &&
      !plan.more &&
      this.flights.draw(lead.station, precedence, terms)
    ) {
      plan = this.plan(allowanceMs);
    }
    const [frame, ...rest] = [...plan.frames, ...this.padding(plan.frames, allowanceMs)];
    if (!frame) return undefined;
    const items: Item[] = this.flights.fill(frame, this.firstFrame);
    if (this.reserveMs > 0) items.push({ kind: "reserve", ms: this.reserveMs });
    this.frames++;
    this.asking = frame.pieces.every(({ block }) => block === undefined);
    this.airMs += frameAirMs(traits, frame.bytes);
    this.ended = rest.length === 0;
    this.more = plan.more || this.reserveMs > 0 || supply.canDraw(lead.station, precedence, terms);
    const repeat = asked.some((station) => link.about(station).failures > 0);
    return { precedence, remainingMs: this.airMsOf(rest), more: this.more, repeat, asked, told, items };
  }

  /** If every frame of a short burst is lost, nobody answers. Questions at its end are a cheap guard against that. */
  private padding(planned: readonly PlannedFrame[], allowanceMs: number): PlannedFrame[] {
    const frames = this.frames + planned.length;
    // If only the long frames are being lost, a short one gets the answer that shows it.
    const sounding = this.kind === "data" && this.wasLastLost && !this.asking;
    if (frames === 0 || (frames >= MAX_COPIES && !sounding) || this.asked.length === 0 || seemsAbsent(this.lead))
      return [];
    const question = this.question();
    const affordable = (allowanceMs - this.airMsOf(planned)) / this.airMsOf([question]);
    const wanted = Math.max(this.sizing.copies(this.lead.station, question.bytes) - frames, Number(sounding));
    const count = Math.min(wanted, Math.floor(affordable));
    return question.pieces.length > 0 ? Array.from({ length: count }, () => question) : [];
  }

  private question(): PlannedFrame {
    const overheadBytes = frameOverhead(this.asked, this.told, this.limitMs) + (this.reserveMs > 0 ? RESERVE_BYTES : 0);
    return packQuestions(
      this.carried(),
      overheadBytes,
      this.sizing.frameBytes(this.audience),
      this.kind === "question" && this.reserveMs === 0,
    );
  }

  private airMsOf(frames: readonly PlannedFrame[]): number {
    return sum(frames.map(({ bytes }) => frameAirMs(this.parts.traits, bytes)));
  }

  private ordered(): Flight[] {
    const flights = this.flights.to(this.lead.station, this.precedence);
    // A station that never acknowledges must still get the later parcels.
    return this.kind === "blind"
      ? flights.sort((a, b) => (a.sentAtMs < b.sentAtMs ? -1 : Number(a.sentAtMs > b.sentAtMs)))
      : flights;
  }

  /** Everyone addressed keeps the slices of a frame, so a flight joins only if it is meant for all of them. */
  private carried(): Flight[] {
    const { audience } = this;
    const outside = (station: number): boolean => !audience.includes(station) && this.sizing.terms.shares(station);
    return this.ordered().filter(
      (flight) => audience.every((station) => flight.progress.has(station)) && !flight.waiting.some(outside),
    );
  }

  private plan(allowanceMs: number): Plan {
    if (this.kind !== "question") return this.planData(allowanceMs);
    this.flights.launchAll(this.lead.station, this.precedence);
    const frame = this.question();
    const goes = this.frames === 0 && frame.pieces.length > 0 && this.airMsOf([frame]) <= allowanceMs;
    return { frames: goes ? [frame] : [], more: false };
  }

  private planData(allowanceMs: number): Plan {
    const { link, traits } = this.parts;
    const { lead, audience } = this;
    const overheadBytes = frameOverhead(this.asked, this.told, this.limitMs);
    const frameBytes = this.sizing.frameBytes(audience);
    const neighbours = audience.map((station) => link.about(station));
    for (const neighbour of neighbours) if (neighbour.silent) this.flights.budget(neighbour, this.precedence);
    this.flights.launchAll(lead.station, this.precedence);
    const served = neighbours.filter((neighbour) => neighbour === lead || neighbour.silent || neighbour.failures < 2);
    const admits = (frames: readonly PlannedFrame[], bytes: number): boolean => {
      const plannedMs = this.airMsOf(frames) + frameAirMs(traits, bytes);
      return plannedMs <= allowanceMs && (plannedMs <= this.leftMs || this.frames + frames.length === 0);
    };
    return packFrames(this.carried(), {
      stations: served.map(({ station }) => station),
      overheadBytes,
      frameBytes,
      admits,
    });
  }
}
