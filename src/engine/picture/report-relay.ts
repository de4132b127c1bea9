import type { Overdue } from "../../../protocol/broadcast-items.js";
import { ensureIn } from "../base/index.js";
import type { Heard } from "../multicast/index.js";
import type { LinkView } from "../neighbours/index.js";
import type { Held } from "./held.js";
import type { PictureParts } from "./parts.js";
import { FRESH_PERIODS, PERIOD, type Reports } from "./reports.js";

/** After answering this many requests at once, a relay sends about so many later versions unasked. */
const STANDING = { requests: 2, periods: 5 };
/** Each request is open until about this many neighbours have had a turn to answer it. */
const OPEN_TURNS = 1.5;
/** Among fewer stations than this a request counts for more, since few others could make or answer it. */
const FEW_STATIONS = 12;
/**
 * A version of this age is probably its station's last. A radio carries it so often for those who go on asking. A full
 * radio does not, since there most old versions are only late, and their copies would keep out the new ones.
 */
const LAST = { periods: 3, copies: 5 };
/** Requests that are further apart than this are counted afresh. */
const COUNTED_MS = 10_000;

/** What one radio has had of a station's reports, and has asked for. */
interface Demand {
  /** When the latest version that it has carried was emitted. */
  bornAtMs: number;
  /** How often it has carried that version. */
  copies: number;
  /** When another station was last the first to send a version on it. */
  servedAtMs: number;
  /** The requests since it last carried one. */
  requests: number;
  openUntilMs: number;
  standsUntilMs: number;
}

/** A value to send in this station's next turn, if that comes by `untilMs`. */
interface Answer {
  held: Held;
  withBulletin: boolean;
  untilMs: number;
}

const noDemand = (): Demand => ({
  bornAtMs: -Infinity,
  copies: 0,
  servedAtMs: -Infinity,
  requests: 0,
  openUntilMs: -Infinity,
  standsUntilMs: -Infinity,
});

function noteCarried(demand: Demand, { bornAtMs }: Held): void {
  demand.copies = bornAtMs > demand.bornAtMs ? 1 : demand.copies + 1;
  demand.bornAtMs = bornAtMs;
  demand.requests = 0;
}

/**
 * Decides which reports to relay on a radio for which the picture is large. A bridge brings each version once, and all
 * else waits until a neighbour asks. A request names no relay: whoever has its turn first answers, and the others hear that.
 */
export class ReportRelay {
  private readonly demands = new WeakMap<LinkView, Map<number, Demand>>();

  constructor(
    private readonly parts: PictureParts,
    private readonly reports: Reports,
  ) {}

  /** Whether this class decides on the value for the link. */
  covers(link: LinkView, held: Held): boolean {
    return this.parts.broadcaster.ensureOn(link).crowding.isLarge && this.reports.isAskedFor(held);
  }

  /** Whether a new version is to go on each link that this class covers. */
  wanted(heard: Heard, held: Held): Map<LinkView, boolean> {
    const { timers, router } = this.parts;
    const wanted = new Map<LinkView, boolean>();
    for (const link of router.links.open.filter((each) => this.covers(each, held))) {
      const { servedAtMs, standsUntilMs } = this.demandOn(link, held.station);
      const { periodMs } = this.reports.of(held.station)!;
      // The bridge that brought the last version will bring this one too. A bulletin matters too much to count on that.
      const isLeft = held.refresh !== undefined && timers.nowMs < servedAtMs + FRESH_PERIODS * periodMs;
      wanted.set(link, timers.nowMs < standsUntilMs || (link !== heard.link && !isLeft));
    }
    return wanted;
  }

  /** Notes that a neighbour has sent the version that this station holds. */
  heard(link: LinkView, held: Held): void {
    if (!this.isReportOn(link, held)) return;
    const demand = this.demandOn(link, held.station);
    if (held.bornAtMs > demand.bornAtMs) demand.servedAtMs = this.parts.timers.nowMs;
    noteCarried(demand, held);
  }

  sent(link: LinkView, held: Held, withBulletin: boolean): void {
    if (!this.isReportOn(link, held)) return;
    const { timers, random } = this.parts;
    const demand = this.demandOn(link, held.station);
    const { periodMs } = this.reports.of(held.station)!;
    if (!withBulletin && demand.requests >= STANDING.requests && timers.nowMs < demand.openUntilMs)
      demand.standsUntilMs = timers.nowMs + (0.5 + random.fraction()) * STANDING.periods * periodMs;
    noteCarried(demand, held);
  }

  heardRequest({ link, hop }: Heard, { stations, unknown }: Overdue): Answer[] {
    const { timers, values, broadcaster } = this.parts;
    const { nowMs } = timers;
    const roundMs = Math.min(this.reports.of(hop)?.periodMs ?? Infinity, PERIOD.assumedMs);
    const { nearby, crowding } = broadcaster.ensureOn(link);
    const stationsNear = nearby.audience.size + 1;
    const eachMs = (OPEN_TURNS * roundMs) / stationsNear;
    const weight = Math.max(FEW_STATIONS / stationsNear, 1);
    const answers: Answer[] = [];
    const take = (station: number, withBulletin: boolean): void => {
      const report = this.reports.of(station);
      const held = report && values.get(report.key);
      if (!held || !values.isLive(held)) return;
      const demand = this.demandOn(link, station);
      demand.requests = weight + (nowMs > demand.openUntilMs + COUNTED_MS ? 0 : demand.requests);
      demand.openUntilMs = nowMs + Math.min(demand.requests * eachMs, roundMs);
      const periods = (nowMs - held.bornAtMs) / report.periodMs;
      const isLast = !crowding.isFull && report.isRegular && periods > LAST.periods && demand.copies < LAST.copies;
      const mayBeNewer = held.bornAtMs > demand.bornAtMs || periods < FRESH_PERIODS || isLast;
      if (withBulletin || mayBeNewer) answers.push({ held, withBulletin, untilMs: demand.openUntilMs });
    };
    for (const station of stations) take(station, false);
    for (const station of unknown) take(station, true);
    return answers;
  }

  /** A report may be asked for even if this class does not decide on it. */
  private isReportOn(link: LinkView, { station, key }: Held): boolean {
    return this.reports.of(station)?.key === key && this.parts.broadcaster.ensureOn(link).crowding.isLarge;
  }

  private demandOn(link: LinkView, station: number): Demand {
    if (!this.demands.has(link)) this.demands.set(link, new Map());
    return ensureIn(this.demands.get(link)!, station, noDemand);
  }
}
