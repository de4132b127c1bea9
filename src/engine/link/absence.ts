import type { Caller, Context } from "../base/index.js";
import type { Router } from "../routing/index.js";
import type { Port } from "./port.js";

interface Announcement {
  caller: Caller;
  waiting: Port[];
  announced: string[];
  untilMs: number;
}

/** Answers `away` once the neighbours have been told, since the box may be switched off straight after. */
export class Absence {
  private announcements: Announcement[] = [];

  constructor(
    private readonly context: Context,
    private readonly router: Router,
    private readonly ports: ReadonlyMap<string, Port>,
  ) {}

  begin(caller: Caller, forMs: number): void {
    this.router.setAway(forMs);
    const waiting = [...this.ports.values()].filter(({ link }) => link.traits && !link.emcon);
    const untilMs = this.context.timers.nowMs + 2 * Math.max(0, ...waiting.map((port) => port.longestWaitMs));
    this.announcements.push({ caller, waiting, announced: [], untilMs });
  }

  announce(): void {
    this.announcements = this.announcements.filter((announcement) => {
      const { caller, announced, untilMs } = announcement;
      announcement.waiting = announcement.waiting.filter(
        (port) => !(port.beaconNow() && announced.push(port.link.name)),
      );
      if (announcement.waiting.length > 0 && this.context.timers.nowMs < untilMs) {
        this.context.timers.wakeAt(untilMs);
        return true;
      }
      this.context.outputs.add({ kind: "reply", caller, result: { announced } });
      return false;
    });
  }
}
