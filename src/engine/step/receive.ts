import { decodeConsignment, type Consignment } from "../../../protocol/consignment.js";
import { isEventRecord } from "../../../protocol/event-records.js";
import { decodeIntroduction, type Introduction } from "../../../protocol/introduction.js";
import { readParcelHeader, type ParcelHeader } from "../../../protocol/parcel.js";
import { wellFormed } from "../base/index.js";
import type { Relay } from "../custody/index.js";
import type { ReceivedParcel } from "../link/index.js";
import type { Listeners } from "../listeners/index.js";
import type { Membership, Sealer } from "../membership/index.js";
import type { Flood } from "../multicast/index.js";
import type { LinkView } from "../neighbours/index.js";
import type { Delivery } from "../outbox/index.js";
import type { Router } from "../routing/index.js";

/** Where complete parcels go: to delivery if they are for this station, and into custody if they are for others. */
export class Reception {
  /** Set when a parcel has brought a new roster: the station that gave it. */
  rosterGiver: number | undefined;

  constructor(
    private readonly membership: Membership,
    private readonly sealer: Sealer,
    private readonly delivery: Delivery,
    private readonly relay: Relay,
    private readonly router: Router,
    private readonly events: Listeners,
    private readonly flood: Flood,
  ) {}

  fromNeighbour(
    hop: number,
    { bytes, ageSeconds, again, isIntroduction }: ReceivedParcel,
  ): "taken" | "refused" | "damaged" {
    if (isIntroduction) {
      const introduction = wellFormed(() => decodeIntroduction(bytes));
      return introduction && this.openIntroduction(introduction) ? "taken" : "damaged";
    }
    const { self } = this.membership.directory;
    const consignment = wellFormed(() => decodeConsignment(bytes));
    const header = consignment && wellFormed(() => readParcelHeader(consignment.parcel));
    if (!consignment || !header) return "damaged";
    const { from, to } = header;
    if (to.includes(self) && !this.open(consignment, header, ageSeconds, ageSeconds === 0)) return "damaged";
    if (from !== self && this.membership.directory.has(from)) this.router.heardFrom(from, hop, ageSeconds * 1000);
    const onward = to.length === 1 ? to : (consignment.onward.get(self) ?? []);
    return again || this.relay.take(consignment, header, onward, ageSeconds) ? "taken" : "refused";
  }

  multicast(link: LinkView, hop: number, arrived: ReceivedParcel): void {
    const cast = this.flood.heard(link, hop, arrived);
    for (const record of cast?.content.records ?? []) {
      if (!isEventRecord(record)) continue;
      this.events.heard(record, cast!.header.from, cast!.content.runTag, arrived.ageSeconds * 1000);
    }
  }

  /** False unless it opens. Nothing proves who sent it, so only an offer counts, which the authority has signed. */
  openIntroduction({ parcel, header, sealKey }: Introduction): boolean {
    const content = wellFormed(() => this.sealer.open(parcel, header, sealKey));
    const [record] = content?.records ?? [];
    if (record?.kind === "offer" && this.membership.takeOffer(record)) this.rosterGiver = header.from;
    return content !== undefined;
  }

  /** False unless a member sealed it for this station, and it is well formed. A `fresh` one shows its sender at work. */
  open(
    { parcel, via }: Pick<Consignment, "parcel" | "via">,
    header: ParcelHeader,
    ageSeconds: number,
    fresh: boolean,
  ): boolean {
    const { from, precedence, to } = header;
    const content = to.includes(this.membership.directory.self)
      ? wellFormed(() => this.sealer.open(parcel, header))
      : undefined;
    if (!content) return false;
    for (const record of content.records) {
      if (record.kind === "location") this.events.heard(record, from, content.runTag, 0);
      if (record.kind === "offer" && this.membership.takeOffer(record)) this.rosterGiver = from;
      if ((record.kind === "batch" || record.kind === "ping") && fresh) this.router.heardAtWork(from);
    }
    // The roster that it brought may no longer list its sender.
    const { directory } = this.membership;
    if (directory.has(from))
      this.delivery.take(content, {
        from,
        precedence,
        rank: to.indexOf(directory.self),
        travelledMs: ageSeconds * 1000,
        via,
      });
    return true;
  }
}
