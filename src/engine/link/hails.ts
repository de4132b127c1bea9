import type { LinkTraits } from "../../../protocol/airtime.js";
import type { Item } from "../../../protocol/frame.js";
import type { Context } from "../base/index.js";
import { HAIL, type Directory } from "../membership/index.js";
import type { LinkRouter, RouteTable } from "../routing/index.js";
import { Assemblies } from "./assemblies.js";
import { BLANK_FRAME, type Outgoing } from "./frame-writer.js";
import { LONGEST_PAUSE_MS } from "./roster-sync.js";

/** A station that may be cut off hails with one beacon in so many. At a start, the first ones find its neighbours. */
const BEACONS_A_HAIL = 3;
const INTRODUCTIONS_KEPT = 4;
/** Opening an introduction takes curve operations, and any former member can send one. */
const BETWEEN_OPENINGS_MS = 100;

/**
 * Finds the neighbours on one link that share no net key with this station, or do not know it. A hail gives our roster's
 * version under the hail key. Only another hail prompts one, so a frame that does not open still gets no answer.
 */
export class Hails {
  private readonly introductions = new Assemblies(INTRODUCTIONS_KEPT);
  private openedAtMs = -Infinity;
  private cutOffBeacons = 0;
  private reply: { dueAtMs: number; address: string | undefined } | undefined;
  private replies = { count: 0, notBeforeMs: -Infinity };

  constructor(
    private readonly context: Context,
    private readonly directory: Directory,
    private readonly table: RouteTable,
    private readonly router: LinkRouter,
  ) {}

  /** What goes in front of the next beacon: a hail, or nothing. */
  takeHail(traits: LinkTraits): Outgoing[] {
    const { directory, table } = this;
    const others = directory.roster.members.filter(({ number }) => number !== directory.self);
    const ours = directory.since(directory.self);
    const mayBeUnknown = others.some(
      ({ number, since }) => since < ours && (table.destinations.get(number)?.rosterVersion ?? 0) < ours,
    );
    // On IP a new box may not have our address, so its own hails cannot be counted on.
    const mayBeCutOff =
      (traits.medium === "ip" || this.router.hearsNobody) &&
      others.some(({ number }) => !table.destinations.get(number)?.route);
    this.cutOffBeacons = mayBeCutOff ? this.cutOffBeacons + 1 : 0;
    return mayBeUnknown || (mayBeCutOff && this.cutOffBeacons % BEACONS_A_HAIL === 0) ? [this.hail()] : [];
  }

  /** A hail has named a later roster than ours. Several stations may have heard it, so each waits its own while. */
  heardLater(address: string | undefined, spreadMs: number): void {
    const dueAtMs = this.reply?.dueAtMs ?? this.context.timers.nowMs + this.context.random.fraction() * spreadMs;
    this.reply = { dueAtMs, address };
  }

  get nextReply(): { dueAtMs: number; address: string | undefined } | undefined {
    const { reply } = this;
    return reply && { ...reply, dueAtMs: Math.max(reply.dueAtMs, this.replies.notBeforeMs) };
  }

  /** Each reply that brings no new roster doubles the pause before the next. */
  takeReply(pauseMs: number): Outgoing {
    const { count } = this.replies;
    this.replies = {
      count: count + 1,
      notBeforeMs: this.context.timers.nowMs + Math.min(pauseMs * 2 ** count, LONGEST_PAUSE_MS),
    };
    this.reply = undefined;
    return this.hail();
  }

  /** Returns the introduction that this item completes. */
  collect(station: number, item: Item): Uint8Array | undefined {
    const { nowMs } = this.context.timers;
    if (nowMs < this.openedAtMs + BETWEEN_OPENINGS_MS) return undefined;
    const bytes =
      item.kind === "slice" ? this.introductions.add(station, item) : item.kind === "whole" ? item.parcel : undefined;
    if (bytes) this.openedAtMs = nowMs;
    return bytes;
  }

  /** Our roster has changed. */
  clear(): void {
    this.introductions.clear();
    this.reply = undefined;
    this.replies = { count: 0, notBeforeMs: -Infinity };
  }

  private hail(): Outgoing {
    const rosterVersion = this.directory.roster.version;
    const item: Item = { kind: "routes", runTag: 0, relays: false, rosterVersion, after: 0, through: 0, entries: [] };
    return { ...BLANK_FRAME, items: [item], generation: HAIL };
  }
}
