import { termsOf } from "../../../protocol/claim-terms.js";
import type { Location } from "../../../protocol/event-records.js";
import type { GatewayMessage } from "../../../protocol/hand-off.js";
import { Deadlines } from "../base/index.js";
import type { Announcer } from "./announcer.js";
import { Defence, type HeardClaim } from "./defence.js";
import type { Departures } from "./departures.js";
import { DISCLAIMS, isDisclaimer, type Doubts } from "./doubts.js";
import type { Instances } from "./instances.js";
import { compareClaims, drawRegistration, takeoversOf } from "./locations.js";
import type { ListenerParts } from "./parts.js";
import type { Seeker } from "./seeker.js";
import type { Unicasts } from "./unicast.js";

/** A claim made in ignorance is confirmed after this long, so that a station which missed it cannot win a tie. */
const CONFIRM_AFTER_MS = 10_000;

interface ClaimsParts extends ListenerParts {
  announcer: Announcer;
  unicasts: Unicasts;
  seeker: Seeker;
  departures: Departures;
  doubts: Doubts;
  instances: Instances;
}

/** The certified message that has a claim of this station. */
export function noticeOf(listener: string, location: Location): GatewayMessage {
  const { epoch, registration } = location;
  return { kind: "takeover", listener, epoch, registration, ...termsOf(location) };
}

/** Makes this station's claims to listeners, and records other stations' claims. The later claim of an heir wins. */
export class Claims {
  readonly defence: Defence;
  private readonly unconfirmed: Deadlines<string>;

  constructor(private readonly parts: ClaimsParts) {
    const { context, locations, residents } = parts;
    this.defence = new Defence(parts, this);
    this.unconfirmed = new Deadlines(context.timers);
    for (const listener of residents.all) {
      const { restored, bid } = residents.stored(listener)!;
      if (restored) this.registerRestored(listener);
      this.noteOrigin(listener);
      if (locations.of(listener)?.epoch === 0 || bid?.isNew)
        this.unconfirmed.set(listener, context.timers.nowMs + CONFIRM_AFTER_MS);
    }
  }

  /** Records a change that this station makes, and tells the net. */
  claim(listener: string, location: Location): void {
    const { context, flood, locations, residents, announcer } = this.parts;
    const before = locations.of(listener);
    this.replace(listener, location, true);
    locations.mark(listener, { wasHere: true, yielded: undefined });
    announcer.announceChange(listener);
    if (location.epoch === 0 || residents.get(listener)?.bid?.isNew)
      this.unconfirmed.set(listener, context.timers.nowMs + Math.max(CONFIRM_AFTER_MS, 4 * flood.roundTripMs));
    if (before && takeoversOf(before) < takeoversOf(location)) this.tellLoser(listener, before.station, location);
  }

  /** Records a claim if it is later than the known one, or is its equal for another listener. `keep`: see `Locations`. */
  record(listener: string, location: Location, keep = this.parts.seeker.isAwaited(listener)): void {
    const before = this.parts.locations.of(listener);
    const order = before ? compareClaims(location, before) : 1;
    if (order > 0 || (order === 0 && location.registration !== before!.registration))
      this.replace(listener, location, keep);
  }

  /** `isLost`: the listener was here, and has gone with no hand-off. */
  replace(listener: string, location: Location, keep: boolean, isLost = false): void {
    const { directory, locations, unicasts, heirs, instances } = this.parts;
    const before = locations.of(listener);
    const isFirstHeard = this.isOpen(listener);
    // A disk that was copied back after a hand-off brings a second listener with the same registration. Its claim
    // looks like the first one's, but the hand-off says nothing of the events that it was handed.
    if (location.station !== before?.station && locations.hasStationReset(listener)) unicasts.markSeen(listener);
    const warrants = location.station === directory.self ? location.warrants : heirs.keptWarrants(before, location);
    locations.set(listener, { ...location, warrants }, keep);
    if (isFirstHeard) locations.mark(listener, { isFirstHeard });
    instances.changed(listener, before, location);
    unicasts.relocated(listener, before, location, isLost);
  }

