import type { Location } from "../../../protocol/event-records.js";
import { BoundedMap } from "../../common/bounded-map.js";
import { REPEAT_ROUND_TRIPS, type Announcer } from "./announcer.js";
import type { Departures } from "./departures.js";
import { isDisclaimer, type Doubts } from "./doubts.js";
import { livedAfter } from "./heirs.js";
import { compareClaims, drawRegistration, lineageOf, nextTakeover } from "./locations.js";
import type { ListenerParts } from "./parts.js";

/** No bid goes above a higher epoch that any member can name, or there would soon be no epoch left. */
const MAX_HEARSAY_EPOCH = 2 ** 46;
const MAX_REMEMBERED = 256;

export interface HeardClaim {
  listener: string;
  claim: Location;
  from: number;
  /** It was sent to this station alone, in answer to something. If it is refused, nothing is said in return. */
  isAnswer: boolean;
}

/** The changes of claim that a defence can lead to. */
interface ClaimChanges {
  claim(listener: string, location: Location): void;
  replace(listener: string, location: Location, keep: boolean, isLost: boolean): void;
  tellLoser(listener: string, station: number, location: Location): void;
}

interface DefenceParts extends ListenerParts {
  announcer: Announcer;
  departures: Departures;
  doubts: Doubts;
}

/** How readily a claim gives way to a stranger's. Only a claim that was made in ignorance ever does. */
function weaknessOf({ epoch, blind }: Location): number {
  if (blind) return blind === "new" ? 3 : 1;
  return epoch === 0 ? 2 : 0;
}

/** Acts on other stations' claims to the listeners that this station answers for. */
export class Defence {
  /** For a name freed here: a station whose claim was too low, and when to stop waiting for a higher one. */
  private readonly claimants = new Map<string, { rival: number; atMs: number }>();
  /** The epoch of a later claim that some station goes by, and that could not be believed. */
  private readonly rumours = new BoundedMap<string, number>(MAX_REMEMBERED);

  constructor(
    private readonly parts: DefenceParts,
    private readonly claims: ClaimChanges,
  ) {}

  defend(heard: HeardClaim, ours: Location): void {
    const { listener, claim, from } = heard;
    const { directory } = this.parts;
    const isLater = compareClaims(claim, ours) > 0;
    if (claim.station === directory.self) {
      // A move here counts only once its hand-off has come. Any other later claim was made with a store that is lost.
      if (claim.epoch > ours.epoch && claim.phase !== "moving") this.raise(listener, claim, ours);
    } else if (isDisclaimer(claim)) return;
    else if (ours.epoch === 0 && ours.phase === "live" && claim.phase === "vacant") {
      // The name was freed elsewhere, so our first claim has no rival. It is raised as if we had known that.
      this.raise(listener, claim, ours);
    } else if (claim.station === from) this.meet(heard, ours, isLater);
    else this.weighHearsay(heard, ours, isLater);
  }

  /** On an application's takeover of its own listener: bids above a later claim, if one was spoken of. */
  outbid(listener: string): void {
    const [epoch, ours] = [this.rumours.get(listener), this.parts.locations.of(listener)!];
    this.rumours.delete(listener);
    if (epoch !== undefined && epoch >= ours.epoch) this.raise(listener, { epoch }, ours);
  }

  advance(): void {
    const { context, locations, residents } = this.parts;
    for (const [listener, { rival, atMs }] of this.claimants) {
      if (context.timers.nowMs < atMs) context.timers.wakeAt(atMs);
      else {
        this.claimants.delete(listener);
        if (residents.owns(listener)) this.claims.tellLoser(listener, rival, locations.of(listener)!);
      }
    }
  }

