import { burstAirMs, chargedAirMs } from "../../../protocol/airtime.js";
import { Refusal } from "../../../protocol/api/errors.js";
import { frameOverhead, PROBE_BYTES, type Frame, type Item } from "../../../protocol/frame.js";
import type { Caller } from "../base/index.js";
import type { Directory } from "../membership/index.js";
import type { Channel, LinkView, Neighbour } from "../neighbours/index.js";
import { BLANK_FRAME } from "./frame-writer.js";
import { LinkTestRecord, type Round } from "./link-test-record.js";
import type { PortParts } from "./parts.js";
import type { DutyCycle } from "./radio/duty-cycle.js";
import type { Sender } from "./sender.js";

/** Unless the caller gives a duration, a slow link is tested for longer, to get this many frames. */
const SAMPLE = { frames: 30, withinMs: 120_000 };
/** The radio gets a round all at once, and a flash message or EMCON would wait behind it. */
const ROUND_MS = 4000;
/** A burst needs a first, a middle and a last frame. */
const MIN_FRAMES = 3;
const ROUNDS = { min: 4, max: 2000, maxUnanswered: 6 };
const DUTY_SHARE = 0.25;
const ANSWER_FRAME_BYTES = 48;
const MIN_ROUND_TRIP_MS = 1;
/** An answer may take this much more than twice the expected time, since the settings under test may be far out. */
const PATIENCE_MS = 1500;
/** The test ends if the channel gives it no turn for this many bursts. */
const MAX_WAIT_BURSTS = 6;

/** One link test: a short frame, then a burst of full frames, and so on. The neighbour answers each with a tally. */
export class LinkTester {
  /** The caller has been answered. */
  isOver = false;
  private readonly neighbour: Neighbour;
  private readonly record: LinkTestRecord;
  private readonly test: number;
  private readonly startedAtMs: number;
  private airLeftMs: number;
  private dueAtMs: number;

  constructor(
    private readonly parts: Pick<PortParts, "timers" | "random" | "outputs" | "directory" | "link">,
    private readonly channel: Channel,
    private readonly duty: DutyCycle | undefined,
    readonly request: { caller: Caller; station: number; forMs?: number },
  ) {
    this.neighbour = parts.link.ensureNeighbour(request.station);
    this.record = new LinkTestRecord(channel);
    this.test = Math.floor(parts.random.fraction() * 2 ** 16);
    this.startedAtMs = this.dueAtMs = parts.timers.nowMs;
    this.airLeftMs = DUTY_SHARE * (duty?.leftMs ?? Infinity);
  }

  heard(station: number, tally: Item & { kind: "tally" }, atMs: number): void {
    if (station !== this.neighbour.station || tally.test !== this.test) return;
    const round = this.record.take(tally, atMs);
    if (!round || round !== this.record.rounds.at(-1)) return;
    // The rest of the round may be lost, or only slower than the settings say.
    const unheard = round.first + round.count - 1 - tally.heard[0]!;
    // Over IP a neighbour answers in mid-round, and a busy one reads the rest late.
    const waitMs = this.channel.isShared ? 2 * this.roundTripMs : PATIENCE_MS;
    this.dueAtMs = atMs + (unheard > 0 ? unheard * this.frameMs(round.frameBytes) + waitMs : 0);
  }

  pull(sender: Sender): void {
    const { channel, record } = this;
    const { timers } = this.parts;
    if (timers.nowMs < this.dueAtMs) return timers.wakeAt(this.dueAtMs);
    const round = this.nextRound;
    const frameMs = channel.airMs(round.frameBytes);
    const airMs = channel.dutyCycle?.eachFrame
      ? round.count * chargedAirMs(channel, frameMs)
      : burstAirMs(channel, round.count * frameMs);
    if (airMs > Math.min(this.airLeftMs, this.duty?.leftMs ?? Infinity))
      return this.finish("The duty cycle leaves too little airtime for a test. Try later.");
    if (this.hasEnough) return this.finish();
    const isSent = sender.tryToAnnounce("patient", () => this.frames(round), this.neighbour.address);
    if (!isSent) {
      const giveUpAtMs = this.dueAtMs + MAX_WAIT_BURSTS * channel.burstMs;
      if (timers.nowMs < giveUpAtMs) return timers.wakeAt(giveUpAtMs);
      return this.finish("The channel is too busy for a test. Try later.");
    }
    record.rounds.push(round);
    this.airLeftMs -= airMs;
    this.dueAtMs = timers.nowMs + 2 * (round.count * this.frameMs(round.frameBytes) + this.roundTripMs) + PATIENCE_MS;
    timers.wakeAt(this.dueAtMs);
  }

