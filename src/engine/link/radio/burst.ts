import { frameOverhead } from "../../../../protocol/frame.js";
import { ensureIn, sum } from "../../base/index.js";
import type { Neighbour } from "../../neighbours/index.js";
import { byLastSent, type Flight } from "../flight.js";
import type { Outgoing } from "../frame-writer.js";
import { loadOf, packFrames, packQuestions, smallBytesOn, type PlannedFrame } from "../packing.js";
import { fitBurst, type RadioFrame, type RadioPlan } from "./burst-fitting.js";
import { MAX_COPIES } from "./radio-frame-sizing.js";
import type { RadioParts } from "./radio-parts.js";

const RESERVE_BYTES = 5;
const ROUNDING_MS = 0.01;

/** What a burst is to do. */
export interface BurstOrder {
  /** The station that the burst is opened for. Others join it if they wait for the same legs. */
  lead: Neighbour;
  precedence: number;
  /** `question`: one short frame. `blind`: a little data for a station that does not answer. */
  kind: "data" | "question" | "blind";
  limitMs: number;
  /** The last burst of data for the lead got no answer. */
  followsLoss: boolean;
}

/** One burst of ours: one precedence, one audience. It is planned afresh for each frame, so late work can join. */
export class Burst {
  readonly lead: Neighbour;
  readonly precedence: number;
  readonly firstFrame: number;
  kind: BurstOrder["kind"];
  asked: number[] = [];
  /** The airtime of its own frames, and of more urgent multicast that has gone between them. */
  airMs = 0;
  lentMs = 0;
  more = false;
  isEnded = false;
  /** Set on a question that reserves the channel for a long burst. */
  reserveMs = 0;
  /** Some frame has carried more than questions. */
  hasSentData = false;
  private told: number[] = [];
  private audience: number[] = [];
  private frames = 0;
  private readonly bases = new Map<Flight, number>();
  /** The last frame had only questions. */
  private hasJustAsked = false;
  /** The last frame, with its number, and the rest of the burst as those who heard it reckon. */
  private sent: { frame: RadioFrame; number: number; remainingMs: number } | undefined;

  constructor(
    private readonly parts: RadioParts,
    private readonly order: BurstOrder,
  ) {
    ({ lead: this.lead, precedence: this.precedence, kind: this.kind } = order);
    this.firstFrame = parts.writer.nextFrame;
  }

  get hasBegun(): boolean {
    return this.airMs + this.lentMs > 0;
  }

  get leftMs(): number {
    return this.order.limitMs - this.airMs - this.lentMs;
  }

  /** The airtime of the frames that are planned now. */
  get plannedMs(): number {
    return this.airMsOf(this.plan(Infinity).frames);
  }

  /** Chooses the audience and draws enough work. Returns the airtime wanted, or 0 if there is nothing to send. */
  prepare(): number {
    const { timers, link, flights, sizing } = this.parts;
    const { lead, precedence, kind } = this;
    const draw = (plannedMs: number): boolean => flights.draw(lead.station, precedence, sizing.termsWithin(plannedMs));
    flights.budget(lead, precedence);
    if (kind === "blind") flights.makeWay(lead.station, precedence, sizing.terms);
    if (kind === "blind" || flights.legs(lead.station, precedence).length === 0) draw(0);
    flights.launchAll(lead.station, precedence);
    const [first] = this.ordered;
    if (!first) return 0;
    this.audience = first.waiting.filter((station) => sizing.terms.shares(station));
    const mayAnswer = ({ station, isSilent, askAtMs }: Neighbour): boolean =>
      !isSilent && (station === lead.station || (askAtMs <= timers.nowMs && !link.parked.has(station)));
    this.asked = this.audience.filter((station) => mayAnswer(link.about(station)));
    this.told = this.audience.filter((station) => !this.asked.includes(station));
    for (const station of this.asked) flights.doubtAll(station);
    if (kind === "blind") for (const flight of this.carried) flights.topUp(flight, lead.station);
    for (;;) {
      const { frames, more } = this.plan(Infinity);
      const hasDrawn = kind === "data" && !more ? draw(this.airMsOf(frames)) : false;
      if (!hasDrawn) return this.airMsOf(frames);
    }
  }

  /** Plans the data that could follow a question, and returns its airtime. */
  planDataMs(): number {
    return this.airMsOf(this.planData(Infinity).frames);
  }

