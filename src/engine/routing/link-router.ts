import { frameAirMs, type LinkTraits } from "../../../protocol/airtime.js";
import type { BeaconItem } from "../../../protocol/beacon.js";
import type { Item } from "../../../protocol/frame.js";
import { runTag } from "../../../protocol/records.js";
import type { Context } from "../base/index.js";
import type { Directory } from "../membership/index.js";
import { Report, seemsAbsent, timingOf, type LinkView, type Neighbour } from "../neighbours/index.js";
import { Advert, type Said } from "./advert.js";
import { beaconFrames } from "./beacon-frames.js";
import { Coverage } from "./coverage.js";
import type { RouteTable } from "./route-table.js";
import { longestIntervalMs, shortestIntervalMs, Trickle } from "./trickle.js";

/** A neighbour is forgotten after this many of the longest intervals without a frame. */
const EXPIRY_INTERVALS = 4;
const SOUGHT_MS = 20_000;
/** Beacons that ask for a sequence number, or bring one, go this much sooner: traffic is waiting for them. */
const REPAIR_HASTE = 4;
/** So many changes are cheaper to say twice than to be asked for. */
const REPEATED_CHANGES = 24;
const EAGER_OMISSIONS = 8;
const COST_TOLERANCE = 1.5;
const TYPICAL_MESSAGE_BYTES = 200;
export const METRIC_MS = 10;
/** Ten minutes of airtime, so that a relay which hears such a station now is preferred. */
const FADED_COST = 600_000 / METRIC_MS;
const MAX_MISSED_ITEMS = 12;

/** Routing on one link: which neighbours can be used, what they have said, and what and when to tell them. */
export class LinkRouter {
  advert = new Advert();
  readonly trickle: Trickle;
  private readonly coverage: Coverage;
  private readonly audible = new Set<number>();
  /** Silent, and perhaps not in range. They are still sent to, but others must not count on our hearing them. */
  private readonly faded = new Set<number>();
  /** Stations whose routes a neighbour has asked about, and so must be said here, with the `seq` asked for. */
  private readonly asked = new Map<number, number>();
  /** Stations that somebody on this link has been calling, and when. */
  private readonly sought = new Map<number, number>();
  /** Routes that somebody seems to need. Another station may say them before our beacon is due. */
  private readonly candidates = new Set<number>();
  private readonly restatedAtMs = new Map<number, number>();
  /** How far the advertisement had been said twice. */
  private repeated = 0;
  private reviewAll: boolean;

  constructor(
    private readonly context: Context,
    private readonly directory: Directory,
    private readonly table: RouteTable,
    readonly link: LinkView,
    private relays: boolean,
  ) {
    this.trickle = new Trickle(context);
    this.coverage = new Coverage(context, directory.self, link);
    this.reviewAll = table.destinations.size > 0;
  }

  /** Whether every other station is a neighbour here, so that there are no routes to tell of. */
  get hearsAll(): boolean {
    return this.audible.size === this.directory.size - 1;
  }

  get hearsNobody(): boolean {
    return this.audible.size === 0;
  }

  /** Whether somebody may be waiting for the next beacon: it has routes, or a station is being called in vain. */
  get isAwaited(): boolean {
    return this.sought.size > 0 || this.hasNews;
  }

  get hasNews(): boolean {
    const behind = ({ report }: Neighbour): boolean =>
      report !== undefined &&
      ((report.missed.length > 0 && !this.hearsAll) || report.rosterVersion > this.directory.roster.version);
    return this.advert.unsent.length + this.candidates.size > 0 || [...this.link.usable].some(behind);
  }