  /** Whether any station may claim the name, as far as this one knows. */
  isOpen(listener: string): boolean {
    const { directory, locations, residents, heirs, seeker } = this.parts;
    const known = locations.of(listener);
    if (!known || heirs.isFree(known) || seeker.denialOf(listener) === "freed") return true;
    // Only others say that the listener is here, as after a wipe.
    return known.station === directory.self && !residents.owns(listener);
  }

  answerSeek(listener: string): void {
    if (this.parts.residents.owns(listener)) this.parts.announcer.answerSeek(listener);
  }

  /** Takes a location record. Only one that is flooded has a serial. */
  heard(listener: string, record: Location & { serial?: number }, from: number): void {
    const { epoch, station, phase, registration, serial } = record;
    this.take({
      listener,
      claim: { epoch, station, phase, registration, ...termsOf(record) },
      from,
      isAnswer: !serial,
    });
  }

  take(heard: HeardClaim): void {
    const { listener, claim, from } = heard;
    const { directory, residents, locations, seeker, doubts } = this.parts;
    const known = locations.of(listener);
    if (claim.station === directory.self && claim.phase !== "vacant")
      doubts.answerCheck(listener, claim, from, known !== undefined && compareClaims(known, claim) > 0);
    if (residents.owns(listener)) return this.defence.defend(heard, known!);
    if (known?.station === from && known.phase !== "moving") this.heardFromOwner(listener, claim, known);
    if (!directory.has(claim.station) || isDisclaimer(claim)) return;
    if (!this.isBelieved(heard, known)) return this.doubt(heard, known);
    if (known && claim.station === from && this.reusesName(listener, known, claim))
      return this.replace(listener, claim, seeker.isAwaited(listener));
    if (known?.station === from && claim.station === from) this.takeRegistration(listener, claim, known);
    this.correct(listener, claim);
    this.record(listener, claim);
  }

  /** Notes that a station has sent events for the listener. If the listener is not here, that station is told so. */
  eventsCame(listener: string, from: number): void {
    const { directory, residents, announcer, doubts } = this.parts;
    if (!residents.owns(listener)) return doubts.tellAbsent(from, listener);
    // Others now rely on this claim.
    this.confirm(listener);
    announcer.eventsCame(listener);
    const resident = residents.get(listener)!;
    if (resident.bid && from !== directory.self) residents.set(listener, { ...resident, bid: undefined });
  }

  tellLoser(listener: string, station: number, location: Location): void {
    const { directory, outbox, announcer } = this.parts;
    if (station !== directory.self && directory.has(station))
      outbox.sendToGateway(station, noticeOf(listener, { ...location, blind: announcer.blindnessOf(listener) }));
  }

  advance(): void {
    this.parts.announcer.advance();
    for (const listener of this.unconfirmed.takeDue()) this.confirm(listener);
    this.defence.advance();
  }

  /** A station is believed about itself if it is an heir, and about another if it had the listener or both are heirs. */
  private isBelieved({ listener, claim, from }: HeardClaim, known: Location | undefined): boolean {
    const { heirs } = this.parts;
    if (known?.station === from) return true;
    if (claim.station === from && this.isOpen(listener)) return true;
    if (!known || known.phase === "vacant") return false;
    return (claim.station === from || heirs.has(known, from)) && heirs.allow(listener, known, claim);
  }

  /** A claim that is not believed may be true, if this station missed a change. It asks only if events wait. */
  private doubt({ listener, claim, from, isAnswer }: HeardClaim, known: Location | undefined): void {
    const { directory, locations, seeker, doubts } = this.parts;
    if (claim.station === directory.self && claim.phase === "live") {
      // The next claim here must go above one that was made with a store that is lost. Its heirs are not believed.
      const { epoch, station, phase, registration } = claim;
      if (!known) locations.set(listener, { epoch, station, phase, registration }, false);
      return;
    }
    if (!known || claim.station !== from || claim.phase === "vacant" || !seeker.isAwaited(listener)) return;
    seeker.setDoubted(listener);
    if (isAnswer) return doubts.logRefusal(listener, from, known);
    doubts.tell(from, listener, known);
    doubts.check(listener);
  }

