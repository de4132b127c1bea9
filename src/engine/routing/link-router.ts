import type { BeaconItem } from "../../../protocol/beacon.js";
import type { Item } from "../../../protocol/frame.js";
import { runTag } from "../../../protocol/records.js";
import { ensureIn, takeAll, type Context } from "../base/index.js";
import type { Directory } from "../membership/index.js";
import type { Channel, LinkView, Neighbour } from "../neighbours/index.js";
import { Adjacency, losslessCost, Report } from "./adjacency.js";
import type { AdvertEntry } from "./advert.js";
import { Advertiser } from "./advertiser.js";
import { beaconFrames } from "./beacon-frames.js";
import { BeaconNeed, LEAF_RESTS } from "./beacon-need.js";
import type { Bridges } from "./bridges.js";
import type { RouteTable } from "./route-table.js";
import { Trickle } from "./trickle.js";

/** A neighbour is no longer audible after this many resting beacon intervals without a frame. */
const EXPIRY_INTERVALS = 4;
const SOUGHT_MS = 20_000;
/** The cost of a neighbour that is not heard follows the link's loss after at most this long. */
const WHOLE_SURVEY_MS = 15_000;
const UNCONFIRMED_CALLS = 2;
/** A beacon that asks for a sequence number, or brings one, goes this much sooner, because traffic waits for it. */
const REPAIR_HASTE = 4;
const EAGER_OMISSIONS = 8;
const MAX_MISSED_ITEMS = 12;
const PATIENCE = { beacons: 3, crowd: 16 };
/** A bridge that lists fewer stations may have just started. */
const MIN_NEW_CHANNEL_STATIONS = 3;

/** Routing on one link: which neighbours can be used, what they have said, and when to send them a beacon. */
export class LinkRouter {
  readonly trickle: Trickle;
  readonly need: BeaconNeed;
  readonly advertiser: Advertiser;
  readonly adjacencies = new Map<number, Adjacency>();
  /** The neighbours that are heard, hear us and answer. */
  readonly usable = new Set<Adjacency>();
  /** How many stations have been heard or called here lately. */
  crowd = 0;
  readonly audible = new Set<number>();
  audibleAdjacencies: readonly Adjacency[] = [];
  /** The stations that we do not hear and that somebody on this link has been calling, and when. */
  private readonly sought = new Map<number, number>();
  /** The last survey of every neighbour, when the first of them expires, and the state of the link then. */
  private surveyed = { atMs: -Infinity, untilMs: Infinity, state: [] as unknown[] };

  constructor(
    private readonly context: Pick<Context, "timers" | "random" | "run">,
    private readonly directory: Directory,
    private readonly table: RouteTable,
    private readonly bridges: Bridges,
    readonly link: LinkView,
    public relays: boolean,
  ) {
    this.trickle = new Trickle(context);
    this.need = new BeaconNeed(context, this, table, bridges);
    this.advertiser = new Advertiser(context.timers, directory, table, bridges, this);
  }

  /** Whether every other station is a neighbour here, so that there are no routes to advertise. */
  get hearsAll(): boolean {
    return this.audible.size === this.directory.size - 1;
  }

  /** Whether this station and one neighbour are alone here, with no route or roster to tell each other of. */
  get isPair(): boolean {
    const { directory, table, audible } = this;
    const [station] = audible;
    if (station === undefined || audible.size > 1 || this.advertiser.advert.version > 0 || this.isAwaited) return false;
    const { entries = [], hears = [], isBridge } = this.adjacencies.get(station)?.report ?? {};
    // A bridge tells its other links of a neighbour only once that one's beacon has listed it.
    if (isBridge || this.bridges.includesSelf) return false;
    const knowsOthers = [...entries].length > 0 || [...hears].some((heard) => heard !== directory.self);
    return !knowsOthers && Math.max(table.destinations.get(station)?.rosterVersion ?? 0, 1) >= directory.roster.version;
  }

  get hearsNobody(): boolean {
    return this.audible.size === 0;
  }

  /** Whether somebody may be waiting for the next beacon: it has news, or a station is being called in vain. */
  get isAwaited(): boolean {
    return this.isSought || this.hasNews;
  }

