import { isDeepStrictEqual } from "node:util";
import type { Entry } from "../../../src/sim/index.js";
import type { Net } from "./ledger.js";

/** A time within which something happened. */
export interface Span {
  atMs: number;
  endedMs: number;
}

/** A store that was wiped, restored, cloned or salvaged. */
interface Loss {
  station: string;
  atMs: number;
  /** When the image that took its place was made, or -1 if there was none. */
  imageMs: number;
  /** One of the station's stores lacks what another learnt within this. */
  gap: Span;
}

/** A memory that a recipient gave up for room: the verdicts on ids that start alike, or a finished stream. */
export interface Release {
  station: string;
  atMs: number;
  idsFrom?: string;
  stream?: { sender: string | undefined; topic: string; precedence: string };
}

const overlap = (one: Span, other: Span) => one.atMs <= other.endedMs && other.atMs <= one.endedMs;

/** What each station's stores may have lost, and when each box was short of room. No excuse reaches beyond these. */
export class Losses {
  private readonly losses: Loss[] = [];
  private readonly shortages: (Span & { station: string; box: string })[] = [];

  constructor(
    history: Entry[],
    private readonly net: Pick<Net, "releases" | "smallStores"> = {},
  ) {
    const imagesAtMs = new Map<number | undefined, number>();
    const lastOnMs = new Map<string, number>();
    for (const entry of history) if (entry.kind === "power") lastOnMs.set(entry.box, entry.on ? Infinity : entry.atMs);
    const imagesFrom = new Map<number | undefined, string>();
    for (const entry of history) {
      const { station, box, atMs } = entry;
      if (entry.kind === "backup") {
        imagesAtMs.set(entry.image, atMs);
        imagesFrom.set(entry.image, box);
      }
      if (entry.kind === "squeeze") {
        for (const spell of this.shortages) if (spell.box === box) spell.endedMs = Math.min(spell.endedMs, atMs);
        if (entry.bytes !== undefined) this.shortages.push({ station, box, atMs, endedMs: Infinity });
      }
      if (entry.kind !== "restore") continue;
      const imageMs = imagesAtMs.get(entry.image) ?? -1;
      const isClone = (imagesFrom.get(entry.image) ?? box) !== box;
      // Clones go on parting until only one is left.
      const twins = new Set(history.filter((other) => other.station === station).map((other) => other.box));
      const ends = [...twins].map((twin) => lastOnMs.get(twin) ?? atMs).sort((a, b) => b - a);
      const endedMs = isClone ? Math.max(ends[1]!, atMs) : atMs;
      this.losses.push({ station, atMs, imageMs, gap: { atMs: entry.damaged ? -1 : imageMs, endedMs } });
    }
  }

  /** Whether what the station learnt within that span may be missing from one of its stores by now. */
  forgot(station: string, learnt: Span, nowMs: number): boolean {
    return this.of(station, nowMs).some(({ gap }) => overlap(gap, learnt));
  }

  /** Whether a copy of the store that held something since `heldMs` has missed what happened within that span. */
  revived(station: string, heldMs: number, missed: Span, nowMs: number): boolean {
    return this.of(station, nowMs).some(({ imageMs, gap }) => imageMs >= heldMs && overlap(gap, missed));
  }

  /** Whether the station gave up its verdict on that message within that span. */
  releasedId(station: string, id: string, within: Span): boolean {
    return this.released(station, within).some(({ idsFrom }) => idsFrom !== undefined && id.startsWith(idsFrom));
  }

  releasedStream(station: string, like: Release["stream"], within: Span): boolean {
    return this.released(station, within).some(({ stream }) => isDeepStrictEqual(stream, like));
  }

  wasShortOfRoom(station: string, within: Span): boolean {
    return (
      this.net.smallStores === true ||
      this.shortages.some((spell) => spell.station === station && overlap(spell, within))
    );
  }

  private released(station: string, within: Span): Release[] {
    return (this.net.releases ?? []).filter(
      (release) => release.station === station && overlap(between(release.atMs), within),
    );
  }

  private of(station: string, nowMs: number): Loss[] {
    return this.losses.filter((loss) => loss.station === station && loss.atMs <= nowMs);
  }
}

export const between = (atMs: number, endedMs = atMs): Span => ({ atMs, endedMs });
