import { isSameEndpoint } from "../../firmware-bridge/link/device-names.js";
import type { Held, Link } from "../../firmware-bridge/link/link.js";
import type { Clock } from "./clock.js";

/** What a link's device may still send. The times count from when this is read. */
export interface HeldEntry extends Held {
  link: string;
  endpoint: string;
}

/** Where the entries outlast the gateway. Neither method throws. */
export interface HeldRecord {
  /** Undefined if the entries are lost. */
  read(): HeldEntry[] | undefined;
  /** The entries are on disk when this returns. */
  write(entries: HeldEntry[]): void;
}

/** A recorded time is this much more than is needed, so that bursts of like size cost no further write. */
const HEADROOM = 1.25;

/** Longer than any burst or time to live that a link's settings allow. */
const MOST_HELD: Held = { forMs: 660_000, doubtMs: 600_000 };

const holdsAny = ({ forMs, doubtMs }: Held): boolean => forMs > 0 || doubtMs > 0;

/** Carries what devices may still send from one driver to the next: over a reload, a restart or a kill. */
export class HeldLedger {
  /** The most that each driver's device may hold if the gateway is killed. */
  private readonly drivers = new Map<Link, HeldEntry>();
  /** Of devices that have no driver now. */
  private left: { entry: HeldEntry; atMs: number }[];
  private written: string | undefined;
  /** Until the first drivers have been told so. */
  private isLost: boolean;

  constructor(
    private readonly record: HeldRecord | undefined,
    private readonly clock: Clock,
  ) {
    const entries = record ? record.read() : [];
    this.isLost = !entries;
    this.left = (entries ?? []).map((entry) => ({ entry, atMs: clock.nowMs() }));
    this.written = entries && JSON.stringify(entries);
  }

  /** Takes note of drivers that have closed, and tells each new one what its device was given before. */
  follow(links: ReadonlyMap<string, Link>): void {
    const running = new Set(links.values());
    for (const [driver, entry] of this.drivers) {
      if (running.has(driver)) continue;
      this.drivers.delete(driver);
      this.left.push({ entry: { ...entry, ...driver.held!() }, atMs: this.clock.nowMs() });
    }
    const left = new Set(this.withoutDriver());
    for (const [link, driver] of links) {
      const { endpoint } = driver;
      if (!driver.held || endpoint === undefined || this.drivers.has(driver)) continue;
      if (this.isLost) driver.inherit?.(MOST_HELD);
      for (const entry of left) {
        if (!isSameEndpoint(entry.endpoint, endpoint)) continue;
        driver.inherit?.(entry);
        left.delete(entry);
      }
      this.drivers.set(driver, { link, endpoint, ...driver.held() });
    }
    this.isLost &&= links.size === 0;
    this.left = [...left].map((entry) => ({ entry, atMs: this.clock.nowMs() }));
    this.save();
  }

  /** Comes before the driver gets the frames, so that no kill falls between the two. */
  beforeSending(driver: Link, frames: Uint8Array[]): void {
    const entry = this.drivers.get(driver);
    if (!entry) return;
    const { forMs, doubtMs } = driver.held!(frames);
    if (forMs <= entry.forMs && doubtMs <= entry.doubtMs) return;
    Object.assign(entry, { forMs: Math.max(forMs * HEADROOM, entry.forMs), doubtMs: Math.max(doubtMs, entry.doubtMs) });
    this.save();
  }

  /** These drivers are silent, so what their devices hold now is the most that they will. */
  silenced(drivers: Link[]): void {
    for (const driver of drivers) Object.assign(this.drivers.get(driver) ?? {}, driver.held?.());
    this.save();
  }

  withoutDriver(): HeldEntry[] {
    return this.left
      .map(({ entry, atMs }) => {
        const less = (ms: number): number => Math.max(ms - (this.clock.nowMs() - atMs), 0);
        return { ...entry, forMs: less(entry.forMs), doubtMs: less(entry.doubtMs) };
      })
      .filter(holdsAny);
  }

  private save(): void {
    if (this.isLost) return;
    const entries = [...this.drivers.values(), ...this.withoutDriver()]
      .filter(holdsAny)
      .map((entry) => ({ ...entry, forMs: Math.ceil(entry.forMs), doubtMs: Math.ceil(entry.doubtMs) }));
    const text = JSON.stringify(entries);
    if (text !== this.written) this.record?.write(entries);
    this.written = text;
  }
}