  get isSought(): boolean {
    return this.sought.size > 0;
  }

  get hasNews(): boolean {
    if (this.advertiser.hasNews) return true;
    for (const { report } of this.usable) if (report && this.isBehind(report)) return true;
    return false;
  }

  /** How long the neighbours' lists of whom they hear take to catch up with a change. */
  get settleMs(): number {
    return 1.5 * (this.link.channel?.minBeaconMs(this.audible.size) ?? 0);
  }

  /** The same in a large net, where a beacon is not sent again just in case, and a whole channel may have just started. */
  get patienceMs(): number {
    return PATIENCE.beacons * (this.link.channel?.minBeaconMs(Math.max(this.audible.size, PATIENCE.crowd)) ?? 0);
  }

  /** Several stations may reply to one frame, so each waits for a random part of this time. */
  get replySpreadMs(): number {
    return (this.link.channel?.minBeaconMs(this.usable.size) ?? 0) / 2;
  }

  /** Whether every neighbour that we have heard says that it hears these stations. */
  allHear(stations: readonly number[]): boolean {
    const heard = [...this.link.neighbours.values()].filter(({ heardAtMs }) => heardAtMs !== undefined);
    return heard.every(({ station }) =>
      stations.every((other) => other === station || this.adjacencies.get(station)?.hears(other)),
    );
  }

  /** Whether a neighbour has stopped answering. On a radio that must outlast a fade. */
  hasLost({ isSilent, seemsAbsent, hasOutlastedFade }: Neighbour): boolean {
    return !isSilent && seemsAbsent && (!this.link.channel?.isShared || hasOutlastedFade);
  }

  /** Whether a station that is heard on this radio may hear us too, although it has yet to say so. */
  isWorthCalling(station: number): boolean {
    const { failures, isSilent } = this.link.about(station);
    const isUnconfirmed = this.audible.has(station) && !this.usable.has(this.adjacencies.get(station)!);
    return this.link.channel?.isShared === true && isUnconfirmed && !isSilent && failures < UNCONFIRMED_CALLS;
  }

  ensureAdjacency(station: number): Adjacency {
    return ensureIn(this.adjacencies, station, () => new Adjacency(station, this.link));
  }

  /** Notes a call to a station. If `repeater` calls it again and does not hear it, we advertise our route again. */
  heardCall(station: number, repeater?: Adjacency): void {
    const { nowMs } = this.context.timers;
    if (station === this.directory.self || !this.directory.has(station)) return;
    if (!this.audible.has(station)) this.sought.set(station, nowMs);
    if (!repeater || !this.advertiser.heardRepeatedCall(station, repeater)) return;
    this.need.noteConcern(station);
    this.resetTrickle();
  }

  /** A neighbour that gives us a parcel for a route that we have withdrawn may have missed that. */
  heardParcel(station: number): void {
    if (!this.advertiser.heardParcel(station)) return;
    this.need.noteConcern(station);
    this.resetTrickle();
  }

  heardItem(adjacency: Adjacency, item: Item): void {
    const { self } = this.directory;
    const { station, report } = adjacency;
    if (item.kind === "loss") this.link.loss.reported(station, item);
    else if (item.kind === "routes") this.heardRoutes(adjacency, item);
    else if (item.kind === "missed" && item.station === self) {
      this.advertiser.advert.resend(item.after + 1, item.through);
      this.need.noteConcern(station);
      this.resetTrickle();
    } else if (item.kind === "hears" && report) {
      this.heardPlainRoutes(report, item.reached ?? []);
      this.advertiser.heardList(report.takeHears(item, this.context.timers.nowMs));
      if (self < item.first || self > item.last) return;
      const omissions = (report.omissions = item.stations.includes(self) ? 0 : report.omissions + 1);
      // A neighbour that goes on leaving us out cannot hear us, so ever fewer of its beacons hurry ours.
      if (omissions > 0 && (omissions <= EAGER_OMISSIONS || Number.isInteger(Math.log2(omissions)))) {
        this.need.listAgain(station);
        this.resetTrickle();
      }
    }
  }

