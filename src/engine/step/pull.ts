import { itemBytes } from "../../../protocol/frame.js";
import { PRECEDENCE_RANKS, RoundRobin, sum } from "../base/index.js";
import { MAX_LEGS, piecesOf, relayHints, type ParcelDraft } from "../custody/index.js";
import type { Supply, Terms, UrgentMail } from "../link/index.js";
import type { OutStream } from "../outbox/index.js";
import type { Drafts } from "./drafts.js";
import type { Modules } from "./modules.js";
import type { Ways } from "./ways.js";

/** When our own parcels take more than this share of the store, a station gets a new one only if it has none. */
const CUSTODY_SHARE = 1 / 16;
/** A route that costs this much has a radio on it. */
const RADIO_METRIC = 10;
/** No receipts are drawn for a station that has this many parcels in custody, so that they do not pile up there. */
const MAX_WAITING_PARCELS = 64;

/** The way down. When a link has room, this seals what the inbox, the peers and the outbox have due into custody. */
export class Pull implements Supply {
  private readonly turns = new RoundRobin<number>();

  constructor(
    private readonly modules: Modules,
    private readonly drafts: Drafts,
    private readonly ways: Ways,
  ) {}

  get lastWorkAtMs(): number {
    return Math.max(this.modules.outbox.streams.lastWorkAtMs, this.modules.inbox.streams.lastWorkAtMs);
  }

  get isIdle(): boolean {
    return this.modules.custody.forwarder.legs.isEmpty && this.ways.due.isEmpty;
  }

  get hasUrgentMail(): boolean {
    return this.ways.hasUrgentMail;
  }

  urgentMail(): Iterable<UrgentMail> {
    return this.ways.urgentMail();
  }

  isHop(hop: number): boolean {
    return this.ways.isHop(hop);
  }

  hops(precedence: number): Iterable<number> {
    const { forwarder, parcels } = this.modules.custody;
    const { due } = this.ways;
    if (forwarder.legs.countStations(precedence) + due.countStations(precedence) === 0) return [];
    // If a recipient has parcels and this hop has no leg, they are on another way, and must go first.
    const isReady = (station: number): boolean =>
      this.drafts.hasWork(station, precedence) && parcels.own.of(station, precedence).size === 0;
    return [...this.ways.hops()].filter(
      (hop) => forwarder.legs.of(hop, precedence).size > 0 || [...due.of(hop, precedence)].some(isReady),
    );
  }

  canDraw(hop: number, precedence: number, terms: Terms): boolean {
    return this.drawable(hop, precedence, terms).length > 0;
  }

  draw(hop: number, precedence: number, terms: Terms): boolean {
    if (this.drawAhead(hop, precedence, terms)) return true;
    const [station] = this.turns.inOrder(this.drawable(hop, precedence, terms));
    if (station === undefined) return false;
    this.turns.served(station);
    return this.seal(station, hop, precedence, terms);
  }

  drawAhead(hop: number, precedence: number, terms: Terms): boolean {
    const ahead = this.findAhead(hop, precedence);
    return ahead !== undefined && this.seal(ahead.station, hop, precedence, terms, ahead.streams);
  }

  canDrawAhead(hop: number, precedence: number): boolean {
    return this.findAhead(hop, precedence) !== undefined;
  }

  private findAhead(hop: number, precedence: number): { station: number; streams: OutStream[][] } | undefined {
    const { outbox, custody } = this.modules;
    if (!outbox.turns.isShared || custody.forwarder.legs.of(hop, precedence).size >= MAX_LEGS) return undefined;
    for (const station of this.ways.due.of(hop, precedence)) {
      const streams = outbox.turns.ahead(station, precedence);
      if (streams.length > 0) return { station, streams };
    }
    return undefined;
  }

