import type { RouteEntry } from "../../../protocol/beacon.js";
import { withSpan, type Span } from "../base/index.js";

/** A metric is said again only when it has moved by more than this factor. */
const METRIC_TOLERANCE = 1.25;

/** An entry as it is kept: an absence has an end, where on air it has a length. */
export type Said = Omit<RouteEntry, "awaySeconds"> & { awayUntilMs: number };

function isNews(said: Said, before: Said, awaitedSeq: number): boolean {
  const same =
    (said.seq === before.seq || before.seq >= awaitedSeq) &&
    said.rosterVersion === before.rosterVersion &&
    said.awayUntilMs === before.awayUntilMs &&
    said.request?.seq === before.request?.seq &&
    said.request?.from === before.request?.from;
  return !same || said.metric > before.metric * METRIC_TOLERANCE || before.metric > said.metric * METRIC_TOLERANCE;
}

/**
 * What this station has said about routes on one link. Each change has a version, so only changes go on air, and
 * a neighbour that missed some can ask for just those.
 */
export class Advert {
  version = 0;
  /** The versions that are to be sent. */
  unsent: Span[] = [];
  /** Oldest change first. */
  private readonly entries = new Map<number, Said & { version: number }>();

  has(station: number): boolean {
    return this.entries.has(station);
  }

  /** Returns whether it is news. A new `seq` alone is news only until `awaitedSeq` has been said. */
  say(said: Said, awaitedSeq = Infinity): boolean {
    const before = this.entries.get(said.station);
    if (before && !isNews(said, before, awaitedSeq)) return false;
    this.entries.delete(said.station);
    this.entries.set(said.station, { ...said, version: ++this.version });
    this.repeat({ after: this.version - 1, through: this.version });
    return true;
  }

  /** Says an entry again as it stands. */
  restate(station: number): void {
    const version = this.entries.get(station)?.version;
    if (version !== undefined) this.repeat({ after: version - 1, through: version });
  }

  repeat({ after, through }: Span): void {
    this.unsent = withSpan(this.unsent, { after, through: Math.min(through, this.version) });
  }

  /** Takes the first unsent versions, for as long as `fits` takes their entries. */
  takeUnsent(nowMs: number, fits: (entry: RouteEntry) => boolean): Span & { entries: RouteEntry[] } {
    const span = this.unsent[0];
    if (!span) return { after: this.version, through: this.version, entries: [] };
    const { after } = span;
    const entries: RouteEntry[] = [];
    let { through } = span;
    for (const { version, awayUntilMs, ...said } of this.entries.values()) {
      if (version <= after) continue;
      if (version > span.through) break;
      const entry = { ...said, awaySeconds: Math.max(Math.ceil((awayUntilMs - nowMs) / 1000), 0) };
      if (!fits(entry)) {
        through = version - 1;
        break;
      }
      entries.push(entry);
    }
    span.after = through;
    if (span.after === span.through) this.unsent.shift();
    return { after, through, entries };
  }
}