  /** Acts on a station's own claim. */
  private meet(heard: HeardClaim, ours: Location, isLater: boolean): void {
    const { listener, claim, isAnswer } = heard;
    const { heirs, doubts, announcer } = this.parts;
    const [first, second] = isLater ? [ours, claim] : [claim, ours];
    // A confirmed listener does not bid again for a name that was freed here, so its claim counts even if it is lower.
    const isOtherListener = claim.phase === "live" && claim.epoch > 0 && claim.registration !== ours.registration;
    if (ours.phase === "vacant" && isOtherListener) return this.lose(listener, claim);
    if (ours.phase === "vacant" || heirs.allow(listener, first, second))
      return isLater ? this.lose(listener, claim) : this.answerLower(listener, claim, ours);
    // A stranger has freed the name, so those who followed it can now follow this listener.
    if (claim.phase === "vacant") return void (isAnswer || announcer.announceAgain(listener));
    const weaker = weaknessOf({ ...ours, blind: announcer.blindnessOf(listener) }) - weaknessOf(claim);
    if (weaker > 0 || (weaker === 0 && weaknessOf(claim) > 0 && isLater)) return this.yield(listener, claim, ours);
    if (isAnswer || isLater) doubts.logRefusal(listener, claim.station, ours);
    if (isAnswer) return;
    // The claimant gives way, or shows its warrants. Stations that first heard of the name from it hear ours.
    doubts.tell(claim.station, listener, announcer.claimOf(listener)!, claim.epoch);
    if (weaker < 0) announcer.announceAgain(listener);
  }

  /** Acts on what a station says of another's claim: it asks for warrants, or corrects a claim that is too low. */
  private weighHearsay({ listener, claim, from, isAnswer }: HeardClaim, ours: Location, isLater: boolean): void {
    const { directory, heirs, residents, announcer, doubts, locations } = this.parts;
    const isHeir = heirs.allow(listener, ours, claim);
    if (isLater && isHeir && heirs.has(ours, from)) return this.lose(listener, claim);
    const isWeak = ours.phase === "live" && weaknessOf(announcer.claimOf(listener)!) > 0;
    const isRefused = !heirs.allow(listener, claim, ours) && claim.phase !== "vacant";
    const isCredible = claim.epoch < MAX_HEARSAY_EPOCH && ours.phase !== "vacant" && directory.has(claim.station);
    if (isCredible && isWeak && weaknessOf(claim) === 0 && (isLater || isRefused)) {
      this.yield(listener, claim, ours);
      locations.mark(listener, { isHearsay: true });
    } else if (isCredible && isLater && isHeir && residents.get(listener)!.bid) {
      // Our takeover was too low. Only the epoch is believed, so that the next bid has the heirs that we knew.
      const { epoch, station, phase, registration } = claim;
      this.yield(listener, { ...ours, epoch, station, phase, registration, lived: livedAfter(ours, station) }, ours);
    } else {
      if (isCredible && isLater) this.rumours.set(listener, claim.epoch);
      if (isAnswer) doubts.tell(from, listener, announcer.claimOf(listener)!, claim.epoch);
    }
  }

  private raise(listener: string, above: Pick<Location, "epoch">, ours: Location): void {
    const { context, directory } = this.parts;
    if (above.epoch >= MAX_HEARSAY_EPOCH) return;
    const epoch = nextTakeover(above, directory.self);
    this.claims.claim(listener, { ...ours, epoch, registration: drawRegistration(context.random) });
  }

  private lose(listener: string, claim: Location): void {
    this.claims.replace(listener, claim, true, true);
    this.parts.departures.lose(listener, claim.station);
  }

  /** Gives up a claim that was made in ignorance. This station cannot vouch for the one that it gives way to. */
  private yield(listener: string, claim: Location, { registration }: Location): void {
    this.parts.locations.mark(listener, { wasHere: false, yielded: registration });
    this.lose(listener, claim);
  }

  private answerLower(listener: string, claim: Location, ours: Location): void {
    const isRival =
      lineageOf(claim) < lineageOf(ours) || claim.epoch === ours.epoch || (claim.epoch === 0 && claim.phase === "live");
    if (isRival) this.contest(listener, claim.station, ours);
    // A claim by one of the listener's earlier stations is only late, unless that station was restored.
    else this.parts.doubts.tell(claim.station, listener, ours, claim.epoch);
  }

  private contest(listener: string, rival: number, ours: Location): void {
    const { context, flood, announcer, doubts } = this.parts;
    const isAnnounced = announcer.announceAgain(listener);
    if (ours.phase !== "vacant" && isAnnounced) this.claims.tellLoser(listener, rival, ours);
    if (ours.phase !== "vacant") return;
    // A takeover notice would end the rival's listener, so first the rival has time to learn that the name is free.
    doubts.tell(rival, listener, ours);
    const atMs = context.timers.nowMs + 2 * REPEAT_ROUND_TRIPS * flood.roundTripMs;
    if (!this.claimants.has(listener)) this.claimants.set(listener, { rival, atMs });
  }
}