  /** `caller` has called this station, and `again` without an answer. If it is out of the caller's reach, we may know a way. */
  called(station: number, caller?: Neighbour, again = false): void {
    const { context, directory, table } = this;
    if (station === directory.self || !directory.has(station)) return;
    if (!this.audible.has(station)) this.sought.set(station, context.timers.nowMs);
    const hop = table.destinations.get(station)?.route?.hop;
    if (
      !again ||
      !this.relays ||
      hop === undefined ||
      hop === caller?.station ||
      caller?.report?.hears?.has(station) !== false
    )
      return;
    if (!this.advert.has(station) || (this.restatedAtMs.get(station) ?? -Infinity) + SOUGHT_MS > context.timers.nowMs)
      return;
    this.restatedAtMs.set(station, context.timers.nowMs);
    this.advert.restate(station);
    this.resetTrickle();
  }

  setRelays(relays: boolean): void {
    if (relays === this.relays) return;
    this.relays = relays;
    this.reviewAll = true;
    this.resetTrickle();
  }

  resetTrickle(haste = 1): void {
    if (this.link.traits) this.trickle.reset(shortestIntervalMs(this.link.traits, this.audible.size), haste);
  }

  startAfresh(): void {
    this.advert = new Advert();
    this.repeated = 0;
    for (const stations of [this.asked, this.candidates, this.restatedAtMs]) stations.clear();
    for (const neighbour of this.link.neighbours.values()) {
      this.forget(neighbour);
      Object.assign(neighbour, { answeredAtMs: undefined, silent: false });
    }
    this.resetTrickle();
  }

  /** The neighbour has restarted, and knows nothing of what it said before. */
  forget(neighbour: Neighbour): void {
    this.reconsider(neighbour);
    neighbour.report = undefined;
    if (this.advert.version > 0 || this.directory.size > 2) this.resetTrickle();
  }

  heard(neighbour: Neighbour, item: BeaconItem): void {
    const { self } = this.directory;
    if (item.kind === "routes" || item.kind === "loss")
      this.link.loss.reported(neighbour.station, item.kind === "loss" ? item : undefined);
    if (item.kind === "routes") return this.heardRoutes(neighbour, item);
    if (item.kind === "missed" && item.station === self) {
      this.advert.repeat(item);
      this.resetTrickle();
    }
    if (item.kind !== "hears" || !neighbour.report) return;
    neighbour.report.hearsAtMs = this.context.timers.nowMs;
    if (neighbour.report.takeHears(item) || this.coverage.settledAtMs < Infinity) this.reviewAll = true;
    if (self < item.first || self > item.last) return;
    const omissions = (neighbour.report.omissions = item.stations.includes(self) ? 0 : neighbour.report.omissions + 1);
    // One that goes on leaving us out cannot hear us, so ever fewer of its beacons hurry ours.
    if (omissions > 0 && (omissions <= EAGER_OMISSIONS || Number.isInteger(Math.log2(omissions)))) this.resetTrickle();
  }

