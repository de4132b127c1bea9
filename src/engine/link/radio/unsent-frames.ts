import { sum } from "../../base/index.js";
import type { SenderParts } from "../sender.js";
import type { Charge, DutyCycle } from "./duty-cycle.js";

/** A frame as it was reckoned when the radio was given it. */
export interface Booking {
  /** The airtime that it added, with any key-up and padding. */
  addedMs: number;
  charge: Charge | undefined;
}

interface Unsent extends Booking {
  frame: Uint8Array;
  /** False once radio silence may have made the driver drop it. */
  isAwaited: boolean;
}

const addedMs = (frames: Unsent[]): number => sum(frames.map((frame) => frame.addedMs));

/** The frames that a radio with `saysSent` has been given and has not reported. It keeps their charges true. */
export class UnsentFrames {
  private frames: Unsent[] = [];
  /** When the radio last reported, or was given a frame while it had none. */
  private sinceMs = -Infinity;

  constructor(
    private readonly parts: Pick<SenderParts, "timers" | "channel" | "writer">,
    private readonly duty: DutyCycle | undefined,
  ) {}

  get isAwaited(): boolean {
    return this.frames.at(-1)?.isAwaited === true;
  }

  /** The airtime that is still to come. */
  get airMs(): number {
    return addedMs(this.awaited);
  }

  /** The airtime behind the frame that may be on air. */
  get queuedMs(): number {
    return addedMs(this.awaited.slice(1));
  }

  add(frame: Uint8Array, booking: Booking): void {
    if (!this.isAwaited) this.sinceMs = this.parts.timers.nowMs;
    this.frames.push({ frame, ...booking, isAwaited: true });
    this.advance();
  }

  /** Settles the frames up to this one. Returns false if it is none of ours, as after a restart of the engine. */
  sent(frame: Uint8Array, keyedMs: number | undefined, atMs: number): boolean {
    const { channel, writer } = this.parts;
    const sent = this.frames.splice(0, 1 + this.frames.findIndex((each) => Buffer.compare(each.frame, frame) === 0));
    const last = sent.at(-1);
    if (!last) return false;
    this.sinceMs = atMs;
    writer.counters.airtimeMs += keyedMs ?? addedMs(sent.filter(({ isAwaited }) => isAwaited === last.isAwaited));
    const charges = sent.flatMap(({ charge }) => charge ?? []);
    this.duty?.settle(charges, keyedMs, channel.tailMs);
    return true;
  }

  /** Keeps the frames charged for as long as the radio holds them, and gives up on reports that do not come. */
  advance(): void {
    const { timers, channel } = this.parts;
    if (this.frames.length === 0 || !channel.saysSent) return;
    const giveUpAtMs = this.sinceMs + addedMs(this.frames) + channel.saysSent.patienceMs;
    for (const each of this.frames) each.charge &&= this.duty?.keep(each.charge);
    if (timers.nowMs < giveUpAtMs) timers.wakeAt(giveUpAtMs);
    else this.frames = [];
  }

  stopWaiting(): void {
    for (const each of this.frames) each.isAwaited = false;
  }

  private get awaited(): Unsent[] {
    return this.frames.filter(({ isAwaited }) => isAwaited);
  }
}