  /** Undefined if all that was left to send has gone away. */
  takeFrame(allowanceMs: number): Outgoing | undefined {
    const { supply, link, writer, flights, sizing } = this.parts;
    const { lead, precedence, asked, told, reserveMs } = this;
    let plan = this.plan(allowanceMs);
    // The next parcel is drawn only at the last frame, so that it packs all that has come meanwhile.
    if (this.kind === "data" && plan.frames.length <= 1 && !plan.more) {
      const hasDrawn = flights.draw(lead.station, precedence, sizing.terms);
      if (hasDrawn) plan = this.plan(allowanceMs);
    }
    const [frame, ...rest] = [...plan.frames, ...this.padding(plan.frames, allowanceMs)];
    if (!frame) return undefined;
    const { isContinuation } = frame;
    const remainingMs = isContinuation ? this.sent!.remainingMs - this.airMsOf([frame]) : this.airMsOf(rest);
    // A continuation cannot say that the burst has grown, so a new row must begin.
    if (remainingMs + ROUNDING_MS < this.airMsOf(rest)) {
      this.sent = undefined;
      return this.takeFrame(allowanceMs);
    }
    this.sent = { frame, number: writer.nextFrame, remainingMs };
    const items = flights.fill(frame, this.firstFrame);
    if (reserveMs > 0) items.push({ kind: "reserve", ms: reserveMs });
    this.frames++;
    this.hasJustAsked = loadOf(frame) === 0;
    this.hasSentData ||= !this.hasJustAsked;
    this.airMs += this.airMsOf([frame]);
    this.isEnded = rest.length === 0;
    const isDataToFollow =
      this.kind === "data" && this.carried.some(({ slicesSent }) => slicesSent === 0) && this.isEnded;
    this.more = plan.more || isDataToFollow || reserveMs > 0 || supply.canDraw(lead.station, precedence, sizing.terms);
    const repeat = asked.some((station) => link.about(station).failures > 0);
    return { precedence, remainingMs, more: this.more, repeat, asked, told, items, isContinuation };
  }

  /** Cheap questions for the end of a short burst. If every frame of a burst is lost, nobody answers. */
  private padding(planned: readonly PlannedFrame[], allowanceMs: number): RadioFrame[] {
    const frames = this.frames + planned.length;
    // If only the long frames are being lost, a short one gets the answer that shows it.
    const endsWithQuestion = planned.length > 0 ? loadOf(planned.at(-1)!) === 0 : this.hasJustAsked;
    const mustAsk = this.kind === "data" && this.order.followsLoss && !endsWithQuestion;
    if (frames === 0 || (frames >= MAX_COPIES && !mustAsk) || this.asked.length === 0 || this.lead.seemsAbsent)
      return [];
    const { question } = this;
    const affordable = Math.floor((allowanceMs - this.airMsOf(planned)) / this.airMsOf([question]));
    const wanted = Math.max(this.parts.sizing.copies(this.lead.station, question.bytes) - frames, Number(mustAsk));
    return question.pieces.length > 0 ? Array.from({ length: Math.min(wanted, affordable) }, () => question) : [];
  }

  private get overheadBytes(): number {
    return frameOverhead(this.asked, this.told, this.order.limitMs);
  }

  private get question(): PlannedFrame {
    const overheadBytes = this.overheadBytes + (this.reserveMs > 0 ? RESERVE_BYTES : 0);
    const frameBytes = this.parts.sizing.frameBytes(this.audience);
    const smallBytes = this.kind === "question" && this.reserveMs === 0 ? smallBytesOn(this.parts.channel) : 0;
    return packQuestions(this.carried, overheadBytes, frameBytes, smallBytes);
  }

  private airMsOf(frames: readonly PlannedFrame[]): number {
    return sum(frames.map(({ bytes }) => this.parts.channel.airMs(bytes)));
  }

  private get ordered(): Flight[] {
    const flights = this.parts.flights.to(this.lead.station, this.precedence);
    return this.kind === "blind" ? flights.sort(byLastSent) : flights;
  }

  /** Every addressee keeps a frame's slices, so a flight joins only if it is meant for all of them. */
  private get carried(): Flight[] {
    const { audience } = this;
    const isOutside = (station: number): boolean =>
      !audience.includes(station) && this.parts.sizing.terms.shares(station);
    const isForAll = ({ progress }: Flight): boolean => audience.every((station) => progress.has(station));
    return this.ordered.filter((flight) => isForAll(flight) && !flight.waiting.some(isOutside));
  }

  private plan(allowanceMs: number): RadioPlan {
    if (this.kind !== "question") return this.planData(allowanceMs);
    this.parts.flights.launchAll(this.lead.station, this.precedence);
    const { question } = this;
    const mayGo = this.frames === 0 && question.pieces.length > 0 && this.airMsOf([question]) <= allowanceMs;
    return { frames: mayGo ? [question] : [], more: false };
  }

  private planData(allowanceMs: number): RadioPlan {
    const { link, channel, writer, flights, sizing } = this.parts;
    const { lead, audience, precedence, overheadBytes } = this;
    const neighbours = audience.map((station) => link.about(station));
    for (const neighbour of neighbours) flights.budget(neighbour, precedence);
    flights.launchAll(lead.station, precedence);
    const served = neighbours.filter((neighbour) => neighbour === lead || neighbour.isSilent || neighbour.failures < 2);
    const stations = served.map(({ station }) => station);
    const packed = packFrames(this.carried, { stations, overheadBytes, frameBytes: sizing.frameBytes(audience) });
    return fitBurst(packed, channel, {
      sent: this.sent?.number === writer.nextFrame - 1 ? this.sent.frame : undefined,
      bases: (flight) => ensureIn(this.bases, flight, () => sizing.bases(flight, audience)),
      admits: (frames, airMs) => airMs <= allowanceMs && (airMs <= this.leftMs || this.frames + frames === 1),
    });
  }
}
