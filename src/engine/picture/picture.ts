import type { Params } from "../../../protocol/api/methods.js";
import type { BroadcastItem, Overdue as OverdueItem, Reference } from "../../../protocol/broadcast-items.js";
import type { Handlers, Module } from "../base/index.js";
import type { ReceivedParcel } from "../link/index.js";
import type { Heard } from "../multicast/index.js";
import type { LinkView } from "../neighbours/index.js";
import type { Absence } from "./digest-timer.js";
import { flowsUntilMs } from "./held.js";
import { Overdue } from "./overdue.js";
import { OwnValues, type OwnValue } from "./own-values.js";
import type { PictureParts } from "./parts.js";
import { Repair } from "./repair.js";
import { Parities } from "./parities.js";
import { ReportRelay } from "./report-relay.js";
import { ReportRequests } from "./report-requests.js";
import { Reports } from "./reports.js";
import { Rivals } from "./rivals.js";
import { Signer } from "./signer.js";
import { ValueReceiver, type Change } from "./value-receiver.js";
import { ValueSender } from "./value-sender.js";
import { Values } from "./values.js";
import { View } from "./view.js";

/** The current values of every station, in memory. Stations send each other what is newer, and repair what was lost. */
export class Picture implements Module {
  readonly methods = {
    picture: (params, { application }) => this.view.page(params, application),
    retract: ({ source, replaces }) => {
      const own = this.own.retract(source, replaces);
      this.parts.subscriptions.withdraw(own.key);
      this.originate(own);
      return {};
    },
  } satisfies Partial<Handlers>;
  readonly signer: Signer;
  readonly own: OwnValues;
  private readonly parts: PictureParts;
  private readonly sender: ValueSender;
  private readonly receiver: ValueReceiver;
  private readonly overdue: Overdue;
  private readonly parities: Parities;
  private readonly reportRequests: ReportRequests;
  private readonly view: View;
  /** One for each link that is up and may transmit. */
  private readonly repairs = new Map<LinkView, Repair>();
  private flowCheckAtMs = Infinity;

  constructor(needs: Omit<PictureParts, "values">) {
    const parts = (this.parts = { values: new Values(needs.timers, needs.broadcaster), ...needs });
    const own = (this.own = new OwnValues(parts));
    const signer = (this.signer = new Signer(parts));
    this.overdue = new Overdue(parts);
    this.parities = new Parities(parts);
    const reports = new Reports(parts);
    this.reportRequests = new ReportRequests(parts, reports);
    const relay = new ReportRelay(parts, reports);
    const sender = (this.sender = new ValueSender(parts, own, signer, this.overdue, this.parities, relay));
    this.receiver = new ValueReceiver(parts, sender, new Rivals(parts, own, signer, sender), reports, relay);
    this.view = new View(parts, own);
  }

  /** Emits an event that has `replaces`, and returns its id. */
  emit(params: Params["emit"], epoch: number): string {
    const { directory, broadcaster, publisher } = this.parts;
    const next = publisher.prepare(params, epoch);
    if (typeof next === "string") return next;
    const own = this.own.set(next, params.signed);
    publisher.publish(this.view.ofOwn(own)!, epoch);
    if (own.isDue) {
      broadcaster.rhythms.reported(directory.self, own);
      this.overdue.reported(directory.self, own);
    }
    this.originate(own);
    return publisher.count(next.event, params.key);
  }

  /** Has a new listener given the current values first. */
  beginWith(listener: string): void {
    this.parts.subscriptions.beginWith(listener, this.view.all);
  }

