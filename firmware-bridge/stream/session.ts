import type { LinkTraits } from "../../protocol/airtime.js";
import type { LinkEvent } from "../../protocol/link-event.js";
import type { LinkHooks } from "../link/family.js";
import type { KnownDevice } from "../link/known-device.js";
import { LinkError } from "../link/link-error.js";
import type { Attempt, Connection } from "../link/reconnector.js";
import type { AirEstimate } from "./air-estimate.js";
import type { DeviceTally } from "./device-tally.js";
import type { CreateModem, DeviceFacts, Modem, ModemHost } from "./modem.js";
import type { Lines, Port } from "./port.js";
import { SendQueue } from "./send-queue.js";

/** With more than this waiting for the port or on hold, further bursts are dropped. */
const MAX_WAITING_BYTES = 64 * 1024;
/** A write that is unfinished this long after its frames should have left the air has stalled. */
const STALL_MS = 10_000;
/** A board that restarts when its port opens has announced itself by then. */
const ANNOUNCE_MS = 5000;
/** For a radio of the wrong kind to key up and send a greeting. */
const GREETING_MS = 2000;

/** The part of a link that outlives its connections. */
export interface SessionOwner {
  hooks: LinkHooks;
  traits: LinkTraits;
  known: KnownDevice;
  air: AirEstimate;
  tally: DeviceTally;
  createModem: CreateModem;
  silent: boolean;
  report(event: LinkEvent): void;
}

/** One open port and its modem. Every byte for the device passes through `write` here. */
export class Session implements ModemHost, Connection {
  traits: LinkTraits;
  readonly name: string;
  readonly lines: Lines | undefined;
  readonly lost: ModemHost["lost"];
  readonly warn: ModemHost["warn"];
  private waitingBytes = 0;
  private unfinishedOnAirWrites = 0;
  private readonly modem: Modem;
  private readonly stallTimers = new Set<NodeJS.Timeout>();
  private readonly waiters: (() => void)[] = [];
  private readonly queue: SendQueue;
  private onHold = false;
  private aloud: "due" | "running" | "done" = "due";
  private isUp = false;
  private ended = false;
  private heardStrayBytes = false;
  private isRecognised = false;
  private greetedAtMs = -Infinity;

  constructor(
    private readonly port: Port,
    private readonly attempt: Attempt,
    private readonly owner: SessionOwner,
  ) {
    this.traits = owner.traits;
    this.name = port.name;
    this.lines = port.lines;
    this.lost = attempt.lost;
    this.warn = owner.hooks.warn;
    this.modem = owner.createModem(this);
    this.queue = new SendQueue(this, this.modem, owner.air, () => !this.onHold && this.aloud === "done");
    attempt.signal.addEventListener("abort", () => this.end());
    port.onData((bytes) => this.hear(bytes));
  }

  get silent(): boolean {
    return this.owner.silent;
  }

  get onAir(): boolean {
    return performance.now() < this.owner.air.doneAtMs;
  }

  /** Whether the modem is in the middle of something that could reach the air. */
  get busy(): boolean {
    const isGreeting = !this.isRecognised && performance.now() < this.greetedAtMs + GREETING_MS;
    return !this.ended && (this.aloud === "running" || isGreeting || this.queue.isFeeding || Boolean(this.modem.busy));
  }

  /** Whether the port has yet to take something that could go on air. */
  get isWritingOnAir(): boolean {
    return this.unfinishedOnAirWrites > 0;
  }

  async setUp(): Promise<void> {
    this.attempt.signal.throwIfAborted();
    this.traits = { ...this.traits, ...(await this.modem.setUp?.()) };
    await this.setUpAloud();
  }

  /** The link has been reported as up. */
  begin(): void {
    this.isUp = true;
    this.setUpAloud().catch(this.lost);
  }

  transmit(frames: Uint8Array[], sent?: () => void): void {
    if (this.ended || this.silent || frames.length === 0) return;
    this.queue.dropStale();
    if (this.waitingBytes + this.queue.waitingBytes <= MAX_WAITING_BYTES) this.queue.add(frames, sent);
  }

  silence(on: boolean): void {
    if (this.ended) return;
    if (on) this.queue.dropWaiting();
    this.modem.silence?.(on);
    if (this.isUp) this.setUpAloud().catch(this.lost);
    this.recheck();
  }

  async abandon(): Promise<void> {
    this.lost(new LinkError("stalled", `${this.name} stopped taking data. Check the cable, and restart the modem.`));
    await this.close();
  }

  async close(): Promise<void> {
    this.end();
    await this.port.close();
  }

