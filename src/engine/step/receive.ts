import { isBulletin } from "../../../protocol/bulletin.js";
import { decodeConsignment, type Consignment } from "../../../protocol/consignment.js";
import { decodeIntroduction, type Introduction } from "../../../protocol/introduction.js";
import { readParcelHeader, type ParcelHeader } from "../../../protocol/parcel.js";
import type { Batch, Content, Notice } from "../../../protocol/records.js";
import { decodeTopic } from "../../../protocol/topic.js";
import { wellFormed } from "../base/index.js";
import type { HopResult } from "../custody/index.js";
import type { ReceivedParcel, Reception } from "../link/index.js";
import type { Heard } from "../multicast/index.js";
import type { GroupMessages } from "./group-messages.js";
import type { Modules } from "./modules.js";
import { reportReset } from "./peer-reset.js";

/** Who sent a parcel's content, and how it came. */
export interface Origin {
  from: number;
  precedence: number;
  /** This station's position among the parcel's recipients. */
  rank: number;
  travelledMs: number;
  /** The relays that it came through. */
  via: number[];
}

/** The way up. A link returns what a frame brought, and this hands each part of that to the module that it is for. */
export class Receiver {
  constructor(
    private readonly modules: Modules,
    private readonly groupMessages: GroupMessages,
  ) {}

  takeFrame(reception: Reception): void {
    const { links, peers, outbox } = this.modules;
    const { station, hello } = reception;
    this.endLegs(reception.acknowledgements);
    for (const parcel of reception.parcels) {
      const result = this.takeParcel(station, parcel);
      if (result !== "taken") links.reject(reception, parcel, result);
    }
    this.takeBroadcasts(reception);
    if (hello) peers.heardHello(station, hello.runTag, hello.firstSerial);
    if (reception.isBack) outbox.prober.returned(station);
  }

  /** Tells custody how legs have ended, and the outbox which of its parcels have left custody. */
  endLegs(results: HopResult[]): void {
    const { custody, outbox } = this.modules;
    for (const result of results) {
      const { leg, hop, kind } = result;
      const released = custody.forwarder.endLeg(result);
      for (const station of released) outbox.released(leg.parcel.cargoFor(station), hop, kind === "unheard");
    }
  }

  /** False unless it opens. Nothing proves who sent it, so only an offer counts, which the authority has signed. */
  openIntroduction({ parcel, header, sealKey }: Introduction): boolean {
    const { membership } = this.modules;
    const content = wellFormed(() => membership.sealer.open(parcel, header, sealKey));
    const [record] = content?.records ?? [];
    if (record?.kind === "offer") membership.takeOffer(record, header.from);
    return content !== undefined;
  }

  /** False unless a member sealed it for this station, and it is well formed. A fresh one shows its sender at work. */
  openParcel(
    { parcel, via }: Pick<Consignment, "parcel" | "via">,
    header: ParcelHeader,
    ageSeconds: number,
    isFresh: boolean,
  ): boolean {
    const { membership, router, listeners } = this.modules;
    const { directory, sealer } = membership;
    const { from, precedence, to } = header;
    const content = wellFormed(() => sealer.open(parcel, header));
    if (!content) return false;
    for (const record of content.records) {
      if (record.kind === "location") listeners.claims.heard(record.listener, record, from);
      if (record.kind === "offer") membership.takeOffer(record, from);
      if ((record.kind === "batch" || record.kind === "ping") && isFresh) router.heardAtWork(from);
    }
    // The roster that it brought may no longer list its sender.
    if (directory.has(from))
      this.takeContent(content, {
        from,
        precedence,
        rank: to.indexOf(directory.self),
        travelledMs: ageSeconds * 1000,
        via,
      });
    return true;
  }

  takeContent({ runTag, serial, records }: Content, origin: Origin): void {
    const { membership, peers, outbox } = this.modules;
    const { from, precedence, via } = origin;
    if (from !== membership.directory.self) peers.heardParcel(from, runTag, serial);
    for (const record of records) {
      if (record.kind === "batch" || record.kind === "notice") this.takeStreamRecord(record, origin);
      else if (record.kind === "ping") peers.heardPing(from, precedence, record, via);
      else if (record.kind === "pong") {
        const isReset = peers.heardPong(from, record, runTag);
        if (isReset) reportReset(this.modules, from);
      } else if (record.kind === "receipt") {
        outbox.receipts.take(from, runTag, record);
        this.modules.followEvents();
      }
    }
  }

