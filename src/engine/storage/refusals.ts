import type { RoomLimit, RoomRefusal } from "../../../protocol/api/types.js";
import type { Timers } from "../base/index.js";

const LOG_EVERY_MS = 10 * 60_000;

const RAISE = "raise store.maxBytes in wilco.yaml and free some disk space";
const TEXTS: Record<RoomLimit, (station: string) => string> = {
  outbox: () =>
    `This station refuses new messages from its applications, because its store is full. Cancel messages that wait, forget retained ones, unlisten names that are no longer used, or ${RAISE}.`,
  inbox: (station) =>
    `This station refuses messages from ${station}, because too many wait in its inbox. Start the applications that consume them, discard them, or ${RAISE}.`,
  store: (station) =>
    `This station refuses messages from ${station}, because its store is full. Cancel or forget its own messages, consume its inbox, or ${RAISE}.`,
  relay: (station) =>
    `This station refuses to relay for ${station}, because the room for other stations' traffic is used up. Bring their recipients into reach, or ${RAISE}.`,
  transfer: (station) =>
    `This station drops unfinished transfers from ${station}, because the room for them is used up. Improve the link, or ${RAISE}.`,
};

interface LatestRefusal {
  station: number;
  limit: RoomLimit;
  atMs: number;
  loggedAtMs: number;
  hasRoom: () => boolean;
}

/** What this station has refused for lack of room, for the log and `info`: one entry for each station and limit. */
export class Refusals {
  private readonly noted = new Map<string, LatestRefusal>();

  constructor(private readonly timers: Timers) {}

  /** Records a refusal. `hasRoom` says whether the same work would now be taken, and must change nothing. */
  note(station: number, limit: RoomLimit, hasRoom: () => boolean): void {
    const key = `${station} ${limit}`;
    const loggedAtMs = this.noted.get(key)?.loggedAtMs ?? -Infinity;
    this.noted.set(key, { station, limit, atMs: this.timers.nowMs, loggedAtMs, hasRoom });
  }

  /** Returns each log line that is due, once. */
  takeWarnings(nameOf: (station: number) => string): string[] {
    const lines: string[] = [];
    for (const noted of this.noted.values()) {
      if (noted.atMs < noted.loggedAtMs + LOG_EVERY_MS) continue;
      noted.loggedAtMs = noted.atMs;
      lines.push(TEXTS[noted.limit](nameOf(noted.station)));
    }
    return lines;
  }

  /** Returns the refusals whose cause is still there. */
  current(nameOf: (station: number) => string): RoomRefusal[] {
    return [...this.noted.values()]
      .filter(({ hasRoom }) => !hasRoom())
      .map(({ station, limit, atMs }) => ({
        station: nameOf(station),
        limit,
        agoMs: Math.round(this.timers.nowMs - atMs),
        text: TEXTS[limit](nameOf(station)),
      }));
  }
}
