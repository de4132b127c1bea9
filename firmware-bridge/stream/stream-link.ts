import type { LinkTraits } from "../../protocol/airtime.js";
import type { DeviceReport } from "../../protocol/api/types.js";
import type { LinkEvent } from "../../protocol/link-event.js";
import type { LinkHooks } from "../link/family.js";
import type { KnownDevice } from "../link/known-device.js";
import type { Link } from "../link/link.js";
import { Reconnector, type Attempt } from "../link/reconnector.js";
import { AirEstimate } from "./air-estimate.js";
import { DeviceTally } from "./device-tally.js";
import type { CreateModem } from "./modem.js";
import type { OpenPort } from "./port.js";
import { Session, type SessionOwner } from "./session.js";

const QUIET_CHECK_MS = 50;

/** A radio behind a serial port or a TCP connection. */
export class StreamLink implements Link, SessionOwner {
  readonly air: AirEstimate;
  readonly tally: DeviceTally;
  report: (event: LinkEvent) => void = () => {};
  silent = false;
  private readonly sessions: Reconnector<Session>;
  /** The latest, which may be in set-up or over. */
  private session: Session | undefined;
  private closed = false;

  constructor(
    readonly traits: LinkTraits,
    readonly known: KnownDevice,
    private readonly openPort: OpenPort,
    readonly createModem: CreateModem,
    readonly hooks: LinkHooks,
  ) {
    this.air = new AirEstimate(traits);
    this.tally = new DeviceTally(traits);
    this.sessions = new Reconnector({
      open: (attempt) => this.open(attempt),
      up: (session) => {
        this.air.traits = session.traits;
        session.begin();
        this.report({ kind: "up", traits: session.traits });
      },
      down: (reason, fault) => this.report({ kind: "down", reason, fault }),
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
    const isBusy = (nowMs: number): boolean =>
      nowMs < this.air.quietAtMs ||
      Boolean(this.session?.busy) ||
      (nowMs < writesDueAtMs && Boolean(this.session?.isWritingOnAir));
    while (this.silent && !this.closed && isBusy(performance.now())) {
      await new Promise((resolve) => setTimeout(resolve, QUIET_CHECK_MS));
    }
    if (this.silent && this.session?.isWritingOnAir) await this.session.abandon();
  }

  quietInMs(): number {
    const quietAtMs = Math.max(this.air.quietAtMs, this.session?.drainedAtMs ?? -Infinity);
    return Math.max(quietAtMs - performance.now(), 0);
  }

  device(): DeviceReport {
    return this.tally.report();
  }

  async close(): Promise<void> {
    this.closed = true;
    this.report = () => {};
    await this.sessions.close();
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