  /** A parcel is opened if it is for this station, and goes into custody if it is for others. */
  private takeParcel(
    hop: number,
    { bytes, ageSeconds, isRepeat, isIntroduction }: ReceivedParcel,
  ): "taken" | "refused" | "damaged" {
    const { membership, router, custody } = this.modules;
    const { directory } = membership;
    if (isIntroduction) {
      const introduction = wellFormed(() => decodeIntroduction(bytes));
      return introduction && this.openIntroduction(introduction) ? "taken" : "damaged";
    }
    const consignment = wellFormed(() => decodeConsignment(bytes));
    const header = consignment && wellFormed(() => readParcelHeader(consignment.parcel));
    if (!consignment || !header) return "damaged";
    const { from, to } = header;
    if (to.includes(directory.self) && !this.openParcel(consignment, header, ageSeconds, ageSeconds === 0))
      return "damaged";
    if (from !== directory.self && directory.has(from)) router.heardFrom(from, hop, ageSeconds * 1000);
    const onward = to.length === 1 ? to : (consignment.onward.get(directory.self) ?? []);
    return isRepeat || custody.relay.take(consignment, header, onward, ageSeconds) ? "taken" : "refused";
  }

  private takeStreamRecord(record: Batch | Notice, { from, precedence, rank, travelledMs }: Origin): void {
    const { listeners, inbox } = this.modules;
    const topic = decodeTopic(record.stream.topic);
    if (topic.kind === "event" && !listeners.admit(topic.listener, from, record)) return;
    if (record.kind === "batch") inbox.receiving.takeBatch(from, precedence, record, record.places[rank]!, travelledMs);
    else inbox.receiving.takeNotice(from, precedence, record);
  }

  private takeBroadcasts({ link, station: hop, multicast: casts, broadcasts, endsAtMs, isBack }: Reception): void {
    const { membership, multicast, picture } = this.modules;
    const { broadcaster, flood, requests } = multicast;
    const heard = { link, hop, endsAtMs };
    // The list comes first, since it shows who else has heard this frame.
    for (const item of broadcasts)
      if (item.kind === "near") broadcaster.ensureOn(link).nearby.heardList(hop, item.stations);
    for (const parcel of casts) if (!isBulletin(parcel.bytes)) this.takeFlooded(heard, parcel);
    picture.heard(
      heard,
      isBack,
      casts.filter(({ bytes }) => isBulletin(bytes)),
      broadcasts,
    );
    for (const item of broadcasts) {
      if (item.kind === "mention") flood.heardMention(heard, item);
      for (const reference of item.kind === "lacks" ? item.references : []) {
        requests.overheard(reference);
        flood.heardRequest(heard, reference);
      }
      if (item.kind === "reminder" && flood.heardReminder(heard, item)) this.groupMessages.heardReminder(item);
      if (item.kind !== "passed") continue;
      const from = item.from ?? hop;
      if (item.to === membership.directory.self) this.groupMessages.heardPassed(from, item);
      else flood.heardPassed(heard, { ...item, from });
    }
  }

  private takeFlooded(heard: Heard, parcel: ReceivedParcel): void {
    const { membership, multicast, listeners } = this.modules;
    const opened = multicast.flood.heard(heard, parcel);
    if (!opened) return;
    const { header, content } = opened;
    const { from, precedence, to } = header;
    const travelledMs = parcel.ageSeconds * 1000;
    for (const record of content.records) {
      if (record.kind === "event") multicast.publisher.heard(record, from, content.runTag, travelledMs);
      else if (record.kind === "seek") listeners.claims.answerSeek(record.listener);
      else if (record.kind === "location") listeners.claims.heard(record.listener, record, from);
    }
    const rank = to.indexOf(membership.directory.self);
    const records = content.records.filter(({ kind }) => kind === "batch" || kind === "receipt");
    if (rank < 0 || records.length === 0) return;
    this.takeContent({ ...content, records }, { from, precedence, rank, travelledMs, via: [] });
    const batches = records.filter((record) => record.kind === "batch");
    if (batches.length > 0) this.groupMessages.took(parcel.bytes, from, rank, batches);
  }
}
