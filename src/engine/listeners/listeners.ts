import type { Call, Params } from "../../../protocol/api/calls.js";
import type { Results } from "../../../protocol/api/types.js";
import type { EventRecord } from "../../../protocol/event-records.js";
import type { GatewayMessage } from "../../../protocol/hand-off.js";
import type { Caller, Context } from "../base/index.js";
import type { Directory } from "../membership/index.js";
import { Multicasts, Subscriptions, type Flood } from "../multicast/index.js";
import type { Delivery } from "../outbox/index.js";
import { Announcer } from "./announcer.js";
import { Claims } from "./claims.js";
import { Hosts } from "./hosts.js";
import { Inquiries } from "./inquiries.js";
import { lineOf, Locations, movesOf } from "./locations.js";
import { Locator } from "./locator.js";
import { Mailbox } from "./mailbox.js";
import { Migration } from "./migration.js";
import { Registry } from "./registry.js";
import { Residents } from "./residents.js";
import { Sessions } from "./sessions.js";
import { Unicasts } from "./unicast.js";

export type EventCall = Call<"listen" | "unlisten" | "emit" | "migrate" | "host" | "locate">;

/** Joins the parts of events, and gives each the calls and records that are its own. */
export class Listeners {
  private readonly locations: Locations;
  private readonly residents: Residents;
  private readonly mailbox: Mailbox;
  private readonly subscriptions: Subscriptions;
  private readonly sessions: Sessions;
  private readonly hosts: Hosts;
  private readonly locator: Locator;
  private readonly multicasts: Multicasts;
  private readonly unicasts: Unicasts;
  private readonly inquiries: Inquiries;
  private readonly claims: Claims;
  private readonly migration: Migration;
  private readonly registry: Registry;

  constructor(context: Context, directory: Directory, delivery: Delivery, flood: Flood) {
    const locations = (this.locations = new Locations(context));
    const residents = (this.residents = new Residents(context));
    const mailbox = (this.mailbox = new Mailbox(context, delivery));
    const subscriptions = (this.subscriptions = new Subscriptions(context, delivery.connections));
    const sessions = (this.sessions = new Sessions(directory, delivery, residents, subscriptions));
    const hosts = (this.hosts = new Hosts(context, directory, delivery.connections, residents));
    const multicasts = (this.multicasts = new Multicasts(context, directory, locations, subscriptions, flood));
    const unicasts = (this.unicasts = new Unicasts(context, directory.self, delivery, locations, flood));
    const announcer = new Announcer(context, flood, locations, residents);
    const shared = { context, directory, delivery, mailbox, locations, residents, unicasts };
    const lose = (listener: string, station: number): void => this.migration.lose(listener, station);
    const claims = (this.claims = new Claims({ ...shared, flood, announcer, lose }));
    this.migration = new Migration({ ...shared, claims, multicasts, sessions, hosts });
    this.registry = new Registry(directory, delivery, locations, residents, claims, this.migration);
    this.locator = new Locator(context, directory, flood, locations, residents, subscriptions);
    this.inquiries = new Inquiries(context, directory, delivery, flood, mailbox);
    delivery.addressing = {
      stationOf: (listener) => unicasts.stationOf(listener),
      claimOf: (listener) => {
        const location = locations.of(listener) ?? { epoch: 0 };
        return { line: lineOf(location), moves: movesOf(location) };
      },
      originOf: (listener, source, precedence) => unicasts.originOf(listener, source, precedence),
      passed: (stream) => unicasts.passed(stream),
      admits: (listener, from) => this.admits(listener, from),
    };
  }

  /** Throws a `Refusal` before it writes anything. Undefined means that the reply comes later. */
  call(caller: Caller, { method, params }: EventCall): Results[EventCall["method"]] | undefined {
    switch (method) {
      case "listen":
        return this.listen(caller.connection, params);
      case "unlisten":
        this.registry.free(params.listener);
        this.sessions.disconnect(params.listener);
        return {};
      case "emit":
        return { id: params.to === undefined ? this.multicasts.emit(params) : this.unicasts.emit(params, params.to) };
      case "migrate":
        return this.migration.migrate(caller, params) ? {} : undefined;
      case "host":
        return void this.hosts.add(caller, params.prefix);
      case "locate":
        this.locator.locate(caller, params.listener);
        return void this.claims.check(params.listener);
    }
  }

  closed(connection: number): void {
    this.subscriptions.closed(connection);
    this.hosts.closed(connection);
    this.migration.closed(connection);
  }

  heard(record: EventRecord, from: number, tag: number, ageMs: number): void {
    if (record.kind === "event") this.multicasts.heard(record, from, tag, ageMs);
    else if (record.kind === "seek") this.claims.sought(record.listener);
    else this.claims.heard(record.listener, record, from);
  }

  /** After hand-over, since a hand-off comes by it and a move waits for it. */
  advance(): void {
    this.mailbox.read((message, from) => this.take(message, from));
    this.migration.advance();
    this.claims.advance();
    this.unicasts.advance();
    this.inquiries.advance();
    this.subscriptions.catchUp();
    this.locator.advance();
  }

  trim(storeBytes: number): void {
    const { residents, unicasts } = this;
    residents.trim(storeBytes, (listener) => this.registry.evictIfFree(listener));
    this.locations.trim(storeBytes, (listener) => residents.has(listener) || unicasts.isAwaited(listener));
    unicasts.trim(storeBytes, (source) => residents.owns(source));
  }

  *queueAll(): Generator<void> {
    for (const part of [this.residents, this.locations, this.unicasts]) yield* part.queueAll();
  }

  private listen(connection: number, params: Params["listen"]): Results["listen"] {
    const { listener, unicastFrom, takeover } = params;
    this.sessions.check(connection, params);
    const result = unicastFrom ? this.registry.register(listener, unicastFrom, takeover) : {};
    this.sessions.open(connection, params);
    return result;
  }

  private admits(listener: string, from: number): boolean {
    const admitted = this.claims.admits(listener, from);
    if (admitted) this.inquiries.eventsCame(listener);
    return admitted;
  }

  private take(message: GatewayMessage, from: number): void {
    if (message.kind === "hand-off") this.migration.arrive(from, message);
    else if (message.kind === "takeover") this.claims.takenOver(message.listener, message.epoch, from);
    else this.inquiries.heard(message, from);
  }
}
