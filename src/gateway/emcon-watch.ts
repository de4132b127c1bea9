import type { Link } from "../../firmware-bridge/link/link.js";
import type { NotSilent, Unproven } from "../../protocol/api/types.js";
import type { Log } from "../common/log.js";
import type { Clock } from "./clock.js";
import type { HeldEntry, HeldLedger } from "./emcon-held.js";

const CHECK_MS = 500;
const DRAINING = "Its modem may still send frames that it was given.";
const REMOVED = "It was removed or changed, and the modem that it had may still send frames that it was given.";

/** What is under orders for silence. */
export interface Orders {
  links(): [string, Link][];
  covers(entry: HeldEntry): boolean;
}

/** Which links under EMCON are not silent, and why. The answer to `emcon`, `info` and the log all come from here. */
export class EmconWatch {
  /** The drivers that have yet to confirm their latest order. */
  private readonly unconfirmed = new Map<string, Promise<void>>();
  private readonly waiting = new Set<{ link: string | undefined; done: () => void }>();
  /** The log's latest line on each link under EMCON. */
  private logged = new Map<string, string | undefined>();
  private cancelAlarm: (() => void) | undefined;
  private stopped = false;

  constructor(
    private readonly orders: Orders,
    private readonly ledger: HeldLedger,
    private readonly around: { clock: Clock; log: Log },
  ) {}

  notSilent(): NotSilent[] {
    const running = this.orders.links().flatMap(([link, driver]): NotSilent[] => {
      if (driver.transmitsByItself) return [{ link, reason: driver.transmitsByItself }];
      if (this.unconfirmed.has(link))
        return [{ link, reason: DRAINING, waitMs: Math.ceil(driver.held?.().forMs ?? 0) }];
      const reason = driver.notSilent?.();
      return reason ? [{ link, reason }] : [];
    });
    const removed = this.removed().map(({ link, endpoint, forMs }) =>
      forMs > 0
        ? { link, reason: REMOVED, waitMs: Math.ceil(forMs) }
        : { link, reason: `${REMOVED} Switch off or restart the modem at ${endpoint}.` },
    );
    return [...running, ...removed];
  }

  unproven(notSilent: NotSilent[]): Unproven[] {
    return this.orders.links().flatMap(([link, driver]) => {
      const reason = driver.unproven?.();
      return reason && !notSilent.some((each) => each.link === link) ? { link, reason } : [];
    });
  }

  /** A driver has been given an order, and `confirmed` resolves when it has carried that out. */
  expect(link: string, confirmed: Promise<void>): void {
    this.unconfirmed.set(link, confirmed);
    void confirmed.then(() => {
      if (this.unconfirmed.get(link) === confirmed) this.unconfirmed.delete(link);
      this.check();
    });
  }

  /** Calls `done` once there is no more to wait for, on one link or on all. It is never called after `stop`. */
  whenSettled(link: string | undefined, done: () => void): void {
    this.waiting.add({ link, done });
    this.check();
  }

  stop(): void {
    this.stopped = true;
    this.cancelAlarm?.();
  }

  check(): void {
    if (this.stopped) return;
    this.cancelAlarm?.();
    const { clock } = this.around;
    const notSilent = this.notSilent();
    this.log(notSilent);
    const draining = this.removed().filter(({ forMs }) => forMs > 0);
    const unsettled = [...this.unconfirmed.keys(), ...draining.map(({ link }) => link)];
    for (const waiter of this.waiting) {
      if (unsettled.some((link) => link === (waiter.link ?? link))) continue;
      this.waiting.delete(waiter);
      waiter.done();
    }
    const mayChange = this.removed().length > 0 || this.orders.links().some(([, driver]) => "notSilent" in driver);
    if (mayChange) this.cancelAlarm = clock.alarm(clock.nowMs() + CHECK_MS, () => this.check());
  }

  private removed(): HeldEntry[] {
    return this.ledger.withoutDriver().filter((entry) => this.orders.covers(entry));
  }

  private log(notSilent: NotSilent[]): void {
    const { log } = this.around;
    const before = this.logged;
    const links = this.orders.links();
    const lines = new Map<string, string | undefined>(links.map(([link]) => [link, "link is silent under EMCON"]));
    for (const { link, reason } of this.unproven(notSilent))
      lines.set(link, `link is under EMCON, but not proven silent: ${reason}`);
    for (const { link, reason, waitMs } of notSilent) {
      const line = `link is under EMCON, but ${waitMs === undefined ? "is not" : "not yet"} silent: ${reason}`;
      // A driver with nothing to wait for confirms within moments.
      lines.set(link, waitMs === 0 ? before.get(link) : line);
    }
    this.logged = lines;
    const changed = [...lines].filter(([link, line]) => before.get(link) !== line);
    for (const [link, line] of changed) {
      const hasFailed = notSilent.some((each) => each.link === link && each.waitMs === undefined);
      log[hasFailed ? "warn" : "info"]({ link }, line!);
    }
    const ended = [...before.keys()].filter((link) => !lines.has(link));
    for (const link of ended) log.info({ link }, "link is no longer under EMCON");
    if (changed.length + ended.length === 0) return;
    this.ledger.silenced(links.flatMap(([link, driver]) => (this.unconfirmed.has(link) ? [] : driver)));
  }
}