  /** With `ahead`, the parcel has only those streams, and goes in front of the station's others, here and at relays. */
  private seal(station: number, hop: number, precedence: number, terms: Terms, ahead?: OutStream[][]): boolean {
    const { membership, router, outbox } = this.modules;
    const hops = this.ways.hopsAt(precedence);
    const shares = (other: number): boolean => {
      const next = hops.get(other);
      // A station that lags a little stays in the group, rather than needing every later parcel to itself.
      return next !== undefined && (next === hop || terms.shares(next)) && this.hasRoom(other, precedence, terms, 2);
    };
    const room = { contentBytes: terms.contentBytes, shares };
    const draft = this.drafts.addMessages(this.drafts.takeReceipts(station, precedence), room, ahead);
    if (draft.records.length === 0) return false;
    const isByRadio = draft.to.some((to) => (router.table.destinations.get(to)?.route?.metric ?? 0) >= RADIO_METRIC);
    const key = outbox.handles.shorten(draft, (to) => router.links.all.some((link) => link.about(to).isSilent));
    const isRelayed = draft.to.some((to) => hops.get(to) !== to);
    if (ahead && isRelayed) draft.overtakes = true;
    const contents = isRelayed ? { ...draft, ...relayHints(draft) } : draft;
    const parcel = membership.sealer.seal(contents, isByRadio ? "best" : terms.effort, key);
    this.keep(draft, parcel, ahead !== undefined);
    if (ahead) outbox.turns.wentAhead(station, precedence, parcel.length);
    return true;
  }

  drawReceipts(hop: number, roomBytes: number, eachBytes: number): Uint8Array[] {
    const { membership, custody, peers, inbox } = this.modules;
    const riders: Uint8Array[] = [];
    const senders = this.sendersBy(hop);
    for (const [precedence, station] of PRECEDENCE_RANKS.flatMap((rank) =>
      senders.map((each) => [rank, each] as const),
    )) {
      if (custody.parcels.own.of(station, precedence).size >= MAX_WAITING_PARCELS) continue;
      inbox.streams.queueDelayedReceipts(station);
      const draft = this.drafts.takeReceipts(station, precedence);
      if (draft.records.length === 0) continue;
      // A short rider does not say whom it is for, so a relay could not pass it on.
      const short = station === hop ? peers.shortRiders.write(draft) : undefined;
      const added = short ?? [membership.sealer.seal(draft, "best")];
      const neededBytes = sum([...riders, ...added].map((parcel) => itemBytes({ kind: "rider", parcel })));
      if (neededBytes <= roomBytes && added.every(({ length }) => length <= eachBytes)) riders.push(...added);
      else this.keep(draft, short ? membership.sealer.seal(draft, "best") : added[0]!);
    }
    return riders;
  }

  hasNewReply(hop: number, precedence: number, terms: Terms): boolean {
    return this.drawable(hop, precedence, terms).some((station) =>
      this.modules.outbox.hasNewReply(station, precedence),
    );
  }

  isBackedUp(station: number, precedence: number, terms: Terms): boolean {
    return this.drafts.hasWork(station, precedence) && !this.hasRoom(station, precedence, terms, 1);
  }

  handedAtMs(hop: number): number | undefined {
    const times = this.sendersBy(hop).flatMap((station) => this.modules.inbox.handover.handedAtMs(station) ?? []);
    return times.length > 0 ? Math.max(...times) : undefined;
  }

  /** A neighbour, and the stations whose parcels it brings. */
  private sendersBy(hop: number): number[] {
    return [hop, ...this.modules.router.heardThrough(hop)];
  }

  private keep({ precedence, to, cargo, overtakes }: ParcelDraft, parcel: Uint8Array, isAhead = false): void {
    const { context, membership, router, custody } = this.modules;
    const label = {
      from: membership.directory.self,
      precedence,
      overtakes,
      addressed: to.length,
      via: [],
      ...(isAhead && { isAhead }),
    };
    custody.forwarder.add(piecesOf(parcel, to, router), { ...label, sealedAtMs: context.timers.poweredMs, cargo }, to);
  }

  private drawable(hop: number, precedence: number, terms: Terms): number[] {
    if (this.modules.custody.forwarder.legs.of(hop, precedence).size >= MAX_LEGS) return [];
    const stations = [...this.ways.due.of(hop, precedence)];
    return stations.filter((each) => this.drafts.hasWork(each, precedence) && this.hasRoom(each, precedence, terms, 1));
  }

  /** Whether a station's parcels in custody take less than this many windows. */
  private hasRoom(station: number, precedence: number, terms: Terms, windows: number): boolean {
    const { storage, custody } = this.modules;
    const parcels = custody.parcels.own.of(station, precedence);
    if (parcels.size === 0) return true;
    const isStoreFull = custody.parcels.ownBytes > CUSTODY_SHARE * storage.budget.configuredBytes;
    if (isStoreFull || parcels.size >= windows * terms.windowParcels) return false;
    return sum([...parcels].map(({ size }) => size)) < windows * terms.windowBytes;
  }
}