  /** Takes what one frame brought. */
  heard(heard: Heard, absence: Absence, bulletins: ReceivedParcel[], items: BroadcastItem[]): void {
    const repair = this.repairOn(heard.link);
    repair?.timer.heardFrame(heard.hop, absence);
    for (const bulletin of bulletins) this.receiver.heardBulletin(heard, bulletin);
    for (const item of items) if (item.kind === "refresh") this.receiver.heardRefresh(heard, item);
    for (const refresh of this.parities.heard(heard, items)) this.receiver.heardRefresh(heard, refresh);
    for (const change of this.receiver.takeChanges()) this.publish(change);
    for (const item of items) {
      if (item.kind === "digest") repair?.heardDigest(heard.hop, item.digest);
      else if (item.kind === "overdue") this.heardOverdue(heard, item);
      else if (item.kind === "holds") repair?.heardList(heard, item);
    }
  }

  heardRequest(heard: Heard, reference: Reference, turn: number): void {
    const held = this.parts.values.find(reference);
    if (held) this.sender.heardRequest(heard, held, turn);
  }

  advance(): void {
    const { router, values } = this.parts;
    for (const link of this.repairs.keys()) if (!this.repairOn(link)) this.repairs.delete(link);
    for (const link of router.links.open.filter((each) => !this.repairs.has(each))) {
      const repair = new Repair(this.parts, link, this.sender);
      this.repairs.set(link, repair);
      if (!values.isEmpty) repair.timer.changed(true);
      for (const own of this.own.all.values()) this.originate(own);
    }
    this.checkFlows();
    this.reportRequests.advance();
    for (const repair of this.repairs.values()) repair.advance();
  }

  /** Drops the values of boxes that have been removed or replaced. */
  dropFrom(stations: Iterable<number>): void {
    const { values, subscriptions } = this.parts;
    for (const station of stations) for (const key of values.dropFrom(station)) subscriptions.withdraw(key);
  }

  check(): void {
    this.parts.values.check();
  }

  private heardOverdue(heard: Heard, item: OverdueItem): void {
    if (!this.parts.broadcaster.ensureOn(heard.link).crowding.isLarge)
      return this.sender.resend(heard, this.overdue.heard(heard, item.stations));
    this.reportRequests.heard(heard.link, item);
    this.sender.answerAny(heard, item);
  }

  /** When a regular value of ours stops, its last version needs repair as any other does. */
  private checkFlows(): void {
    const { timers } = this.parts;
    const sinceMs = this.flowCheckAtMs;
    if (timers.nowMs >= sinceMs) {
      const endsMs = [...this.own.all.values()].map(flowsUntilMs).filter((atMs) => atMs >= sinceMs);
      if (endsMs.some((atMs) => atMs <= timers.nowMs)) this.changed(true);
      this.flowCheckAtMs = Math.min(...endsMs.filter((atMs) => atMs > timers.nowMs));
    }
    timers.wakeAt(this.flowCheckAtMs);
  }

  private repairOn(link: LinkView): Repair | undefined {
    return link.channel && !link.emcon ? this.repairs.get(link) : undefined;
  }

  private originate(own: OwnValue): void {
    this.sender.originate(own);
    const untilMs = flowsUntilMs(own);
    if (own.isDue && untilMs === -Infinity) this.changed(own.periodMs === Infinity);
    else if (own.isDue) this.flowCheckAtMs = Math.min(this.flowCheckAtMs, untilMs);
  }

  private changed(isLasting: boolean): void {
    for (const link of this.repairs.keys()) this.repairOn(link)?.timer.changed(isLasting);
  }

  private publish({ before, after }: Change): void {
    const { publisher, subscriptions } = this.parts;
    if (flowsUntilMs(after) === -Infinity) this.changed(after.periodMs === Infinity && !after.refresh);
    this.overdue.reported(after.station, after);
    const [old, shown] = [before && this.view.ofHeld(before), this.view.ofHeld(after)];
    if (!shown) return subscriptions.withdraw(after.key);
    // A value that was only signed again is no news.
    const isRepeat = old?.head.id === shown.head.id && Buffer.compare(old.body.bytes, shown.body.bytes) === 0;
    if (!isRepeat) publisher.publish(shown, after.event!.epoch);
  }
}