  setRelays(relays: boolean): void {
    if (relays === this.relays) return;
    this.relays = relays;
    this.advertiser.mustReviewAll = true;
    this.hurryBeacon();
  }

  /** Brings forward a beacon that every neighbour should hear. */
  hurryBeacon(haste = 1): void {
    this.need.isPressing = true;
    this.resetTrickle(haste);
  }

  /**
   * Gives up a leaf's old neighbours if a bridge's list shows that the leaf is on another channel: it shares no station
   * with the lists of the bridges that the leaf had. Returns whether it does.
   */
  followMove(bridge: Adjacency): boolean {
    const { self } = this.directory;
    const hears = bridge.report?.isBridge ? bridge.report.hears : undefined;
    if (!hears || hears.size < MIN_NEW_CHANNEL_STATIONS || this.table.isReporting(bridge.station)) return false;
    const old = [...this.adjacencies.values()].filter(
      ({ report, metAtMs, leftAtMs }) => report?.isBridge && leftAtMs < metAtMs && metAtMs < bridge.metAtMs,
    );
    const known = old.flatMap(({ station, report }) => [station, ...(report?.hears ?? [])]);
    const isShared = (station: number): boolean =>
      station !== self && (station === bridge.station || hears.has(station));
    const isHeardSince = ({ station }: Adjacency): boolean => this.link.about(station).heardAtMs! > bridge.metAtMs;
    if (old.length === 0 || known.some(isShared) || old.some(isHeardSince)) return false;
    for (const station of known) {
      const adjacency = this.adjacencies.get(station);
      if (adjacency) adjacency.leftAtMs = this.context.timers.nowMs;
    }
    this.surveyed.atMs = -Infinity;
    return true;
  }

  resetTrickle(haste = 1): void {
    if (this.link.channel) this.trickle.reset(this.link.channel.minBeaconMs(this.audible.size), haste);
  }

  startAfresh(): void {
    this.advertiser.startAfresh();
    for (const neighbour of this.link.neighbours.values()) {
      this.forgetReport(this.ensureAdjacency(neighbour.station));
      neighbour.rekeyed();
    }
    this.hurryBeacon();
  }

  /** Forgets what a neighbour said before it restarted. */
  forgetReport(adjacency: Adjacency): void {
    this.reconsider(adjacency);
    adjacency.report = undefined;
    this.need.listAgain(adjacency.station);
    this.resetTrickle();
  }

  /** Brings each adjacency up to date with its neighbour. Returns whether a neighbour is new or back. */
  survey(): boolean {
    const { link, directory, audible } = this;
    const { timers } = this.context;
    const rests = this.bridges.isNetLarge && link.channel?.isShared ? LEAF_RESTS : 1;
    const keptMs = EXPIRY_INTERVALS * rests * (link.channel?.maxBeaconMs(audible.size) ?? 0);
    const isWhole = this.beginSurvey();
    let hasMet = false;
    const changed = takeAll(link.changed);
    for (const station of isWhole ? link.neighbours.keys() : changed) {
      const neighbour = link.neighbours.get(station);
      if (!neighbour) continue;
      const { heardAtMs = -Infinity, calledAtMs } = neighbour;
      if (neighbour.failures > 0 && calledAtMs + SOUGHT_MS > timers.nowMs) {
        this.heardCall(station);
        link.changed.add(station);
      }
      const adjacency = this.ensureAdjacency(station);
      const isExpired = timers.nowMs >= heardAtMs + keptMs || heardAtMs < adjacency.leftAtMs;
      const wasAudible = audible.has(station);
      this.update(adjacency, neighbour, isExpired);
      hasMet ||= !wasAudible && audible.has(station);
      const countedUntilMs = (isExpired ? calledAtMs : heardAtMs) + keptMs;
      if (isWhole && timers.nowMs < countedUntilMs) {
        this.crowd++;
        this.surveyed.untilMs = Math.min(this.surveyed.untilMs, countedUntilMs);
      }
      if (directory.has(station)) continue;
      link.forget(station);
      this.adjacencies.delete(station);
    }
    timers.wakeAt(this.surveyed.untilMs);
    for (const [station, atMs] of this.sought)
      if (atMs + SOUGHT_MS < timers.nowMs || audible.has(station)) this.sought.delete(station);
    return hasMet;
  }

