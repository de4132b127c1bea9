import { REFRESH_BYTES, type Overdue as OverdueItem } from "../../../protocol/broadcast-items.js";
import { RELAYED_BYTES } from "../../../protocol/relayed.js";
import { valueBytes } from "../../../protocol/bulletin.js";
import { ROUTINE } from "../base/index.js";
import type { DrawnItem } from "../link/index.js";
import type { Broadcast, Heard, Writer } from "../multicast/index.js";
import type { LinkView, OpenLink } from "../neighbours/index.js";
import type { Held, KeptBulletin } from "./held.js";
import type { Overdue } from "./overdue.js";
import type { OwnValue, OwnValues } from "./own-values.js";
import type { PictureParts } from "./parts.js";
import type { Parities } from "./parities.js";
import type { ReportRelay } from "./report-relay.js";
import type { Signer } from "./signer.js";

/** By precedence: how long a relay gathers values. See `Relaying`. */
const GATHERS = [undefined, undefined, 1.5, 8.5];
/** A value that changes more often than this has no place in a radio's schedule. */
const MIN_REPORT_MS = 2000;
/** A period is told in the first few reports after it changes, and then in one of so many. Without carrier sense, in all. */
const PERIOD_TOLD = { changeMs: 500, first: 6, every: 8 };
/** A young bulletin may go again unasked, but not with its first refresh: reports have no schedule yet. */
const YOUNG_PERIODS = { from: 1.5, to: 4.5 };
const CROSSING_SLOTS = 10;
/** A silent station cannot ask for a bulletin, so it goes with one refresh in this many. */
const SILENT_BULLETIN_EVERY = 4;
/** About what a value's names and numbers add to its body in a bulletin. */
const NAMES_BYTES = 24;

/** A value's part of its bulletin. */
const bulletinBytesOf = ({ bulletin, signed }: Held): number =>
  bulletin.keys.length === 1 ? bulletin.bytes.length : valueBytes(signed);

/** Queues values on links, and writes whichever version is the latest when a link takes them. */
export class ValueSender implements Writer<undefined> {
  private period = { ms: 0, reports: 0 };

  constructor(
    private readonly parts: PictureParts,
    private readonly own: OwnValues,
    private readonly signer: Signer,
    private readonly overdue: Overdue,
    private readonly parities: Parities,
    private readonly reportRelay: ReportRelay,
  ) {}

  originate(own: OwnValue): void {
    if (!own.isDue) return;
    const { directory, router, broadcaster, values } = this.parts;
    const { key, precedence, event } = own;
    const held = values.get(key);
    // A bulletin that was signed for a faster link must still go on the others.
    const isUnsent = held && router.links.open.some((link) => held.bulletin.sentOn?.has(link) === false);
    const addedBytes = held && !own.mustSign ? REFRESH_BYTES + (isUnsent ? bulletinBytesOf(held) : 0) : NAMES_BYTES;
    const bytes = (event?.body.bytes.length ?? 0) + addedBytes;
    const untilMs = Math.max(own.untilMs, held?.untilMs ?? 0);
    const reportedAtMs =
      precedence > 0 && own.periodMs < Infinity && own.periodMs >= MIN_REPORT_MS ? own.bornAtMs : undefined;
    const about = {
      key,
      from: directory.self,
      application: this.parts.grants.ownerOf(own.source),
      precedence,
      bytes,
      untilMs,
      reportedAtMs,
      takesRiders: true,
      writer: this,
    };
    broadcaster.originate({ ...about, thing: undefined });
  }

  relay(heard: Heard, held: Held, withBulletin: boolean): void {
    const wanted = this.reportRelay.wanted(heard, held);
    const relaying = { gathers: GATHERS[held.signed.precedence], isRepaired: true, wanted };
    this.parts.broadcaster.relay(heard, this.broadcastOf(held, withBulletin ? "new" : undefined), relaying);
  }

