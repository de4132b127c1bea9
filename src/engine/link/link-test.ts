import { burstAirMs, chargedAirMs, frameAirMs, type LinkTraits } from "../../../protocol/airtime.js";
import { Refusal } from "../../../protocol/api/errors.js";
import type { LinkMeasurement } from "../../../protocol/api/link-types.js";
import { frameOverhead, PROBE_BYTES, TALLY_FRAMES, type Frame, type Item } from "../../../protocol/frame.js";
import type { Caller, Context } from "../base/index.js";
import { timingOf, type Neighbour } from "../neighbours/index.js";
import { BLANK_FRAME } from "./frame-writer.js";
import { LinkTestRecord, type Round } from "./link-test-record.js";
import type { DutyCycle } from "./radio/duty-cycle.js";
import type { Sender } from "./sender.js";

const DEFAULT_MS = { radio: 30_000, ip: 2000 };
/** Unless told how long, a slow link is tested for longer, to get this many frames. */
const SAMPLE = { frames: 30, withinMs: 120_000 };
/** The radio gets a round all at once, and a flash message or EMCON would wait behind it. */
const ROUND_MS = 4000;
const MAX_FRAMES = { radio: 16, ip: TALLY_FRAMES / 2 };
/** Enough to tell a first, a middle and a last. */
const FEWEST_FRAMES = 3;
const FEWEST_ROUNDS = 4;
const MAX_ROUNDS = 2000;
const UNANSWERED_ROUNDS = 6;
const DUTY_SHARE = 0.25;
const ANSWER_FRAME_BYTES = 48;
const IP_ROUND_TRIP_MS = 1;
/** On top of twice the expected time, since the settings under test may be far out. */
const PATIENCE_MS = 1500;
/** A channel that gives the test no turn for this many bursts ends it. */
const STARVED_BURSTS = 6;

export interface LinkTestTerms {
  caller: Caller;
  neighbour: Neighbour;
  names: Pick<LinkMeasurement, "link" | "to">;
  forMs: number | undefined;
  traits: LinkTraits;
  duty: DutyCycle | undefined;
}

/** A link test: one short frame, then a burst of full ones, and so on, each answered with a tally. */
export class LinkTest {
  private readonly record: LinkTestRecord;
  private readonly test: number;
  private readonly startedAtMs: number;
  private airLeftMs: number;
  private dueAtMs: number;

  constructor(
    private readonly context: Context,
    readonly terms: LinkTestTerms,
  ) {
    this.record = new LinkTestRecord(terms.traits);
    this.test = Math.floor(context.random.fraction() * 2 ** 16);
    this.startedAtMs = context.timers.nowMs;
    this.airLeftMs = DUTY_SHARE * (terms.duty?.leftMs() ?? Infinity);
    this.dueAtMs = context.timers.nowMs;
  }

  heard(station: number, tally: Item & { kind: "tally" }, atMs: number): void {
    const { record, terms } = this;
    if (station !== terms.neighbour.station || tally.test !== this.test) return;
    const round = record.take(tally, atMs);
    if (!round || round !== record.rounds.at(-1)) return;
    // The rest of the round may be lost, or only slower than the settings say.
    const unheard = round.first + round.count - 1 - tally.heard[0]!;
    // Over IP a neighbour answers in mid-round, and a busy one reads the rest late.
    const waitMs = terms.traits.medium === "ip" ? PATIENCE_MS : 2 * this.roundTripMs;
    this.dueAtMs = atMs + (unheard > 0 ? unheard * this.frameMs(round.frameBytes) + waitMs : 0);
  }

  /** Returns false once the caller has been answered. */
  pull(sender: Sender): boolean {
    const { context, record, terms } = this;
    if (context.timers.nowMs < this.dueAtMs) {
      context.timers.wakeAt(this.dueAtMs);
      return true;
    }
    const round = this.plan(sender.largestFrameBytes);
    const frameMs = frameAirMs(terms.traits, round.frameBytes);
    const airMs = terms.traits.dutyCycle?.eachFrame
      ? round.count * chargedAirMs(terms.traits, frameMs)
      : burstAirMs(terms.traits, round.count * frameMs);
    if (airMs > Math.min(this.airLeftMs, terms.duty?.leftMs() ?? Infinity))
      return this.finish("The duty cycle leaves too little airtime for a test. Try later.");
    const { rounds } = record;
    const hopeless =
      rounds.length - 1 - rounds.findLastIndex(({ tookMs }) => tookMs !== undefined) >= UNANSWERED_ROUNDS;
    const enough = record.answered && rounds.length >= FEWEST_ROUNDS && this.isTimeUp;
    if (hopeless || enough || rounds.length >= MAX_ROUNDS) return this.finish();
    if (!sender.announce("patient", () => ({ frames: this.frames(round), address: terms.neighbour.address }))) {
      const starvedAtMs = this.dueAtMs + STARVED_BURSTS * timingOf(terms.traits).burstMs;
      if (context.timers.nowMs >= starvedAtMs) return this.finish("The channel is too busy for a test. Try later.");
      context.timers.wakeAt(starvedAtMs);
      return true;
    }
    rounds.push(round);
    this.airLeftMs -= airMs;
    const sendingMs = round.count * this.frameMs(round.frameBytes);
    this.dueAtMs = context.timers.nowMs + 2 * (sendingMs + this.roundTripMs) + PATIENCE_MS;
    context.timers.wakeAt(this.dueAtMs);
    return true;
  }