  private get hasEnough(): boolean {
    const { rounds, nextSerial, isAnswered } = this.record;
    const unanswered = rounds.length - 1 - rounds.findLastIndex(({ tookMs }) => tookMs !== undefined);
    if (unanswered >= ROUNDS.maxUnanswered || rounds.length >= ROUNDS.max) return true;
    const forMs = this.request.forMs ?? (nextSerial < SAMPLE.frames ? SAMPLE.withinMs : this.channel.test.defaultMs);
    return isAnswered && rounds.length >= ROUNDS.min && this.parts.timers.nowMs >= this.startedAtMs + forMs;
  }

  private get roundTripMs(): number {
    return this.record.roundTripMs ?? this.record.rounds[0]?.expectedMs ?? 0;
  }

  /** The measured time of a frame. Until there is one, a slow round trip on a radio is taken to mean a slow link. */
  private frameMs(frameBytes: number): number {
    const [first, second] = this.record.rounds;
    const slowness = this.channel.isShared && first ? this.roundTripMs / first.expectedMs : 1;
    const estimateMs = this.channel.airMs(frameBytes) * Math.max(slowness, 1) ** 2;
    return frameBytes === second?.frameBytes ? (this.record.frameMs ?? estimateMs) : estimateMs;
  }

  private get nextRound(): Round {
    const { record, channel } = this;
    const { burstMs, accessMs, cableMs } = channel;
    const overheadBytes = frameOverhead([this.neighbour.station], [], burstMs) + PROBE_BYTES;
    const fittingBytes = Math.floor(channel.bytesIn(burstMs / MIN_FRAMES)) - channel.framingBytes;
    const isShort = record.rounds.length % 2 === 0;
    const dataBytes = isShort ? 0 : Math.max(Math.min(channel.maxFrameBytes, fittingBytes) - overheadBytes, 1);
    const frameBytes = overheadBytes + dataBytes;
    const wanted = record.rounds.length === 1 ? 0 : Math.floor(ROUND_MS / this.frameMs(frameBytes));
    const allowed = Math.min(Math.floor(burstMs / channel.airMs(frameBytes)), channel.test.maxFrames);
    const count = isShort ? 1 : Math.max(Math.min(Math.max(wanted, MIN_FRAMES), allowed), 2);
    const oneWayMs = (frames: number, bytes: number): number =>
      accessMs + (2 * cableMs * bytes) / channel.mtu + burstAirMs(channel, frames * channel.airMs(bytes));
    const expectedMs = Math.max(oneWayMs(count, frameBytes) + oneWayMs(1, ANSWER_FRAME_BYTES), MIN_ROUND_TRIP_MS);
    return { first: record.nextSerial, count, frameBytes, dataBytes, sentAtMs: this.parts.timers.nowMs, expectedMs };
  }

  private frames({ first, count, dataBytes }: Round): Frame[] {
    return Array.from({ length: count }, (_, index) => ({
      ...BLANK_FRAME,
      asked: [this.neighbour.station],
      items: [{ kind: "probe", test: this.test, serial: first + index, index, paddingBytes: dataBytes }],
    }));
  }

  /** `whyEarly` says what ended the test early. It is the answer if nothing was measured. */
  private finish(whyEarly?: string): void {
    const { outputs, directory, link } = this.parts;
    const { caller, station } = this.request;
    const to = directory.name(station);
    const silence = `${to} did not answer on ${link.name}. Check that it is on, and run wilco doctor at both ends.`;
    if (this.record.isAnswered)
      outputs.reply(caller, { link: link.name, to, ...this.record.measure(), suggestions: [] });
    else outputs.reply(caller, whyEarly ? new Refusal("busy", whyEarly) : new Refusal("no_answer", silence));
    this.isOver = true;
  }
}

/** The station to test with: the one that is named, or the one heard last, or the only other one. */
export function stationToTest(to: string | undefined, link: LinkView, directory: Directory): number {
  const others = directory.roster.members.filter(({ number }) => number !== directory.self);
  const [latest] = [...link.neighbours.values()]
    .filter(({ heardAtMs, station, isSilent }) => heardAtMs !== undefined && directory.has(station) && !isSilent)
    .sort((a, b) => b.heardAtMs! - a.heardAtMs!);
  const likeliest = latest?.station ?? (others.length === 1 ? others[0]?.number : undefined);
  const station = to === undefined ? likeliest : directory.station(to);
  if (station === directory.self) throw new Refusal("invalid_params", `${to} is this station. Name a neighbour.`);
  if (station !== undefined) return station;
  throw new Refusal("invalid_params", `No station has been heard on ${link.name} yet. Name the one to test with.`);
}
