import { ensureIn, type Timers } from "../base/index.js";
import type { DrawnItem, NextMulticast } from "../link/index.js";
import type { OpenLink } from "../neighbours/index.js";
import { Lacking, type Missed } from "./lacking.js";

const MAX_HELD = { entries: 1024, bytes: 1024 * 1024 };
/** How many neighbours must be expected to gain, for a relay to key up, and for each byte that it adds to a frame. */
const WORTH = { keyUp: 0.85, rideByte: 0.021 };
const MAX_RIDE_WORTH = 2;
/** A version is worth one for each neighbour if it is `ms` newer than theirs. That grows with the square, up to `maxMs`. */
const NEWER = { ms: 30_000, maxMs: 150_000 };
/** A bulletin that was asked for is worth this much, since no later version is of use without it. */
const ASKED_WORTH = 30;

/** Makes the items for things of one kind, when a link takes them. */
export interface Writer<Thing> {
  write(link: OpenLink, broadcasts: Broadcast<Thing>[]): DrawnItem[];
}

export const ITEM_WRITER: Writer<DrawnItem> = { write: (_, broadcasts) => broadcasts.map(({ thing }) => thing) };

/** Something for whoever hears a link. */
export interface Broadcast<Thing = unknown> {
  /** A later broadcast with this key replaces it, and keeps its place in the queue. */
  key: string;
  /** The station whose traffic it is. */
  from: number;
  /** The application here whose traffic it is. */
  application?: string;
  precedence: number;
  /** About how much it adds to a frame. */
  bytes: number;
  untilMs: number;
  /** It is small, and can go with anything more urgent that `takesRiders`, unless that is flash. */
  rides?: boolean;
  takesRiders?: boolean;
  /** If it is a regular report of our own: when that was emitted. */
  reportedAtMs?: number;
  /** Only the queue keeps it, so it counts towards the queue's limits. */
  isHeld?: boolean;
  /** A value goes with its bulletin, which is `new` or was `asked` for. That holds for whatever replaces it too. */
  withBulletin?: "new" | "asked";
  /** About how much that bulletin would add. */
  bulletinBytes?: number;
  /** For a value: how much newer it is than the version before. */
  newerByMs?: number;
  thing: Thing;
  writer: Writer<Thing>;
}

/** For each kind of patience: the time of a ride, which a broadcast waits for if it is due within so long before. */
export type Rides = Partial<Record<"repair" | "relay", Ride>>;

interface Ride {
  atMs: number;
  withinMs: number;
  /** The wait ends `afterMs` after so many bytes have fallen due, or after `fromMs` if that is later. */
  full?: { bytes: number; fromMs: number; afterMs: number };
}

/** When a broadcast is to go: `spreadMs` after `sinceMs`. */
export interface Timing {
  sinceMs: number;
  spreadMs: number;
  /** A relay waits this much less for each neighbour that is likely to gain, down to `minMs`. */
  haste?: { eachMs: number; minMs: number };
  /** Undefined if it goes whatever others send. */
  lacking?: Lacking;
  /** Another frame may make it needless, so it does not even ride before `sinceMs`. */
  waitsItsTurn?: boolean;
  /** Past its time, it may go on waiting for a ride. */
  patience?: keyof Rides;
  /** Another station's copy on this link ends it, since a neighbour that missed that will ask. */
  endsIfHeard?: boolean;
}

/** How much may be relayed, and how much the whole may then come to. */
export interface Spare {
  bytes: number;
  frameBytes: number;
}

interface Taken {
  taken: Broadcast[];
  /** How much of that is only for neighbours that lack it. */
  relayedBytes: number;
}

interface Entry extends Timing {
  broadcast: Broadcast;
  dueAtMs: number;
  /** How much newer it is than what the neighbours that lack it probably have. */
  newerByMs: number;
}

const bytesOf = ({ bytes, withBulletin, bulletinBytes = 0 }: Broadcast): number =>
  bytes + (withBulletin ? bulletinBytes : 0);

/** Neighbours that only may lack something count half, since another relay has often served them unheard. */
function worthOf({ lacking, broadcast, newerByMs }: Entry): number {
  const { likely, all } = lacking!;
  return broadcast.withBulletin === "asked" ? ASKED_WORTH : ((likely + all) / 2) * (newerByMs / NEWER.ms) ** 2;
}