  /** Brings the advertisement up to date with the routes to these stations, and with this station's own entry. */
  review(changed: readonly number[], own: AdvertEntry | undefined): void {
    const { timers } = this.context;
    const { destinations } = this.table;
    const news = this.advertiser.review(changed, own);
    const isOwnNews = news.includes(this.directory.self);
    for (const station of news) this.need.noteConcern(station);
    this.need.isPressing ||= news.some((station) => destinations.get(station)?.hasBeenAway);
    const isRepair = changed.some(
      (station) => this.advertiser.isRequested(station) || destinations.get(station)?.request,
    );
    if (news.length > 0) this.resetTrickle(isOwnNews || isRepair ? REPAIR_HASTE : 1);
    const { channel } = this.link;
    if (!channel?.isShared || !this.bridges.isNetLarge || timers.nowMs < this.trickle.dueAtMs) return;
    const wantedAtMs = this.need.plan(channel);
    if (wantedAtMs > timers.nowMs) this.trickle.holdUntil(wantedAtMs);
  }

  /** Returns the items of the next beacon, frame by frame, and counts the beacon as sent. */
  takeBeacon(channel: Channel, roomBytes: number, extras: Item[]): Item[][] {
    const { context, advertiser, relays } = this;
    const { advert } = advertiser;
    const missed = [...this.usable].flatMap((adjacency) => adjacency.missedItems);
    const count = channel.isShared ? this.link.loss.count : undefined;
    const loss: Item[] = count ? [{ kind: "loss", ...count }] : [];
    const { version: rosterVersion } = this.directory.roster;
    const about = { runTag: runTag(context.run), relays, isBridge: this.bridges.includesSelf, rosterVersion };
    const hears = [...this.audible].filter((station) => !this.adjacencies.get(station)?.isFaded).sort((a, b) => a - b);
    const content = { about, advert, hears, others: [...extras, ...loss, ...missed.slice(0, MAX_MISSED_ITEMS)] };
    advertiser.beginBeacon();
    const isSettled = this.hearsAll && advert.unsent.length === 0 && missed.length === 0;
    const frames = beaconFrames(content, context.timers.nowMs, roomBytes, channel.maxBeaconFrames);
    const maxMs = channel.maxBeaconMs(this.audible.size);
    this.trickle.sent(isSettled ? maxMs / 3 : 0, maxMs, this.sought.size > 0);
    const isCut = advert.unsent.length > 0;
    advertiser.endBeacon(frames.length);
    this.need.sent(hears, isCut ? "more" : advert.unsent.length > 0 ? "repeat" : undefined);
    if (advert.unsent.length > 0) this.resetTrickle();
    return frames;
  }

  skipBeacon(channel: Channel): void {
    const maxMs = channel.maxBeaconMs(this.audible.size);
    this.trickle.sent(maxMs, maxMs, false);
  }

  /** Returns whether every neighbour is to be surveyed. In a large net, most steps look only at those that changed. */
  private beginSurvey(): boolean {
    const { link, surveyed } = this;
    const { nowMs } = this.context.timers;
    const state = [link.channel, link.emcon, link.neighbours.size, this.directory.roster];
    const isRecent = nowMs < Math.min(surveyed.atMs + WHOLE_SURVEY_MS, surveyed.untilMs);
    if (this.bridges.isNetLarge && isRecent && state.every((each, at) => each === surveyed.state[at])) return false;
    this.surveyed = { atMs: nowMs, untilMs: Infinity, state };
    this.crowd = 0;
    return true;
  }

