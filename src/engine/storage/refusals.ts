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

function textFor({ limit, application }: LatestRefusal, station: string): string {
  if (application === undefined) return TEXTS[limit](station);
  const raise = `raise applications.${application}.store or store.maxBytes in wilco.yaml`;
  return limit === "outbox"
    ? `This station refuses new messages from the application "${application}", because its share of the store is full. Cancel its messages that wait, forget its retained ones, or ${raise}.`
    : `This station refuses messages from ${station} for the application "${application}", because its share of the store is full. Start it, discard what waits for it, or ${raise}.`;
}

interface LatestRefusal {
  station: number;
  limit: RoomLimit;
  /** Set if it is this application's share that has no room. */
  application: string | undefined;
  atMs: number;
  loggedAtMs: number;
  hasRoom: () => boolean;
}

/** What this station has refused for lack of room, for the log and `info`: one entry for each station, limit and share. */
export class Refusals {
  private readonly noted = new Map<string, LatestRefusal>();

  constructor(private readonly timers: Timers) {}

  /** Records a refusal. `hasRoom` says whether the same work would now be taken, and must change nothing. */
  note(station: number, limit: RoomLimit, hasRoom: () => boolean, application?: string): void {
    const key = `${station} ${limit} ${application ?? ""}`;
    const loggedAtMs = this.noted.get(key)?.loggedAtMs ?? -Infinity;
    this.noted.set(key, { station, limit, application, atMs: this.timers.nowMs, loggedAtMs, hasRoom });
  }

  /** Returns each log line that is due, once. */
  takeWarnings(nameOf: (station: number) => string): string[] {
    const lines: string[] = [];
    for (const noted of this.noted.values()) {
      if (noted.atMs < noted.loggedAtMs + LOG_EVERY_MS) continue;
      noted.loggedAtMs = noted.atMs;
      lines.push(textFor(noted, nameOf(noted.station)));
    }
    return lines;
  }

  /** Returns the refusals whose cause is still there. */
  current(nameOf: (station: number) => string): RoomRefusal[] {
    return [...this.noted.values()]
      .filter(({ hasRoom }) => !hasRoom())
      .map((noted) => ({
        station: nameOf(noted.station),
        limit: noted.limit,
        application: noted.application,
        agoMs: Math.round(this.timers.nowMs - noted.atMs),
        text: textFor(noted, nameOf(noted.station)),
      }));
  }
}