/** What waits to be broadcast on one link, the longest waiting first. */
export class BroadcastQueue {
  /** Whether the picture is large for the link. */
  isRationed = false;
  private readonly entries = new Map<string, Entry>();
  private readonly held = new Set<Entry>();
  private heldBytes = 0;
  /** When each application last had something taken, so that they take turns even where a frame holds one event. */
  private readonly lastTaken = new Map<string | undefined, number>();
  private takenCount = 0;
  /** For each precedence and patience, the entry that is due first. It is brought up to date by `settle`. */
  private readonly firsts = new Map<string, Entry>();
  private report: Entry | undefined;
  private isSettled = true;
  private full: { bytes: number; atMs: number } | undefined;

  constructor(private readonly timers: Timers) {}

  /** The most urgent broadcast that is due, or else the one that will be due first. */
  next(ridesOf: () => Rides): (NextMulticast & { takesRiders?: boolean }) | undefined {
    if (this.firsts.size === 0) return undefined;
    const entries = [...this.firsts.values()];
    const rides = entries.some(({ patience }) => patience) ? ridesOf() : {};
    const firsts = entries.map(({ broadcast, dueAtMs, lacking, patience }) => {
      const ride = patience && rides[patience];
      const waits = ride !== undefined && ride.atMs > dueAtMs && ride.atMs < dueAtMs + ride.withinMs;
      return {
        precedence: broadcast.precedence,
        dueAtMs: waits ? Math.min(ride.atMs, this.fullAtMs(ride)) : dueAtMs,
        isOwn: !lacking,
        takesRiders: broadcast.takesRiders,
      };
    });
    const byMs = Math.max(Math.min(...firsts.map(({ dueAtMs }) => dueAtMs)), this.timers.nowMs);
    const [first] = firsts
      .filter(({ dueAtMs }) => dueAtMs <= byMs)
      .sort((a, b) => a.precedence - b.precedence || a.dueAtMs - b.dueAtMs);
    if (!first) return undefined;
    const report = this.report && this.report.dueAtMs <= byMs ? this.report.broadcast : undefined;
    return { reportedAtMs: report?.precedence === first.precedence ? report.reportedAtMs : undefined, ...first };
  }

  /** When our regular report was emitted, if one waits here. */
  get reportedAtMs(): number | undefined {
    return this.report?.broadcast.reportedAtMs;
  }

  /** How many stations have traffic here that is worth a key-up. */
  get origins(): number {
    return new Set(
      [...this.entries.values()].flatMap(({ dueAtMs, broadcast }) => (dueAtMs < Infinity ? broadcast.from : [])),
    ).size;
  }

  get(key: string): Broadcast | undefined {
    return this.entries.get(key)?.broadcast;
  }

