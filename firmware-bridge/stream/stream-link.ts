import type { LinkTraits } from "../../protocol/airtime.js";
import type { LinkEvent } from "../../protocol/link-event.js";
import type { Link } from "../link.js";
import { Reconnector } from "../reconnector.js";
import { AirEstimate } from "./air-estimate.js";
import type { CreateModem, Modem } from "./modem.js";
import type { OpenPort, Port } from "./port.js";

/** With more than this waiting for the port, further bursts are dropped. */
const MAX_WAITING_BYTES = 64 * 1024;
/** A write that is unfinished this long after its frames should have left the air has stalled. */
const STALL_MS = 10_000;
const QUIET_CHECK_MS = 50;

interface Session {
  port: Port;
  modem: Modem;
  isSetUp: boolean;
  waitingBytes: number;
  stallTimers: Set<NodeJS.Timeout>;
}

/** A radio behind a serial port or a TCP connection. Every byte for it passes through `write` here. */
export class StreamLink implements Link {
  private readonly ports: Reconnector<Port>;
  private readonly air: AirEstimate;
  private report: (event: LinkEvent) => void = () => {};
  private session: Session | undefined;
  private silent = false;
  private closed = false;

  constructor(
    private readonly traits: LinkTraits,
    openPort: OpenPort,
    private readonly createModem: CreateModem,
  ) {
    this.air = new AirEstimate(traits);
    this.ports = new Reconnector({
      open: openPort,
      up: (port) => this.begin(port),
      down: (reason) => {
        this.end();
        this.report({ kind: "down", reason });
      },
    });
  }

  start(report: (event: LinkEvent) => void): void {
    this.report = report;
    this.ports.start();
  }

  transmit(frames: Uint8Array[]): void {
    const { session } = this;
    if (!session || this.silent || frames.length === 0 || session.waitingBytes > MAX_WAITING_BYTES) return;
    this.air.given(frames, performance.now());
    this.write(session, session.modem.encode(frames), () => this.air.taken(frames, performance.now()));
  }

  async silence(on: boolean): Promise<void> {
    this.silent = on;
    if (!on) return this.setUp();
    // A stalled write could finish at any moment of the silence, so it gets this long and is then thrown away.
    const writesDueAtMs = performance.now() + QUIET_CHECK_MS * 4;
    const isBusy = (nowMs: number): boolean =>
      nowMs < this.air.quietAtMs || (nowMs < writesDueAtMs && Boolean(this.session?.waitingBytes));
    while (this.silent && !this.closed && isBusy(performance.now())) {
      await new Promise((resolve) => setTimeout(resolve, QUIET_CHECK_MS));
    }
    if (this.silent && this.session?.waitingBytes) await this.abandon(this.session);
  }

  async close(): Promise<void> {
    this.closed = true;
    this.report = () => {};
    this.end();
    await this.ports.close();
  }

  private begin(port: Port): void {
    const modem = this.createModem((event) => {
      if (event.kind === "frame") this.air.heard(event.bytes.length, performance.now());
      this.report(event);
    });
    const session: Session = { port, modem, isSetUp: false, waitingBytes: 0, stallTimers: new Set() };
    this.session = session;
    this.setUp();
    this.report({ kind: "up", traits: this.traits });
    port.onData((bytes) => {
      if (this.session === session) modem.hear(bytes, performance.now() < this.air.doneAtMs);
    });
  }

  private end(): void {
    const { session } = this;
    this.session = undefined;
    session?.stallTimers.forEach((timer) => clearTimeout(timer));
    session?.modem.close();
  }

  /** A modem that has left KISS mode would put commands on the air, so these too wait for the silence to end. */
  private setUp(): void {
    const { session } = this;
    if (!session || session.isSetUp || this.silent) return;
    session.isSetUp = true;
    const commands = session.modem.setup();
    if (commands.length > 0) this.write(session, commands);
  }

  private write(session: Session, bytes: Uint8Array, taken?: () => void): void {
    const dueInMs = Math.max(this.air.doneAtMs - performance.now(), 0) + STALL_MS;
    const stallTimer = setTimeout(() => void this.abandon(session), dueInMs);
    session.stallTimers.add(stallTimer);
    session.waitingBytes += bytes.length;
    session.port.write(bytes, () => {
      clearTimeout(stallTimer);
      session.stallTimers.delete(stallTimer);
      session.waitingBytes -= bytes.length;
      taken?.();
    });
  }

  private async abandon({ port }: Session): Promise<void> {
    this.end();
    this.ports.drop(`${port.name} stopped taking data. Check the cable, and restart the modem.`);
    await port.close();
  }
}