  private update(adjacency: Adjacency, neighbour: Neighbour, isExpired: boolean): void {
    const { directory, table, audible, usable } = this;
    const { channel, emcon } = this.link;
    const { station, isSilent, answeredAtMs } = neighbour;
    const isAudible =
      channel !== undefined && directory.has(station) && (isSilent || !(isExpired || this.hasLost(neighbour)));
    if (isAudible && !audible.has(station)) {
      audible.add(station);
      this.audibleAdjacencies = [...this.audibleAdjacencies, adjacency];
      adjacency.metAtMs = this.context.timers.nowMs;
      adjacency.mayBeReplayed = (table.destinations.get(station)?.route?.hop ?? station) !== station;
      this.resetTrickle();
    } else if (!isAudible && audible.has(station)) {
      audible.delete(station);
      this.audibleAdjacencies = this.audibleAdjacencies.filter((other) => other !== adjacency);
      adjacency.lost(this.context.timers.nowMs);
      // Another relay takes over the routes of one that we no longer list.
      if (!adjacency.isBridge && adjacency.report?.entries.size) this.need.noteConcern(station);
      this.resetTrickle();
    }
    if ((answeredAtMs ?? -Infinity) > adjacency.metAtMs) adjacency.mayBeReplayed = false;
    const isFaded = isSilent && isAudible && (isExpired || adjacency.mayBeReplayed);
    if (adjacency.isFaded && !isFaded) this.resetTrickle();
    adjacency.isFaded = isFaded;
    const isUsable = isAudible && !emcon && (answeredAtMs !== undefined || adjacency.lists(directory.self));
    const isRelaying = isUsable && !isSilent && adjacency.report?.relays === true && !table.isAway(station);
    const isBridge = isRelaying && adjacency.report?.isBridge === true;
    const cost = isUsable ? adjacency.costOn(channel, neighbour.loss.share, this.bridges.isNetLarge) : adjacency.cost;
    const isSame = isRelaying === adjacency.isRelaying && isBridge === adjacency.isBridge && cost === adjacency.cost;
    if (isSame && isUsable === usable.has(adjacency)) return;
    usable[isUsable ? "add" : "delete"](adjacency);
    Object.assign(adjacency, { isRelaying, isBridge, cost });
    this.reconsider(adjacency);
  }

  private heardRoutes(adjacency: Adjacency, item: BeaconItem & { kind: "routes" }): void {
    const { directory, table } = this;
    this.link.loss.reported(adjacency.station, undefined);
    if (adjacency.report && adjacency.report.runTag !== item.runTag) this.forgetReport(adjacency);
    const report = (adjacency.report ??= new Report(item.runTag));
    const entries = item.entries.filter(({ station }) => directory.has(station));
    report.takeRoutes({ ...item, entries });
    for (const entry of entries.filter(({ station }) => station !== directory.self)) {
      const { station, request } = entry;
      table.learn(entry);
      if (request?.from === directory.self) this.advertiser.heardRequest(station, request.seq);
    }
    const destination = table.ensure(adjacency.station);
    if (destination.rosterVersion < item.rosterVersion) table.reconsider(adjacency.station);
    destination.rosterVersion = Math.max(destination.rosterVersion, item.rosterVersion);
    if (item.rosterVersion > directory.roster.version) this.hurryBeacon();
    else if (this.isBehind(report)) this.resetTrickle();
  }

  /** A versioned entry for the same station is always the later one. */
  private heardPlainRoutes(report: Report, stations: number[]): void {
    const { directory, link, table } = this;
    if (!link.channel) return;
    const plain = { seq: 0, metric: losslessCost(link.channel), rosterVersion: report.rosterVersion, awaySeconds: 0 };
    for (const station of stations) {
      if (report.entries.has(station) || station === directory.self || !directory.has(station)) continue;
      report.entries.set(station, { station, ...plain });
      table.learn({ station, ...plain });
    }
  }

  /** Whether we lack routes or a roster that this neighbour has. Our next beacon will show it that. */
  private isBehind({ missed, rosterVersion }: Report): boolean {
    return (missed.length > 0 && !this.hearsAll) || rosterVersion > this.directory.roster.version;
  }

  private reconsider({ station, report }: Adjacency): void {
    for (const destination of [station, ...(report?.entries.keys() ?? [])]) this.table.reconsider(destination);
    this.advertiser.mustReviewAll = true;
  }
}
