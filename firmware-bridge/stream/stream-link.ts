import type { LinkTraits } from "../../protocol/airtime.js";
import type { DeviceReport } from "../../protocol/api/types.js";
import type { LinkEvent } from "../../protocol/link-event.js";
import type { LinkHooks } from "../link/family.js";
import type { KnownDevice } from "../link/known-device.js";
import type { Held, Link } from "../link/link.js";
import { Reconnector, type Attempt } from "../link/reconnector.js";
import { AirEstimate } from "./air-estimate.js";
import { DeviceTally } from "./device-tally.js";
import { DOUBT_MS, HeldFrames } from "./held-frames.js";
import type { CreateModem } from "./modem.js";
import type { OpenPort } from "./port.js";
import { Session, type SessionOwner } from "./session.js";

const QUIET_CHECK_MS = 50;
/** How long silence waits for a device to be shown empty: while the link is up, and while it may be coming back. */
const PATIENCE_MS = { up: 150_000, down: 15_000 };
/** How long silence waits for a radio to confirm that it is unkeyed. */
const UNKEY_MS = 3000;

/** A radio behind a serial port or a TCP connection. */
export class StreamLink implements Link, SessionOwner {
  readonly air: AirEstimate;
  readonly tally: DeviceTally;
  readonly createModem: CreateModem;
  report: (event: LinkEvent) => void = () => {};
  silent = false;
  private readonly heldFrames: HeldFrames;
  private readonly sessions: Reconnector<Session>;
  /** The latest, which may be in set-up or over. */
  private session: Session | undefined;
  private upUntilMs = -Infinity;
  private closed = false;

  constructor(
    readonly traits: LinkTraits,
    readonly known: KnownDevice,
    private readonly openPort: OpenPort,
    createModem: CreateModem,
    readonly hooks: LinkHooks,
  ) {
    this.air = new AirEstimate(traits);
    this.tally = new DeviceTally(traits);
    this.heldFrames = new HeldFrames(this.air);
    this.createModem = (host) => this.heldFrames.follow(createModem(host));
    this.sessions = new Reconnector({
      open: (attempt) => this.open(attempt),
      up: (session) => {
        this.air.traits = session.traits;
        this.upUntilMs = Infinity;
        this.heldFrames.linkIs("up");
        session.begin();
        this.report({ kind: "up", traits: session.traits });
      },
      down: (reason, fault) => {
        this.upUntilMs = Math.min(this.upUntilMs, performance.now());
        this.heldFrames.linkIs("down");
        this.report({ kind: "down", reason, fault });
      },
    });
  }

  start(report: (event: LinkEvent) => void): void {
    this.report = report;
    this.sessions.start();
  }

  transmit(frames: Uint8Array[], _to?: string, sent?: () => void): void {
    this.sessions.current?.transmit(frames, sent);
  }

  async handedOver(): Promise<void> {
    while (this.session?.busy) await new Promise((resolve) => setTimeout(resolve, QUIET_CHECK_MS));
  }

  async silence(on: boolean): Promise<void> {
    if (on !== this.silent) {
      this.silent = on;
      this.session?.silence(on);
      if (!on) this.sessions.retryNow();
    }
    // A stalled write could finish at any moment of the silence, so it gets this long and is then thrown away.
    const writesDueAtMs = performance.now() + QUIET_CHECK_MS * 4;
    const orderedAtMs = performance.now();
    // Emptying a device can take its link down, long after the order.
    const patientUntilMs = (): number =>
      Math.min(orderedAtMs + PATIENCE_MS.up, Math.max(orderedAtMs, this.upUntilMs) + PATIENCE_MS.down);
    const isBusy = (nowMs: number): boolean =>
      this.held().forMs > 0 ||
      (this.held().doubtMs > 0 && nowMs < patientUntilMs()) ||
      Boolean(this.session?.busy) ||
      (nowMs < writesDueAtMs && Boolean(this.session?.isWritingOnAir));
    await this.waitInSilence(isBusy);
    if (this.silent && this.session?.isWritingOnAir) await this.session.abandon();
    const unkeyDueAtMs = performance.now() + UNKEY_MS;
    await this.waitInSilence((nowMs) => nowMs < unkeyDueAtMs && Boolean(this.openPort.mayBeKeyed?.()));
  }

  notSilent(): string | undefined {
    const notSilent = this.openPort.mayBeKeyed?.() ?? this.heldFrames.notSilent;
    const { forMs, doubtMs } = this.held();
    if (notSilent || forMs + doubtMs === 0) return notSilent;
    return this.sessions.current
      ? "Its modem still holds frames, and sends them when the channel clears. Switch off the transmitter, or restart the modem."
      : "Its modem is out of reach, and may still hold frames. Switch it off, or connect it again.";
  }

  unproven(): string | undefined {
    if (!this.heldFrames.isUnproven) return undefined;
    const why = this.sessions.current ? "has not said that it is empty" : "is out of reach";
    return `Its modem ${why}, and a busy channel can keep frames in it. To be sure, switch it off and on.`;
  }

  held(more?: Uint8Array[]): Held {
    return more ? this.heldFrames.after(more, this.air.traits) : this.heldFrames.now();
  }

  inherit(held: Held): void {
    this.heldFrames.inherit(held);
  }

  device(): DeviceReport {
    return this.tally.report();
  }

  async close(): Promise<void> {
    this.closed = true;
    this.heldFrames.linkIs("down");
    this.report = () => {};
    await this.sessions.close();
    // Nobody will ask this link again, so EMCON's record of removed links takes over.
    if (this.openPort.mayBeKeyed?.()) this.heldFrames.inherit({ forMs: 0, doubtMs: DOUBT_MS });
  }

  private async waitInSilence(isBusy: (nowMs: number) => boolean): Promise<void> {
    while (this.silent && !this.closed && isBusy(performance.now())) {
      await new Promise((resolve) => setTimeout(resolve, QUIET_CHECK_MS));
    }
  }

  private async open(attempt: Attempt): Promise<Session> {
    const port = await this.openPort(attempt, () => this.silent);
    try {
      this.session = new Session(port, attempt, this);
      await this.session.setUp();
      return this.session;
    } catch (error) {
      attempt.lost(error);
      await port.close();
      throw error;
    }
  }
}