  /** Sends a later version of a value than a neighbour has just sent. */
  correct(heard: Heard, held: Held, withBulletin: boolean): void {
    this.parts.broadcaster.correct(heard, this.broadcastOf(held, withBulletin ? "asked" : undefined));
  }

  /** Sends a value to the neighbour that has asked this station for it. */
  answer(heard: Heard, held: Held, withBulletin: boolean, turn = 0): void {
    this.parts.broadcaster.answer(heard, this.broadcastOf(held, withBulletin ? "asked" : undefined), turn);
  }

  /** Answers a request, unless that crossed its answer in the modems. */
  heardRequest(heard: Heard, held: Held, turn: number): void {
    const { timers, broadcaster } = this.parts;
    const { waits } = broadcaster;
    const crossingMs = broadcaster.ensureOn(heard.link).crowding.isBusy
      ? CROSSING_SLOTS * waits.slotMsOf(heard.link)
      : 0;
    if (timers.nowMs >= (held.bulletin.sentAtMs ?? -Infinity) + crossingMs) this.answer(heard, held, true, turn);
  }

  /** Sends regular reports again, for a neighbour that has missed them. */
  resend(heard: Heard, all: Held[]): void {
    for (const held of all) this.parts.broadcaster.resend(heard, this.broadcastOf(held));
  }

  /** Answers a request that is for whoever has its turn first. */
  answerAny(heard: Heard, item: OverdueItem): void {
    const { directory, broadcaster, values } = this.parts;
    for (const { held, withBulletin, untilMs } of this.reportRelay.heardRequest(heard, item))
      broadcaster.offer(heard, { ...this.broadcastOf(held, withBulletin ? "asked" : undefined), untilMs });
    if (!item.unknown.includes(directory.self)) return;
    // If its first bulletin collided, only this station has it.
    const routine = [...values.from(directory.self).values()].filter(({ signed }) => signed.precedence === ROUTINE);
    const own = routine.find(({ key }) => key === broadcaster.rhythms.of(directory.self)?.key) ?? routine[0];
    if (own && values.isLive(own)) this.answer(heard, own, true);
  }

  write(link: OpenLink, waiting: Broadcast[]): DrawnItem[] {
    const { timers, directory, values } = this.parts;
    const due = waiting.flatMap(({ key }) => this.own.all.get(key) ?? []).filter(({ isDue }) => isDue);
    this.signer.issue(due, this.parts.router.links.all.some(({ channel }) => channel?.isShared) ? "best" : "none");
    const { nearby, crowding } = this.parts.broadcaster.ensureOn(link);
    const bareFor = this.bareRefreshesOn(link);
    const bulletins = new Set<KeptBulletin>();
    const refreshes: DrawnItem[] = [];
    for (const { key, withBulletin } of waiting) {
      const held = values.get(key);
      if (!held) continue;
      const { station, handle, bulletin, refresh, bornAtMs } = held;
      const isLacked = withBulletin || this.wasUnheard(link, held);
      const isBare = refresh && !isLacked && held.sentBare < bareFor && bulletin.sentOn?.has(link) !== false;
      held.sentBare = isBare ? held.sentBare + 1 : 0;
      if (!isBare) bulletins.add(bulletin);
      this.reportRelay.sent(link, held, !isBare);
      const from = station === directory.self ? undefined : station;
      // A period serves only the stations that share a radio with the value's.
      const isTold = link.channel.isShared && (!from || !crowding.isLarge || link.neighbours.has(from));
      const periodMs = !isTold ? undefined : from ? refresh?.periodMs : this.takePeriod(link, held);
      if (refresh)
        refreshes.push({
          kind: "refresh",
          ...refresh,
          station: from,
          handle,
          ageMs: timers.nowMs - bornAtMs,
          periodMs,
        });
    }
    const overdue =
      link.channel.isShared && nearby.hasHiddenStations && !crowding.isLarge ? this.overdue.takeItem() : [];
    const parity = waiting.length === 1 && waiting[0]!.reportedAtMs !== undefined ? this.parities.take(link) : [];
    return [
      ...[...bulletins].map((bulletin) => this.writeBulletin(link, bulletin)),
      ...refreshes,
      ...parity,
      ...overdue,
    ];
  }

