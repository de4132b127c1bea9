import type { SenderParts } from "../sender.js";

/** A station that says it has more is forgotten if it stays quiet for this many rounds. */
const ROUNDS = 2;

interface Contender {
  station: number;
  heardAtMs: number;
  /** When the station last had the channel for a burst. */
  turnAtMs: number;
  /** The precedence of what it has yet to send. */
  waiting: number | undefined;
}

/** The other stations that compete for a radio channel. All stations that hear each other see the same queue. */
export class Contenders {
  private contenders: Contender[] = [];

  constructor(private readonly parts: Pick<SenderParts, "timers" | "channel">) {}

  get count(): number {
    return this.active().length;
  }

  heard(station: number, hadTurn: boolean, waiting: number | undefined): void {
    const { nowMs } = this.parts.timers;
    const turnAtMs = hadTurn ? nowMs : (this.active().find((each) => each.station === station)?.turnAtMs ?? -Infinity);
    const others = this.active().filter((each) => each.station !== station);
    this.contenders = [...others, { station, heardAtMs: nowMs, turnAtMs, waiting }];
  }

  /** How many stations wait with something more urgent, or as urgent and since before `sinceMs`. By default, all. */
  ahead(precedence = Infinity, sinceMs = -Infinity): number {
    return this.active().filter(
      ({ waiting = Infinity, turnAtMs }) => waiting < precedence || (waiting === precedence && turnAtMs < sinceMs),
    ).length;
  }

  /** Leaves out the stations that have been quiet for too long. Each of those shortens the round for the rest. */
  private active(all = this.contenders): Contender[] {
    const { burstMs, exchangeMs } = this.parts.channel;
    const roundMs = all.length * (burstMs + 4 * exchangeMs);
    const keptMs = (waiting?: number): number => (waiting === undefined ? burstMs : ROUNDS * roundMs + burstMs);
    const kept = all.filter(({ heardAtMs, waiting }) => heardAtMs + keptMs(waiting) >= this.parts.timers.nowMs);
    return kept.length < all.length ? this.active(kept) : kept;
  }
}