  async greet(bytes: Uint8Array, kind: string): Promise<void> {
    while (!this.mayWriteLocal) {
      if (await this.until(() => this.mayWriteLocal, ANNOUNCE_MS)) continue;
      const why = `${this.name} is not known to be ${kind}, and a radio of another kind would transmit the question.`;
      this.attempt.delayed(new LinkError("emcon", `${why} It is set up when the radio silence ends.`));
    }
    this.greetedAtMs = performance.now();
    this.write(bytes);
  }

  recognised(): void {
    this.isRecognised = true;
    this.owner.known.seen();
  }

  writeLocal(bytes: Uint8Array): void {
    if (this.mayWriteLocal) this.write(bytes);
  }

  writeOnAir(bytes: Uint8Array, taken?: () => void): boolean {
    if (this.silent || this.ended) return false;
    const isBurst = this.aloud === "done";
    this.unfinishedOnAirWrites++;
    this.write(bytes, () => {
      this.unfinishedOnAirWrites--;
      if (isBurst) this.owner.air.taken(bytes.length, performance.now());
      taken?.();
    });
    return true;
  }

  sent(frames: number, keyedMs?: number): void {
    const frame = this.queue.sent(frames);
    if (frame && this.isUp) this.owner.report({ kind: "sent", frame, keyedMs });
  }

  hold(on: boolean): void {
    this.onHold = on;
    this.queue.dropStale();
    this.queue.release();
  }

  async pause(ms: number): Promise<void> {
    await this.until(() => false, ms);
  }

  async until<T>(find: () => T | undefined | false, timeoutMs: number): Promise<T | undefined> {
    let timedOut = false;
    const timer = setTimeout(() => {
      timedOut = true;
      this.recheck();
    }, timeoutMs);
    try {
      for (;;) {
        this.attempt.signal.throwIfAborted();
        const found = find();
        if (found !== undefined && found !== false) return found;
        if (timedOut) return undefined;
        await new Promise<void>((resolve) => this.waiters.push(resolve));
      }
    } finally {
      clearTimeout(timer);
    }
  }

  recheck(): void {
    for (const wake of this.waiters.splice(0)) wake();
  }

  noAnswer(kind: string): LinkError {
    return this.heardStrayBytes || this.modem.splitter.unfinishedBytes
      ? new LinkError("garbled", `${this.name} sends bytes, but not those of ${kind}. Check baud and the profile.`)
      : new LinkError(
          "mute",
          `${this.name} does not answer as ${kind}. Check its power, the cable, baud and the profile.`,
        );
  }

  frame(bytes: Uint8Array): void {
    if (!this.isUp) return;
    this.overheard(bytes.length);
    this.owner.report({ kind: "frame", bytes });
  }

  overheard(frameBytes: number): void {
    this.owner.air.heard(frameBytes, performance.now());
  }

  carrier(busy: boolean): void {
    if (this.isUp) this.owner.report({ kind: "carrier", busy });
  }

  learn(facts: DeviceFacts): void {
    this.owner.tally.learn(facts);
  }

  private get mayWriteLocal(): boolean {
    return !this.silent || this.isRecognised || this.owner.known.isKnown;
  }

  private hear(bytes: Uint8Array): void {
    if (this.ended) return;
    this.owner.hooks.onBytes?.(bytes);
    const unframedBytes = this.modem.hear(bytes);
    this.heardStrayBytes ||= unframedBytes > 0;
    this.owner.tally.read(bytes.length, this.ended ? 0 : this.modem.splitter.unfinishedBytes, unframedBytes);
    this.recheck();
  }

  private async setUpAloud(): Promise<void> {
    if (!this.modem.setUpAloud) this.aloud = "done";
    while (this.aloud === "due" && !this.silent && !this.ended) {
      this.aloud = "running";
      this.aloud = (await this.modem.setUpAloud?.()) ? "done" : "due";
      this.owner.tally.read(0, this.modem.splitter.unfinishedBytes);
    }
    this.queue.release();
  }

  private write(bytes: Uint8Array, taken?: () => void): void {
    if (this.ended) return;
    const dueInMs = Math.max(this.owner.air.doneAtMs - performance.now(), 0) + STALL_MS;
    const stallTimer = setTimeout(() => void this.abandon(), dueInMs);
    this.stallTimers.add(stallTimer);
    this.waitingBytes += bytes.length;
    this.port.write(bytes, () => {
      clearTimeout(stallTimer);
      this.stallTimers.delete(stallTimer);
      this.waitingBytes -= bytes.length;
      if (!this.ended) taken?.();
    });
  }

  private end(): void {
    if (this.ended) return;
    this.ended = true;
    if (this.isRecognised) this.owner.known.seen();
    this.modem.close?.();
    this.isUp = false;
    this.queue.close();
    this.owner.tally.disconnected();
    for (const timer of this.stallTimers) clearTimeout(timer);
    this.recheck();
  }
}