  /** Whatever it replaces has waited already, or a fast source would never be passed on. */
  add(broadcast: Broadcast, timing: Timing): void {
    const old = this.entries.get(broadcast.key);
    const { sinceMs, spreadMs, haste, lacking, waitsItsTurn, patience, endsIfHeard } = timing;
    const skippedMs = old && old.dueAtMs < Infinity ? old.newerByMs : 0;
    const entry: Entry = {
      sinceMs,
      spreadMs,
      haste,
      lacking,
      waitsItsTurn,
      patience,
      endsIfHeard,
      // Each link has its own copy, since `withBulletin` is cleared link by link.
      broadcast: { ...broadcast },
      dueAtMs: Infinity,
      newerByMs: Math.min((broadcast.newerByMs ?? NEWER.ms) + skippedMs, NEWER.maxMs),
    };
    if (old) {
      // If others have given the bulletin to most of those that this version is for, the rest can ask.
      const isServed = lacking && old.lacking && 2 * old.lacking.likely < lacking.likely;
      const had = isServed && old.broadcast.withBulletin === "new" ? undefined : old.broadcast.withBulletin;
      const withBulletin = had === "new" ? had : (broadcast.withBulletin ?? had);
      entry.broadcast = {
        ...broadcast,
        withBulletin,
        reportedAtMs: broadcast.reportedAtMs ?? old.broadcast.reportedAtMs,
      };
      // A neighbour that has asked for the bulletin still lacks it, whoever else has this version.
      if (this.isOwed(old) && lacking && old.lacking && lacking.likely < old.lacking.likely)
        entry.lacking = old.lacking;
      this.release(old);
    }
    if (old && !old.patience) entry.patience = undefined;
    if (old && old.dueAtMs < entry.sinceMs + entry.spreadMs)
      Object.assign(entry, {
        sinceMs: old.sinceMs,
        spreadMs: old.spreadMs,
        haste: old.haste,
        waitsItsTurn: old.waitsItsTurn && entry.waitsItsTurn,
      });
    this.entries.set(broadcast.key, entry);
    this.schedule(entry);
    if (!broadcast.isHeld || !this.entries.has(broadcast.key)) return;
    this.held.add(entry);
    this.heldBytes += broadcast.bytes;
    while (this.held.size > MAX_HELD.entries || this.heldBytes > MAX_HELD.bytes) {
      const leastUrgent = this.largestHolding().reduce((a, b) =>
        b.broadcast.precedence > a.broadcast.precedence ? b : a,
      );
      this.remove(leastUrgent.broadcast.key);
    }
  }

  /** Adds a broadcast that one more neighbour is known to lack. */
  addLacking(station: number, broadcast: Broadcast, timing: Omit<Timing, "lacking" | "endsIfHeard">): void {
    const old = this.entries.get(broadcast.key);
    const lacking = old && !old.lacking ? undefined : (old?.lacking ?? new Lacking()).with(station, 1);
    this.add(broadcast, { lacking, endsIfHeard: old ? old.endsIfHeard : true, ...timing });
  }

  /** Notes that somebody else has sent it, and the chance that each neighbour missed that. */
  overheard(key: string, missed: Missed, isOnThisLink: boolean): void {
    const entry = this.entries.get(key);
    if (!entry?.lacking || this.isOwed(entry)) return;
    if (entry.endsIfHeard) return isOnThisLink ? this.remove(key) : undefined;
    entry.lacking = entry.lacking.after(missed);
    this.schedule(entry);
  }

  remove(key: string): void {
    const entry = this.entries.get(key);
    if (!entry) return;
    this.entries.delete(key);
    this.release(entry);
    this.isSettled = false;
  }

  /** Drops what has expired, and brings `next` up to date. */
  settle(): void {
    const { nowMs } = this.timers;
    if (this.isSettled && ![...this.firsts.values()].some((entry) => entry.broadcast.untilMs <= nowMs)) return;
    this.firsts.clear();
    this.report = this.full = undefined;
    for (const entry of this.entries.values()) {
      const { key, precedence, untilMs } = entry.broadcast;
      if (untilMs > nowMs && entry.broadcast.reportedAtMs !== undefined) this.report ??= entry;
      const kind = `${precedence}${entry.patience ?? ""}`;
      if (untilMs <= nowMs) this.remove(key);
      else if (entry.dueAtMs < (this.firsts.get(kind)?.dueAtMs ?? Infinity)) this.firsts.set(kind, entry);
    }
    this.isSettled = true;
  }

