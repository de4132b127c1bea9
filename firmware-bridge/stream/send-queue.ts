import { burstAirMs, frameAirMs } from "../../protocol/airtime.js";
import { LinkError } from "../link/link-error.js";
import type { Modem, ModemHost } from "./modem.js";
import type { AirEstimate } from "./air-estimate.js";

/** Frames that wait for longer are dropped: the engine has sent them again by then. */
const MAX_WAIT_MS = 30_000;

/** The frames of one session, from the engine until the device has them, or until it says that it has sent them. */
export class SendQueue {
  private waiting: { frames: Uint8Array[]; sinceMs: number; given?: () => void }[] = [];
  /** What a device that reports has been given and has not sent, and since when it has said nothing. */
  private readonly unsent: Uint8Array[] = [];
  private unsentSinceMs = -Infinity;
  private overdue: NodeJS.Timeout | undefined;

  constructor(
    private readonly host: Pick<ModemHost, "name" | "traits" | "lost">,
    private readonly modem: Pick<Modem, "send" | "holdsFrames">,
    private readonly air: AirEstimate,
    private readonly isReady: () => boolean,
  ) {}

  get waitingBytes(): number {
    return this.waiting.flatMap(({ frames }) => frames).reduce((sum, frame) => sum + frame.length, 0);
  }

  /** Whether frames wait only for the device to send those before them. */
  get isFeeding(): boolean {
    return this.waiting.length > 0 && this.room === 0;
  }

  /** `given` is called once the device has all of the frames. */
  add(frames: Uint8Array[], given?: () => void): void {
    this.waiting.push({ frames: [...frames], sinceMs: performance.now(), given });
    this.release();
  }

  dropStale(): void {
    this.waiting = this.waiting.filter(({ sinceMs }) => performance.now() - sinceMs <= MAX_WAIT_MS);
  }

  dropWaiting(): void {
    this.waiting = [];
  }

  release(): void {
    while (this.waiting.length > 0 && this.room > 0 && this.isReady()) {
      const burst = this.waiting[0]!;
      const frames = burst.frames.splice(0, this.room);
      if (burst.frames.length === 0) this.waiting.shift();
      this.air.given(frames, performance.now());
      if (this.host.traits.saysSent) this.awaitReport(frames);
      this.modem.send(frames);
      if (burst.frames.length === 0) burst.given?.();
    }
  }

  /** Takes the device's word that its oldest frames have left, and feeds it. Returns the last of them. */
  sent(count: number): Uint8Array | undefined {
    const last = this.unsent.splice(0, count).at(-1);
    if (!last) return undefined;
    this.unsentSinceMs = performance.now();
    this.air.sent(this.unsent, this.unsentSinceMs);
    this.watch();
    this.dropStale();
    this.release();
    return last;
  }

  close(): void {
    this.waiting = [];
    this.unsent.length = 0;
    clearTimeout(this.overdue);
  }

  private get room(): number {
    return (this.modem.holdsFrames ?? Infinity) - this.unsent.length;
  }

  private awaitReport(frames: Uint8Array[]): void {
    if (this.unsent.length === 0) this.unsentSinceMs = performance.now();
    this.unsent.push(...frames);
    this.watch();
  }

  private watch(): void {
    const { name, traits, lost } = this.host;
    clearTimeout(this.overdue);
    if (this.unsent.length === 0 || !traits.saysSent) return;
    const framesMs = this.unsent.reduce((sum, frame) => sum + frameAirMs(traits, frame.length), 0);
    const allowedMs = burstAirMs(traits, framesMs) + traits.saysSent.patienceMs;
    const why = `${name} took a frame, and did not say that it had sent it.`;
    const advice = "Look for a signal that keeps the channel busy, check the profile, and restart the modem.";
    this.overdue = setTimeout(
      () => lost(new LinkError("stalled", `${why} ${advice}`)),
      this.unsentSinceMs + allowedMs - performance.now(),
    );
  }
}