  /** Whether a neighbour's list shows that it missed a young bulletin of ours. That is a period sooner than it would ask. */
  private wasUnheard(link: OpenLink, { bulletin, periodMs }: Held): boolean {
    const { timers, broadcaster } = this.parts;
    const periods = (timers.nowMs - bulletin.signedAtMs) / periodMs;
    if (!bulletin.sentOn || periods < YOUNG_PERIODS.from || periods > YOUNG_PERIODS.to) return false;
    return (
      broadcaster.ensureOn(link).nearby.unheardAtMs >
      (bulletin.sentAtMs ?? Infinity) + CROSSING_SLOTS * link.channel.slotMs
    );
  }

  /** Returns the period of a regular report of ours, if it is time to tell the neighbours. */
  private takePeriod(
    { channel: { carrierSense } }: OpenLink,
    { station, key, periodMs, refresh }: Held,
  ): number | undefined {
    const isReport = this.parts.broadcaster.rhythms.of(station)?.key === key;
    if (!refresh || !isReport || periodMs < MIN_REPORT_MS || periodMs === Infinity) return undefined;
    const isNew = Math.abs(periodMs - this.period.ms) > PERIOD_TOLD.changeMs;
    this.period = { ms: periodMs, reports: isNew ? 0 : this.period.reports + 1 };
    const { reports } = this.period;
    return !carrierSense || reports < PERIOD_TOLD.first || reports % PERIOD_TOLD.every === 0
      ? Math.round(periodMs)
      : undefined;
  }

  /** How many refreshes in a row may go without their bulletin. */
  private bareRefreshesOn(link: LinkView): number {
    const heard = [...link.neighbours.values()].filter(({ heardAtMs }) => heardAtMs !== undefined);
    if (heard.length === 0) return 0;
    return heard.some(({ isSilent }) => isSilent) ? SILENT_BULLETIN_EVERY - 1 : Infinity;
  }

  /** The bulletin also serves its other values that wait for this link. */
  private writeBulletin(link: LinkView, bulletin: KeptBulletin): DrawnItem {
    const { timers, broadcaster, values } = this.parts;
    const { queue } = broadcaster.ensureOn(link);
    bulletin.sentOn?.add(link);
    bulletin.sentAtMs = timers.nowMs;
    for (const key of bulletin.keys) {
      const [held, waiting] = [values.get(key), queue.get(key)];
      if (!waiting || held?.bulletin !== bulletin) continue;
      waiting.withBulletin = undefined;
      if (!held.refresh && !this.own.all.get(key)?.isDue) queue.remove(key);
    }
    return { kind: "cast", bytes: bulletin.bytes, ageMs: timers.nowMs - bulletin.signedAtMs, isRepaired: true };
  }

  private broadcastOf(held: Held, withBulletin?: Broadcast["withBulletin"]): Broadcast<undefined> {
    const { key, station: from, signed, refresh } = held;
    const bytes = refresh ? refresh.bytes.length + RELAYED_BYTES : 0;
    // A version that has expired still goes, to withdraw an older one that has not.
    const untilMs = Math.max(held.untilMs, this.parts.timers.nowMs + (this.parts.values.isLive(held) ? 0 : 60_000));
    return {
      key,
      from,
      precedence: signed.precedence,
      bytes,
      untilMs,
      takesRiders: true,
      withBulletin: refresh ? withBulletin : (withBulletin ?? "new"),
      bulletinBytes: bulletinBytesOf(held),
      newerByMs: held.lastGapMs,
      reportedAtMs: undefined,
      thing: undefined,
      writer: this,
    };
  }
}
