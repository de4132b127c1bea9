import assert from "node:assert";
import { isDeepStrictEqual } from "node:util";
import { Refusal, refusalOr } from "../../../protocol/api/errors.js";
import type { Params, Results } from "../../../protocol/api/methods.js";
import { termsOf } from "../../../protocol/claim-terms.js";
import { readGatewayMessage } from "../../../protocol/hand-off.js";
import type { Batch, Notice } from "../../../protocol/records.js";
import { sample, wellFormed, type Caller, type Handlers, type Module, type Work } from "../base/index.js";
import type { GatewayDelivery } from "../inbox/index.js";
import { Announcer } from "./announcer.js";
import { Arrivals } from "./arrivals.js";
import { Bidders } from "./bidders.js";
import { Claims } from "./claims.js";
import { Departures } from "./departures.js";
import { Doubts } from "./doubts.js";
import { Heirs } from "./heirs.js";
import { Hosts } from "./hosts.js";
import { Inquiries } from "./inquiries.js";
import { hasEnded, Instances } from "./instances.js";
import { Locations, movesOf, registrationOf } from "./locations.js";
import { Locator } from "./locator.js";
import { Migration } from "./migration.js";
import type { ListenerParts } from "./parts.js";
import { Registry } from "./registry.js";
import { Residents } from "./residents.js";
import { Seeker } from "./seeker.js";
import { Sessions } from "./sessions.js";
import type { Resident } from "./tables.js";
import { Unicasts } from "./unicast.js";

/** Named listeners: where each one is, which station answers for it, the events for it, and its moves. */
export class Listeners implements Module {
  readonly methods = {
    listen: (params, caller) => {
      const listen = (): Results["listen"] => this.listen(caller, params);
      return this.shouldAsk(params) && this.bidders.hold(caller, params.listener, listen) ? undefined : listen();
    },
    unlisten: ({ listener }) => {
      this.registry.free(listener);
      this.sessions.disconnect(listener);
      return {};
    },
    emit: (params, { application }) => ({
      id: params.to === undefined ? this.publish(params) : this.unicasts.emit({ ...params, application }, params.to),
    }),
    migrate: (params, caller) => this.migration.migrate(caller, params),
    host: ({ prefix }, caller) => this.hosts.add(caller, prefix),
    locate: ({ listener }, caller) => {
      this.locator.locate(caller, listener);
      if (this.parts.locations.of(listener)?.phase === "live") this.doubts.check(listener);
    },
  } satisfies Partial<Handlers>;
  readonly unicasts: Unicasts;
  readonly claims: Claims;
  private readonly parts: ListenerParts;
  private readonly notices: { application: string; number: number }[] = [];
  private readonly sessions: Sessions;
  private readonly hosts: Hosts;
  private readonly seeker: Seeker;
  private readonly departures: Departures;
  private readonly migration: Migration;
  private readonly registry: Registry;
  private readonly locator: Locator;
  private readonly inquiries: Inquiries;
  private readonly doubts: Doubts;
  private readonly instances: Instances;
  private readonly bidders: Bidders;
  private readonly arrivals: Arrivals;

  constructor(needs: Omit<ListenerParts, "heirs" | "locations" | "residents">) {
    const { context, storage, connections, directory, flood, subscriptions, outbox, inbox } = needs;
    const locations = new Locations(storage, needs.membership.peerRuns);
    const residents = new Residents(storage);
    const parts = (this.parts = { heirs: new Heirs(needs.membership), locations, residents, ...needs });
    const sessions = (this.sessions = new Sessions(directory, connections, inbox.handover, residents, subscriptions));
    const hosts = (this.hosts = new Hosts(parts));
    const seeker = (this.seeker = new Seeker(parts));
    const doubts = (this.doubts = new Doubts(parts));
    const instances = (this.instances = new Instances(parts));
    const unicasts = (this.unicasts = new Unicasts(storage, directory.self, outbox, locations, seeker, instances));
    const departures = (this.departures = new Departures(parts, sessions));
    const announcer = new Announcer(context, flood, outbox, locations, residents);
    const claims = (this.claims = new Claims({ announcer, unicasts, seeker, departures, doubts, instances, ...parts }));
    this.migration = new Migration({ departures, claims, unicasts, sessions, hosts, ...parts });
    this.arrivals = new Arrivals(parts, claims, doubts, this.migration);
    this.registry = new Registry(parts, claims, announcer, departures);
    this.bidders = new Bidders(parts, doubts);
    this.locator = new Locator(parts);
    this.inquiries = new Inquiries(parts);
  }

  /** The names that are stored here, whether or not they are in use. */
  get names(): string[] {
    return this.parts.residents.all;
  }

  /** What is stored of a listener that lives here or is on its way, and not of a name that has been freed. */
  inUse(listener: string): Resident | undefined {
    return this.parts.locations.of(listener)?.phase === "vacant" ? undefined : this.parts.residents.get(listener);
  }

  /** Whether this `listen` could send other gateways a certified notice. */
  mayNotify({ listener, takeover, standby }: Params["listen"]): boolean {
    const { locations, heirs } = this.parts;
    const before = this.inUse(listener) && locations.of(listener);
    return takeover || (!!before && !!standby && !isDeepStrictEqual(heirs.resolve(standby), before.standby));
  }

