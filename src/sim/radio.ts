import { frameAirMs, type LinkTraits } from "../../protocol/airtime.js";
import type { Clock } from "../gateway/clock.js";
import { Port, type SentFrame } from "./medium.js";

/** One spell of a transmitter being keyed. */
export interface Burst {
  radio: Radio;
  onMs: number;
  offMs: number;
  /** Past key-up, so that listeners are getting bytes. */
  sounding: boolean;
}

/** How the radios of a channel differ from what their traits tell the engine. */
export interface Quirks {
  /** With `saysSent`: each keys up for one frame, and its driver keeps the next until that is reported. */
  holdsOneFrame?: boolean;
  /** With `saysSent`: each also says how long it was keyed. */
  saysKeyedMs?: boolean;
  /** Frames take this many times their reckoned airtime. */
  airFactor?: number;
}

/** What a radio needs of its channel. */
export interface Ether {
  readonly quirks: Quirks;
  readonly clock: Clock;
  readonly slotMs: number;
  readonly cableMs: number;
  takesSlot(radio: Radio, atMs: number): boolean;
  burstChanged(burst: Burst): void;
  /** The frame needed the air from `fromMs` to `toMs`, which is now. */
  carry(radio: Radio, frame: SentFrame, fromMs: number, toMs: number): void;
}

const BUFFER_BYTES = 65_536;
const ROUNDING_BLOCKS = 1e-9;

/** A half-duplex transmitter: it waits for its turn if it can sense a carrier, keys up, and sends until it is empty. */
export class Radio extends Port {
  /** Set to false, a radio with `saysSent` goes on sending and says nothing. */
  reportsSent = true;
  /** What the driver of a radio that holds one frame keeps back. */
  private readonly keptBack: Uint8Array[] = [];
  /** The last frame that has been sent and not reported, and the time from which the next report counts. */
  private unreported: Uint8Array | undefined;
  private keyedFromMs = 0;
  private readonly queue: { bytes: Uint8Array; atMs: number }[] = [];
  private heldBytes = 0;
  private transmitting = false;
  private hearingCarrier = false;
  private readonly cableFreeMs = { out: 0, in: 0 };
  private whenEmpty: (() => void)[] = [];

  constructor(
    label: string,
    traits: LinkTraits,
    private readonly ether: Ether,
  ) {
    super(label, traits);
  }

  receive(bytes: Uint8Array): void {
    this.crossCable("in", bytes, () => this.report({ kind: "frame", bytes: Buffer.from(bytes) }));
  }

  hearCarrier(busy: boolean): void {
    if (busy === this.hearingCarrier) return;
    this.hearingCarrier = busy;
    this.report({ kind: "carrier", busy });
  }

  override yieldTo(next: Port): void {
    super.yieldTo(next);
    const busy = next instanceof Radio && next.hearingCarrier;
    if (busy !== this.hearingCarrier) next.report({ kind: "carrier", busy });
  }

  override silence(on: boolean): Promise<void> {
    if (on) this.keptBack.length = 0;
    return super.silence(on);
  }

  override close(): Promise<void> {
    this.keptBack.length = 0;
    return super.close();
  }

  protected send(frame: Uint8Array): void {
    if (this.ether.quirks.holdsOneFrame && (this.transmitting || this.heldBytes > 0)) this.keptBack.push(frame);
    else this.take(frame);
  }

  private take(frame: Uint8Array): void {
    if (this.heldBytes >= BUFFER_BYTES) return;
    this.heldBytes += frame.length;
    this.crossCable("out", frame, () => {
      this.queue.push({ bytes: frame, atMs: this.ether.clock.nowMs() });
      if (!this.transmitting) this.advance(this.sendBursts(this.ether.clock.nowMs()));
    });
  }

  protected emptied(): Promise<void> {
    if (!this.transmitting && this.heldBytes === 0) return Promise.resolve();
    return new Promise((resolve) => this.whenEmpty.push(resolve));
  }

