import assert from "node:assert";
import type { Params, Results } from "../../../protocol/api/methods.js";
import { readGatewayMessage } from "../../../protocol/hand-off.js";
import type { Batch, Notice } from "../../../protocol/records.js";
import { sample, type Connections, type Context, type Handlers, type Module, type Work } from "../base/index.js";
import type { GatewayDelivery, Inbox } from "../inbox/index.js";
import type { Reachability } from "../link/index.js";
import type { Directory } from "../membership/index.js";
import type { Multicast } from "../multicast/index.js";
import type { EventOutbox } from "../outbox/index.js";
import type { Peers } from "../peers/index.js";
import type { Storage } from "../storage/index.js";
import { Announcer } from "./announcer.js";
import { Claims } from "./claims.js";
import { Departures } from "./departures.js";
import { Hosts } from "./hosts.js";
import { Inquiries } from "./inquiries.js";
import { Locations } from "./locations.js";
import { Locator } from "./locator.js";
import { Migration } from "./migration.js";
import { Registry } from "./registry.js";
import { Residents } from "./residents.js";
import { Seeker } from "./seeker.js";
import { Sessions } from "./sessions.js";
import { Unicasts } from "./unicast.js";

interface ListenersNeeds {
  context: Context;
  storage: Storage;
  connections: Connections;
  directory: Directory;
  reach: Reachability;
  peers: Peers;
  outbox: EventOutbox;
  inbox: Inbox;
  multicast: Multicast;
}

/** Named listeners: where each one is, which station answers for it, the events for it, and its moves. */
export class Listeners implements Module {
  readonly methods = {
    listen: (params, { connection }) => this.listen(connection, params),
    unlisten: ({ listener }) => {
      this.registry.free(listener);
      this.sessions.disconnect(listener);
      return {};
    },
    emit: (params) => ({ id: params.to === undefined ? this.publish(params) : this.unicasts.emit(params, params.to) }),
    migrate: (params, caller) => this.migration.migrate(caller, params),
    host: ({ prefix }, caller) => this.hosts.add(caller, prefix),
    locate: ({ listener }, caller) => {
      this.locator.locate(caller, listener);
      this.claims.check(listener);
    },
  } satisfies Partial<Handlers>;
  readonly unicasts: Unicasts;
  readonly claims: Claims;
  private readonly locations: Locations;
  private readonly residents: Residents;
  private readonly sessions: Sessions;
  private readonly hosts: Hosts;
  private readonly seeker: Seeker;
  private readonly departures: Departures;
  private readonly migration: Migration;
  private readonly registry: Registry;
  private readonly locator: Locator;
  private readonly inquiries: Inquiries;

  constructor(private readonly needs: ListenersNeeds) {
    const { context, storage, connections, directory, reach, outbox, inbox } = needs;
    const { flood, subscriptions, publisher } = needs.multicast;
    const locations = (this.locations = new Locations(storage));
    const residents = (this.residents = new Residents(storage));
    const sessions = (this.sessions = new Sessions(directory, connections, inbox.handover, residents, subscriptions));
    const hosts = (this.hosts = new Hosts(context.outputs, directory, connections, residents));
    const seeker = (this.seeker = new Seeker(context, directory, reach, outbox, locations, flood));
    const unicasts = (this.unicasts = new Unicasts(storage, directory.self, outbox, locations, seeker));
    const departures = (this.departures = new Departures(context.outputs, directory, inbox, residents, sessions));
    const announcer = new Announcer(context, flood, locations, residents);
    const parts = { ...needs, locations, residents, unicasts, departures };
    const claims = (this.claims = new Claims({ ...parts, flood, announcer, seeker }));
    this.migration = new Migration({ ...parts, claims, publisher, sessions, hosts });
    this.registry = new Registry(directory, inbox, outbox, locations, residents, claims, announcer, departures);
    this.locator = new Locator(context, directory, flood, locations, residents, subscriptions);
    this.inquiries = new Inquiries(context.timers, directory, inbox, outbox, flood);
  }

  /** Notes a record in a stream to a listener. Returns whether the listener lives here, so the inbox may take it. */
  admit(listener: string, from: number, record: Batch | Notice): boolean {
    this.claims.eventsCame(listener, from);
    if (!this.residents.owns(listener)) return false;
    this.inquiries.eventsCame(listener);
    if (record.kind === "batch") this.markRepeats(listener, from, record);
    return true;
  }

  /** Runs after the inbox has handed over, since a hand-off comes that way and a move waits for verdicts. */
  advance(forGateway: GatewayDelivery[]): void {
    for (const delivery of forGateway) this.take(delivery);
    this.migration.advance();
    this.claims.advance();
    this.seeker.advance();
    this.inquiries.advance();
    this.locator.advance();
    this.trim();
  }

  closed(connection: number): void {
    this.hosts.closed(connection);
    this.departures.closed(connection);
  }

  *queueAll(): Work {
    for (const table of [this.residents.table, this.locations.table, this.unicasts.counts]) yield* table.queueAll();
  }

  check(): void {
    for (const listener of sample(this.residents.moving)) {
      const resident = this.residents.get(listener);
      assert(
        resident?.other !== undefined && this.locations.isStored(listener),
        "a move has a location and another end",
      );
      assert(
        (resident.stage === "left") === (resident.handOff !== undefined),
        "a listener has left once its hand-off is sent",
      );
    }
  }

  private listen(connection: number, params: Params["listen"]): Results["listen"] {
    const { listener, unicastFrom, takeover } = params;
    this.sessions.check(connection, params);
    const result = unicastFrom ? this.registry.register(listener, unicastFrom, takeover) : {};
    this.sessions.open(connection, params);
    return result;
  }

  private publish(params: Params["emit"]): string {
    const location = this.locations.of(params.source);
    const epoch = location?.station === this.needs.directory.self ? location.epoch : 0;
    return this.needs.multicast.publisher.emit(params, epoch);
  }

  /**
   * Marks events that may be repeats. A parcel from before a takeover may have reached the old listener too. A parcel
   * for a later move than is known here was meant for another listener of that name.
   */
  private markRepeats(listener: string, station: number, { stream: { run }, entries }: Batch): void {
    const [{ takeoverLineage = 0, moves = 0 } = {}] = entries;
    const ours = this.locations.successionOf(listener);
    const isStale = takeoverLineage !== ours.takeoverLineage || moves > ours.moves;
    for (const entry of entries)
      entry.seen ||=
        isStale || this.needs.inbox.listenerStreams.mayHaveSeen(listener, { station, run, number: entry.number });
  }

  /** Acts on another gateway's message, and passes it in the same transaction. */
  private take({ id, from, body }: GatewayDelivery): void {
    const message = body.format === "json" ? readGatewayMessage(Buffer.from(body.bytes).toString()) : undefined;
    if (message?.kind === "hand-off") this.migration.arrive(from, message);
    else if (message?.kind === "takeover") this.claims.takenOver(message.listener, message.epoch, from);
    else if (message) this.inquiries.heard(message, from);
    this.needs.inbox.verdicts.pass(id, undefined);
    this.needs.context.timers.wakeNow();
  }

  private trim(): void {
    const { residents, seeker } = this;
    const isNeeded = (listener: string): boolean => !!residents.stored(listener) || seeker.isAwaited(listener);
    residents.table.trim((key) => this.registry.evictIfFree(decodeURIComponent(key)));
    this.locations.table.trim((key) => !isNeeded(decodeURIComponent(key)));
    this.unicasts.trim(residents);
  }
}