  /** Looks at each neighbour, since transfers change what is known of them. Returns whether one is new or back. */
  survey(): boolean {
    const { link, context, directory, table } = this;
    const { traits } = link;
    const keptMs = traits ? EXPIRY_INTERVALS * longestIntervalMs(traits, this.audible.size) : 0;
    let met = false;
    link.crowd = 0;
    for (const neighbour of link.neighbours.values()) {
      const { station, silent, report } = neighbour;
      if (neighbour.failures > 0 && neighbour.servedAtMs + SOUGHT_MS > context.timers.nowMs) this.called(station);
      const expiresAtMs = (neighbour.heardAtMs ?? -Infinity) + keptMs;
      const expired = context.timers.nowMs >= expiresAtMs;
      const recent = neighbour.heardAtMs !== undefined && traits !== undefined && (silent || !expired);
      const audible = recent && directory.has(station) && (silent || !seemsAbsent(neighbour));
      if (audible !== this.audible.has(station)) {
        if (audible)
          neighbour.met(context.timers.nowMs, (table.destinations.get(station)?.route?.hop ?? station) !== station);
        else neighbour.lost();
        met ||= audible;
        this.audible[audible ? "add" : "delete"](station);
        if (!audible || directory.size > 2) this.resetTrickle();
      }
      if (silent && audible && (expired || neighbour.mayBeReplayed)) this.faded.add(station);
      else if (this.faded.size > 0 && this.faded.delete(station)) this.resetTrickle();
      const usable =
        audible && !link.emcon && (neighbour.answeredAtMs !== undefined || report?.hears?.has(directory.self) === true);
      const relaying = usable && !silent && report?.relays === true && !table.isAway(station);
      const cost = usable
        ? this.costOf(neighbour, traits) + (this.faded.has(station) ? FADED_COST : 0)
        : neighbour.cost;
      const countedUntilMs = expired ? neighbour.servedAtMs + keptMs : expiresAtMs;
      if (context.timers.nowMs < countedUntilMs) {
        link.crowd++;
        context.timers.wakeAt(countedUntilMs);
      }
      if (!directory.has(station)) link.forget(station);
      if (usable === link.usable.has(neighbour) && relaying === neighbour.relaying && cost === neighbour.cost) continue;
      link.usable[usable ? "add" : "delete"](neighbour);
      Object.assign(neighbour, { relaying, cost });
      this.reconsider(neighbour);
    }
    for (const [station, atMs] of this.sought)
      if (atMs + SOUGHT_MS < context.timers.nowMs || this.audible.has(station)) this.sought.delete(station);
    return met;
  }

  /** Brings the advertisement up to date with the routes to these stations. */
  review(changed: readonly number[], own: Said | undefined): void {
    const { traits } = this.link;
    if (this.context.timers.nowMs >= this.coverage.settledAtMs) this.reviewAll = true;
    if (this.reviewAll) this.coverage.reset();
    const ownIsNews = own !== undefined && this.advert.say(own);
    let news = ownIsNews;
    const settleMs = traits ? 1.5 * shortestIntervalMs(traits, this.audible.size) : 0;
    for (const station of this.reviewAll ? this.table.destinations.keys() : changed)
      news = this.say(station, settleMs) || news;
    this.reviewAll = false;
    this.context.timers.wakeAt(this.coverage.settledAtMs);
    // A station that turns up later asks for what it has missed.
    if (this.audible.size === 0 && own === undefined && this.candidates.size === 0) this.advert.unsent = [];
    else if (news) this.resetTrickle(this.isRepair(changed, ownIsNews) ? REPAIR_HASTE : 1);
  }

  /** The next beacon, which is taken to be sent. */
  beacon(traits: LinkTraits, roomBytes: number, mostFrames: number, others: Item[]): Item[][] {
    const { context, directory, advert, link, relays } = this;
    const missed = [...link.usable].flatMap(({ station, report }) =>
      (report?.missed ?? []).map((span): Item => ({ kind: "missed", station, ...span })),
    );
    const count = traits.medium === "radio" ? link.loss.count : undefined;
    const loss: Item[] = count ? [{ kind: "loss", ...count }] : [];
    const about = { runTag: runTag(context.run), relays, rosterVersion: directory.roster.version };
    const content = {
      about,
      advert,
      hears: [...this.audible].filter((station) => !this.faded.has(station)).sort((a, b) => a - b),
      others: [...others, ...loss, ...missed.slice(0, MAX_MISSED_ITEMS)],
    };
    for (const station of this.candidates) this.advertise(station);
    this.candidates.clear();
    const hadNews = advert.unsent.length > 0;
    const frames = beaconFrames(content, context.timers.nowMs, roomBytes, mostFrames);
    const longestMs = longestIntervalMs(traits, this.audible.size);
    const settled = this.hearsAll && !hadNews && missed.length === 0;
    this.trickle.sent(settled ? longestMs / 3 : 0, longestMs, this.sought.size > 0);
    if (advert.unsent.length === 0) {
      if (advert.version - this.repeated <= REPEATED_CHANGES)
        advert.repeat({ after: this.repeated, through: advert.version });
      this.repeated = advert.version;
    }
    if (advert.unsent.length > 0) this.resetTrickle();
    return frames;
  }