  private crossCable(way: "in" | "out", frame: Uint8Array, arrive: () => void): void {
    const { clock, cableMs } = this.ether;
    if (cableMs === 0) return arrive();
    this.cableFreeMs[way] = Math.max(this.cableFreeMs[way], clock.nowMs()) + (cableMs * frame.length) / this.traits.mtu;
    clock.alarm(this.cableFreeMs[way], arrive);
  }

  private advance(steps: Generator<number, void>): void {
    const step = steps.next();
    this.transmitting = !step.done;
    if (!step.done) this.ether.clock.alarm(step.value, () => this.advance(steps));
    else if (this.keptBack.length > 0) this.take(this.keptBack.shift()!);
    else if (this.heldBytes === 0) for (const resolve of this.whenEmpty.splice(0)) resolve();
  }

  /** The transmitter is keyed until `untilMs` for the frames so far. */
  private reportSent(untilMs: number): void {
    const { unreported: frame, traits, ether } = this;
    const keyedMs = ether.quirks.saysKeyedMs ? untilMs - this.keyedFromMs : undefined;
    [this.unreported, this.keyedFromMs] = [undefined, untilMs];
    if (frame && traits.saysSent && this.reportsSent) this.report({ kind: "sent", frame, keyedMs });
  }

  /** Yields each time at which it has more to do. It keeps its own time, so a late host does not stretch airtime. */
  private *sendBursts(atMs: number): Generator<number, void> {
    const { traits, ether } = this;
    while (this.queue.length > 0) {
      while (traits.carrierSense && !ether.takesSlot(this, atMs)) yield (atMs += ether.slotMs);
      const burst: Burst = { radio: this, onMs: atMs, offMs: Infinity, sounding: false };
      this.counters.bursts++;
      this.keyedFromMs = atMs;
      ether.burstChanged(burst);
      yield (atMs += traits.keyUpMs);
      ether.clock.alarm(atMs + (traits.noticeMs ?? Math.max(traits.blockMs, 8000 / traits.bitRate)), () => {
        burst.sounding = true;
        ether.burstChanged(burst);
      });
      while (this.canJoin(burst)) atMs = yield* this.sendFrames(burst, atMs);
      yield (atMs += traits.tailMs);
      burst.offMs = atMs;
      this.counters.airtimeMs += atMs - burst.onMs;
      ether.burstChanged(burst);
      this.reportSent(atMs);
    }
  }

  /** Whether a frame is queued that can go in this key-up. */
  private canJoin({ onMs }: Burst): boolean {
    const [next] = this.queue;
    return next !== undefined && (!this.traits.batchMs || next.atMs <= onMs);
  }

  /** Sends what is queued, and pads the last block. An interleaver spreads a frame over every block that it touches. */
  private *sendFrames(burst: Burst, startMs: number): Generator<number, number> {
    const { blockMs } = this.traits;
    const toBlock = (ms: number, round: (blocks: number) => number): number =>
      startMs + (blockMs > 0 ? round(ms / blockMs) * blockMs : ms);
    let sentMs = 0;
    let heardMs = startMs;
    while (this.canJoin(burst)) {
      const { bytes } = this.queue.shift()!;
      const frame = { atMs: startMs + sentMs, from: this.label, bytes };
      const fromMs = toBlock(sentMs, (blocks) => Math.floor(blocks + ROUNDING_BLOCKS));
      sentMs += (this.ether.quirks.airFactor ?? 1) * frameAirMs(this.traits, bytes.length);
      const toMs = (heardMs = toBlock(sentMs, (blocks) => Math.ceil(blocks - ROUNDING_BLOCKS)));
      if (blockMs > 0) this.ether.clock.alarm(toMs, () => this.ether.carry(this, frame, fromMs, toMs));
      yield startMs + sentMs;
      if (blockMs === 0) this.ether.carry(this, frame, fromMs, toMs);
      this.heldBytes -= bytes.length;
      this.unreported = bytes;
      // The last frame's report waits for the tail, so that it can count that.
      if (this.traits.saysSent?.after === "frame" && this.queue.length > 0) this.reportSent(startMs + sentMs);
    }
    if (blockMs > 0) yield toBlock(sentMs + (this.traits.endMs ?? 0), (blocks) => Math.ceil(blocks - ROUNDING_BLOCKS));
    return heardMs;
  }
}