  /** A store of release 0.3.0 has no earlier stations, but a move that is under way shows the last one. */
  private noteOrigin(listener: string): void {
    const { directory, locations, residents } = this.parts;
    const { stage, other } = residents.stored(listener)!;
    const location = locations.of(listener);
    if (location?.phase !== "moving" || location.lived) return;
    locations.set(listener, { ...location, lived: [stage === "arrived" ? other! : directory.self] }, true);
  }

  /** The listener may have moved or gone on since the backup, so the restored one counts as another. */
  private registerRestored(listener: string): void {
    const { context, locations, residents } = this.parts;
    const location = locations.of(listener);
    residents.set(listener, { ...residents.stored(listener)!, restored: undefined });
    if (location && residents.owns(listener))
      locations.set(listener, { ...location, registration: drawRegistration(context.random) }, true);
  }

  /** Believes the recorded station about which listener it has, even if its claim is too low. It takes no other's events. */
  private takeRegistration(listener: string, claim: Location, known: Location): void {
    const { registration, instance } = claim;
    if (compareClaims(claim, known) < 0) this.record(listener, { ...known, registration, instance });
  }

  /**
   * Notes whether the recorded station denies having the listener. A denial can be late, so a claim undoes it. A lost
   * store frees no name, and a station that gave way frees only one that was known from it alone.
   */
  private heardFromOwner(listener: string, claim: Location, known: Location): void {
    const { locations, seeker, doubts } = this.parts;
    const hasYielded = claim.registration === DISCLAIMS.yielded && locations.marksOf(listener).isFirstHeard === true;
    const isFreed = isDisclaimer(claim) && (claim.registration === DISCLAIMS.dropped || hasYielded);
    if (isFreed) seeker.setDenial(listener, "freed");
    else if (claim.station !== known.station || isDisclaimer(claim)) seeker.setDenial(listener, "absent");
    else if (claim.epoch >= known.epoch) seeker.setDenial(listener, undefined);
    if (isFreed && doubts.isChecking(listener) && !seeker.isAwaited(listener))
      this.replace(listener, { ...known, phase: "vacant" }, false);
  }

  private confirm(listener: string): void {
    const { locations, residents } = this.parts;
    const [location, resident] = [locations.of(listener), residents.get(listener)];
    this.unconfirmed.delete(listener);
    if (location?.epoch === 0 && residents.owns(listener)) locations.set(listener, { ...location, epoch: 1 }, true);
    if (resident?.bid?.isNew) residents.set(listener, { ...resident, bid: { ...resident.bid, isNew: false } });
  }

  /** Answers a claim that is too low, if events wait here. An owner that is lost, or has lost its store, cannot. */
  private correct(listener: string, claim: Location): void {
    const { locations, seeker, doubts } = this.parts;
    const known = locations.of(listener);
    // A recorded station that has forgotten its claim would take all of our events for a rival's.
    const hasForgotten = claim.station === known?.station && locations.isKept(listener);
    if (claim.phase !== "live" || !known || !(hasForgotten || seeker.isAwaited(listener))) return;
    if (compareClaims(claim, known) < 0 && !this.reusesName(listener, known, claim))
      doubts.tell(claim.station, listener, known, claim.epoch);
  }

  /** Whether a claim uses a name again that its station no longer has. Its epoch can be low, as after an eviction. */
  private reusesName(listener: string, known: Location, claim: Location): boolean {
    const { directory, seeker } = this.parts;
    const isGone = known.phase === "vacant" || seeker.denialOf(listener) !== undefined || !directory.has(known.station);
    const isLate = claim.epoch === known.epoch && claim.station === known.station;
    return isGone && claim.phase === "live" && !isLate;
  }
}