  /** Between two stations, any frame does as well as a beacon with no news. */
  skipBeacon(traits: LinkTraits): void {
    const longestMs = longestIntervalMs(traits, this.audible.size);
    this.trickle.sent(longestMs, longestMs, false);
  }

  private heardRoutes(neighbour: Neighbour, item: BeaconItem & { kind: "routes" }): void {
    const { directory, table } = this;
    if (neighbour.report && neighbour.report.runTag !== item.runTag) this.forget(neighbour);
    const report = (neighbour.report ??= new Report(item.runTag));
    const entries = item.entries.filter(({ station }) => directory.has(station));
    report.takeRoutes({ ...item, entries });
    for (const entry of entries) {
      if (entry.station === directory.self) continue;
      table.learn(entry);
      if (entry.request?.from === directory.self)
        this.asked.set(entry.station, Math.max(entry.request.seq, this.asked.get(entry.station) ?? 0));
    }
    const destination = table.ensure(neighbour.station);
    if (destination.rosterVersion < item.rosterVersion) table.reconsider(neighbour.station);
    destination.rosterVersion = Math.max(destination.rosterVersion, item.rosterVersion);
    if ((report.missed.length > 0 && !this.hearsAll) || item.rosterVersion > directory.roster.version)
      this.resetTrickle();
  }

  private isRepair(changed: readonly number[], ownIsNews: boolean): boolean {
    return (
      changed.some((station) => this.asked.has(station) || this.table.destinations.get(station)?.request) || ownIsNews
    );
  }

  private reconsider({ station, report }: Neighbour): void {
    this.table.reconsider(station);
    for (const destination of report?.entries.keys() ?? []) this.table.reconsider(destination);
    this.reviewAll = true;
  }

  /** Returns whether there is news. */
  private say(station: number, settleMs: number): boolean {
    const { route, request } = this.table.ensure(station);
    const offered = this.relays ? route : undefined;
    const wasCandidate = this.candidates.delete(station);
    const asking = request !== undefined && this.audible.has(request.from);
    if (asking || this.advert.has(station) || (offered && this.asked.has(station))) return this.advertise(station);
    if (!offered) return false;
    this.coverage.assess(offered.hop, settleMs);
    if (!this.coverage.needs(station, offered)) return false;
    this.candidates.add(station);
    return !wasCandidate;
  }

  /** Returns whether it is news. */
  private advertise(station: number): boolean {
    const destination = this.table.ensure(station);
    const { request, rosterVersion, awayUntilMs } = destination;
    const route = this.relays ? destination.route : undefined;
    const said = {
      station,
      seq: route?.seq ?? destination.seq ?? 0,
      metric: route?.metric ?? Infinity,
      rosterVersion: Math.max(rosterVersion, 1),
      awayUntilMs,
    };
    // A new `seq` goes only to those who asked, unless it may be what ends an absence.
    const awaitedSeq = destination.hasBeenAway ? Infinity : (this.asked.get(station) ?? 0);
    const news = this.advert.say(request && this.audible.has(request.from) ? { ...said, request } : said, awaitedSeq);
    if (news && route) this.table.offered(destination, route);
    return news;
  }

  /** The airtime of a short message and its answer, with the repeats that loss takes. Small changes are ignored. */
  private costOf({ cost, loss }: Neighbour, traits: LinkTraits): number {
    const baseCost =
      (frameAirMs(traits, TYPICAL_MESSAGE_BYTES) + (traits.medium === "radio" ? timingOf(traits).exchangeMs : 0)) /
      METRIC_MS;
    const measured = Math.ceil(baseCost / (1 - loss.share) ** 2);
    if (cost === 0) return Math.ceil(baseCost);
    return measured > cost * COST_TOLERANCE || cost > measured * COST_TOLERANCE ? measured : cost;
  }
}