  /** The notices that applications' calls of `listen` have sent since this was last called, by message number. */
  takeNotices(): { application: string; number: number }[] {
    return this.notices.splice(0);
  }

  /** Notes a record in a stream to a listener. Returns whether it is for the listener here, so the inbox may take it. */
  admit(listener: string, from: number, record: Batch | Notice): boolean {
    this.claims.eventsCame(listener, from);
    if (!this.parts.residents.owns(listener)) return false;
    this.inquiries.eventsCame(listener);
    return record.kind !== "batch" || this.admitBatch(listener, from, record);
  }

  /** Runs after the inbox has handed over, since a hand-off comes that way and a move waits for verdicts. */
  advance(forGateway: GatewayDelivery[]): void {
    for (const delivery of forGateway) this.take(delivery);
    this.arrivals.advance();
    this.migration.advance();
    this.bidders.advance();
    this.claims.advance();
    this.instances.advance();
    this.seeker.advance();
    this.inquiries.advance();
    this.locator.advance();
    this.trim();
  }

  closed(connection: number): void {
    this.hosts.closed(connection);
    this.bidders.closed(connection);
    this.departures.closed(connection);
  }

  *queueAll(): Work {
    const { residents, locations } = this.parts;
    for (const table of [residents.table, locations, this.unicasts.counts]) yield* table.queueAll();
  }

  check(): void {
    for (const listener of sample(this.parts.residents.moving)) {
      const resident = this.parts.residents.get(listener);
      assert(
        resident?.other !== undefined && this.parts.locations.isKept(listener),
        "a move has a location and another end",
      );
      assert(
        (resident.stage === "left") === (resident.handOff !== undefined),
        "a listener has left once its hand-off is sent",
      );
    }
  }

  private shouldAsk(params: Params["listen"]): boolean {
    const { locations, residents } = this.parts;
    if (!params.unicastFrom || residents.stored(params.listener)) return false;
    const outcome = refusalOr(() => this.registry.check(params));
    if (outcome instanceof Refusal) return outcome.code === "listener_exists" || outcome.code === "forbidden";
    return params.takeover && !locations.of(params.listener);
  }

  private listen({ connection, application }: Caller, params: Params["listen"]): Results["listen"] {
    const { listener, unicastFrom } = params;
    // The grant may have changed while the call waited.
    if (!this.parts.context.grants.mayBe(application, listener))
      throw new Refusal("forbidden", `This application may no longer be the listener "${listener}".`);
    this.sessions.check(connection, params);
    const { counters } = this.parts.storage;
    const first = counters.nextMessage;
    const result = unicastFrom ? this.registry.register({ ...params, unicastFrom }, this.registry.check(params)) : {};
    for (let number = first; application !== undefined && number < counters.nextMessage; number++)
      this.notices.push({ application, number });
    this.sessions.open(connection, params);
    if (params.current) this.parts.picture.beginWith(listener);
    return result;
  }

  private publish(params: Params["emit"]): string {
    const location = this.parts.locations.of(params.source);
    const epoch = location?.station === this.parts.directory.self ? location.epoch : 0;
    return this.parts[params.replaces === undefined ? "publisher" : "picture"].emit(params, epoch);
  }

  /**
   * Events for another listener of the name wait until their sender knows of this one, or it could later send them to
   * the other unmarked. A station that may be unable to tell it takes them, marked as repeats, unless its listener is an
   * instance. Events for a later move than is known here are marked too, as on a disk that was copied back.
   */
  private admitBatch(listener: string, station: number, { stream: { run }, entries }: Batch): boolean {
    const [{ registration = 0, moves = 0 } = {}] = entries;
    const ours = this.parts.locations.of(listener)!;
    const isForAnother = registration !== ours.registration || hasEnded(ours);
    if (isForAnother) this.doubts.tell(station, listener, ours);
    if (isForAnother && (this.parts.reach.canAnswer || ours.instance)) return false;
    const isStale = isForAnother || moves > movesOf(ours);
    for (const entry of entries)
      entry.seen ||=
        isStale || this.parts.inbox.listenerStreams.mayHaveSeen(listener, { station, run, number: entry.number });
    return true;
  }

  /** Acts on another gateway's message, and passes it in the same transaction. Only a hand-off may have to wait. */
  private take({ id, from, body }: GatewayDelivery): void {
    const message = wellFormed(() => readGatewayMessage(body));
    this.parts.context.timers.wakeNow();
    if (message?.kind === "hand-off") return this.arrivals.take(id, from, message);
    if (message?.kind === "takeover") {
      const { listener, epoch } = message;
      const claim = { ...termsOf(message), epoch, station: from, registration: registrationOf(message) };
      this.claims.take({ listener, claim: { ...claim, phase: "live" }, from, isAnswer: false });
    } else if (message) this.inquiries.heard(message, from);
    this.parts.inbox.verdicts.pass(id, undefined);
  }

  private trim(): void {
    const { residents, locations } = this.parts;
    const isNeeded = (listener: string): boolean => !!residents.stored(listener) || this.seeker.isAwaited(listener);
    residents.table.trim((key) => this.registry.evictIfFree(decodeURIComponent(key)));
    locations.trim(isNeeded);
    this.unicasts.trim(residents);
  }
}