  refuse(refusal: Refusal): void {
    this.context.outputs.add({ kind: "refusal", caller: this.terms.caller, refusal });
  }

  private get isTimeUp(): boolean {
    const { forMs, traits } = this.terms;
    const usualMs = this.record.nextSerial < SAMPLE.frames ? SAMPLE.withinMs : DEFAULT_MS[traits.medium];
    return this.context.timers.nowMs >= this.startedAtMs + (forMs ?? usualMs);
  }

  private get roundTripMs(): number {
    return this.record.roundTripMs ?? this.record.rounds[0]?.expectedMs ?? 0;
  }

  /** As measured. Until it has been, a slow round trip is taken to mean a slow link. */
  private frameMs(frameBytes: number): number {
    const { record, terms } = this;
    const slowness =
      terms.traits.medium === "radio" && record.rounds[0] ? this.roundTripMs / record.rounds[0].expectedMs : 1;
    const reckonedMs = frameAirMs(terms.traits, frameBytes) * Math.max(slowness, 1) ** 2;
    return frameBytes === record.rounds[1]?.frameBytes ? (record.frameMs ?? reckonedMs) : reckonedMs;
  }

  private plan(largestBytes: number): Round {
    const { record, context } = this;
    const { traits, neighbour } = this.terms;
    const { burstMs, accessMs, cableMs } = { ...traits, ...timingOf(traits) };
    const overheadBytes = frameOverhead([neighbour.station], [], burstMs) + PROBE_BYTES;
    const fittingBytes =
      Math.floor((burstMs / FEWEST_FRAMES) * (traits.bitRate / traits.bitsPerByte / 1000)) - traits.framingBytes;
    const isShort = record.rounds.length % 2 === 0;
    const frameBytes = isShort ? overheadBytes : Math.max(Math.min(largestBytes, fittingBytes), overheadBytes + 1);
    const wanted = record.rounds.length === 1 ? 0 : Math.floor(ROUND_MS / this.frameMs(frameBytes));
    const allowed = Math.min(Math.floor(burstMs / frameAirMs(traits, frameBytes)), MAX_FRAMES[traits.medium]);
    const count = isShort ? 1 : Math.max(Math.min(Math.max(wanted, FEWEST_FRAMES), allowed), 2);
    const legMs = (frames: number, bytes: number): number =>
      accessMs + (2 * cableMs * bytes) / traits.mtu + burstAirMs(traits, frames * frameAirMs(traits, bytes));
    const expectedMs = Math.max(legMs(count, frameBytes) + legMs(1, ANSWER_FRAME_BYTES), IP_ROUND_TRIP_MS);
    const dataBytes = frameBytes - overheadBytes;
    return { first: record.nextSerial, count, frameBytes, dataBytes, sentAtMs: context.timers.nowMs, expectedMs };
  }

  private frames({ first, count, dataBytes }: Round): Frame[] {
    return Array.from({ length: count }, (_, index) => ({
      ...BLANK_FRAME,
      asked: [this.terms.neighbour.station],
      items: [{ kind: "probe", test: this.test, serial: first + index, index, paddingBytes: dataBytes }],
    }));
  }

  /** `hindrance` ended it early, and is the answer if nothing was measured. */
  private finish(hindrance?: string): false {
    const { caller, names } = this.terms;
    const silence = `${names.to} did not answer on ${names.link}. Check that it is on, and run wilco doctor at both ends.`;
    if (this.record.answered)
      this.context.outputs.add({
        kind: "reply",
        caller,
        result: { ...names, ...this.record.measure(), suggestions: [] },
      });
    else this.refuse(hindrance ? new Refusal("busy", hindrance) : new Refusal("no_answer", silence));
    return false;
  }
}