  /**
   * Takes what is due at this precedence, and then what can go with it. Each station and application gets a turn. With
   * `spare`, what goes only for neighbours that lack it comes last, by its worth.
   */
  take(precedence: number, takesRiders: boolean, roomBytes: number, spare?: Spare): Taken {
    const { nowMs } = this.timers;
    // A report that was left out would lose its place in the schedule. Several always waiting would starve all else.
    const reports = [...this.entries.values()].filter(({ broadcast }) => broadcast.reportedAtMs !== undefined);
    const leader = reports.length === 1 ? reports[0] : undefined;
    const turns = new Map<number | string, { count: number }>();
    const ranked: { entry: Entry; rank: number }[] = [];
    for (const entry of this.entries.values()) {
      const { from, application, rides, untilMs } = entry.broadcast;
      const isPassenger = entry.broadcast.precedence !== precedence;
      if (entry.waitsItsTurn && nowMs < entry.sinceMs) continue;
      if (untilMs <= nowMs || (isPassenger && !(rides && takesRiders))) continue;
      const turn = ensureIn(turns, application ?? from, () => ({ count: 0 })).count++;
      const isSpare = isPassenger || entry.dueAtMs === Infinity;
      const isRationed = spare !== undefined && entry.lacking;
      const rounds = isRationed ? 2 + 1 / worthOf(entry) : isSpare ? 1 : entry === leader ? -1 : 0;
      ranked.push({ entry, rank: rounds * this.entries.size + (isRationed ? 0 : turn) });
    }
    const result: Taken = { taken: [], relayedBytes: 0 };
    let takenBytes = 0;
    const takenAs = ({ broadcast }: Entry): number => this.lastTaken.get(broadcast.application) ?? 0;
    for (const { entry } of ranked.sort((a, b) => a.rank - b.rank || takenAs(a.entry) - takenAs(b.entry))) {
      const bytes = bytesOf(entry.broadcast);
      takenBytes += bytes;
      const isOver =
        spare && entry.lacking && (result.relayedBytes + bytes > spare.bytes || takenBytes > spare.frameBytes);
      if ((isOver || takenBytes > roomBytes) && result.taken.length > 0) break;
      if (entry.lacking) result.relayedBytes += bytes;
      result.taken.push(entry.broadcast);
      this.lastTaken.set(entry.broadcast.application, ++this.takenCount);
      this.remove(entry.broadcast.key);
    }
    return result;
  }

  /** What is held for the application that holds the most. All that is no application's counts as one more. */
  private largestHolding(): Entry[] {
    const isByCount = this.held.size > MAX_HELD.entries;
    const holdings = new Map<string | undefined, { entries: Entry[]; size: number }>();
    for (const entry of this.held) {
      const holding = ensureIn(holdings, entry.broadcast.application, () => ({ entries: [], size: 0 }));
      holding.entries.push(entry);
      holding.size += isByCount ? 1 : entry.broadcast.bytes;
    }
    return [...holdings.values()].reduce((a, b) => (b.size > a.size ? b : a)).entries;
  }

  /** Where relays are rationed, asking again takes long. So a bulletin that is wanted waits until it is heard or sent. */
  private isOwed({ broadcast, endsIfHeard }: Entry): boolean {
    return (
      this.isRationed &&
      (broadcast.withBulletin === "asked" || (endsIfHeard === true && broadcast.withBulletin === "new"))
    );
  }

  private schedule(entry: Entry): void {
    const { lacking, broadcast } = entry;
    const { likely = 1, all = 1 } = lacking ?? {};
    const { eachMs = 0, minMs = 0 } = entry.haste ?? {};
    const rideWorth = Math.min(WORTH.rideByte * bytesOf(broadcast), MAX_RIDE_WORTH);
    const isLikely = likely >= WORTH.keyUp;
    const dueAtMs = entry.sinceMs + Math.max(entry.spreadMs - likely * eachMs, minMs);
    entry.dueAtMs = isLikely ? dueAtMs : Infinity;
    this.isSettled = false;
    if (!isLikely && (this.isRationed || all < rideWorth)) this.remove(broadcast.key);
  }

  /** When enough relays will have fallen due for a key-up of their own. */
  private fullAtMs({ full }: Ride): number {
    if (!full) return Infinity;
    if (this.full?.bytes !== full.bytes) {
      const due = [...this.entries.values()].filter(
        ({ patience, dueAtMs }) => patience === "relay" && dueAtMs < Infinity,
      );
      let bytes = 0;
      const last = due
        .sort((a, b) => a.dueAtMs - b.dueAtMs)
        .find(({ broadcast }) => (bytes += bytesOf(broadcast)) >= full.bytes);
      // eslint-disable-next-line no-restricted-syntax -- Only a cache.
      this.full = { bytes: full.bytes, atMs: last?.dueAtMs ?? Infinity };
    }
    return Math.max(this.full.atMs, full.fromMs) + full.afterMs;
  }

  private release(entry: Entry): void {
    if (this.held.delete(entry)) this.heldBytes -= entry.broadcast.bytes;
  }
}
