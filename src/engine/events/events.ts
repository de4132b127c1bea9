import type { Call, Params } from "../../../protocol/api/calls.js";
import { Refusal } from "../../../protocol/api/errors.js";
import type { Body, Results } from "../../../protocol/api/types.js";
import { eventTopic, RESERVED, type EventRecord } from "../../../protocol/event-records.js";
import { readGatewayMessage } from "../../../protocol/hand-off.js";
import type { Connections } from "../connections.js";
import type { Context } from "../context.js";
import type { Flood } from "../custody/flood.js";
import { isWellFormed } from "../delivery/bodies.js";
import type { Delivery } from "../delivery/delivery.js";
import type { Offered } from "../delivery/handover.js";
import type { Caller } from "../io.js";
import type { Directory } from "../net/directory.js";
import { Claims } from "./claims.js";
import { Locations, nextTakeover } from "./locations.js";
import { Migration } from "./migration.js";
import { Multicasts } from "./multicast.js";
import { Residents } from "./residents.js";
import { Subscriptions } from "./subscriptions.js";
import { Unicasts } from "./unicast.js";

export type EventCall = Call<"listen" | "unlisten" | "emit" | "migrate" | "host" | "locate">;

const MOST_LISTENERS = 4096;
const MOST_LOCATES = 256;
/** The gateway consumes its own topic on a connection that no application has. */
const OWN_CONNECTION = -1;

/** Events: the socket's methods for them, and what other stations say of listeners. */
export class Events {
  private readonly locations: Locations;
  private readonly residents: Residents;
  private readonly subscriptions: Subscriptions;
  private readonly multicasts: Multicasts;
  private readonly unicasts: Unicasts;
  private readonly claims: Claims;
  private readonly migration: Migration;
  private readonly connections: Connections;
  private locating: { caller: Caller; listener: string; untilMs: number }[] = [];
  private ownMessages: Offered[] = [];

  constructor(
    private readonly context: Context,
    private readonly directory: Directory,
    private readonly delivery: Delivery,
    private readonly flood: Flood,
  ) {
    const connections = (this.connections = delivery.connections);
    const locations = (this.locations = new Locations(context));
    const residents = (this.residents = new Residents(context));
    this.subscriptions = new Subscriptions(context, connections);
    const multicasts = (this.multicasts = new Multicasts(context, directory, locations, this.subscriptions, flood));
    const unicasts = (this.unicasts = new Unicasts(context, directory.self, delivery, locations, flood));
    const claims = (this.claims = new Claims(
      context,
      directory,
      delivery,
      flood,
      locations,
      residents,
      unicasts,
      (listener, station) => this.lose(listener, station),
    ));
    const disconnect = (listener: string): void => this.disconnect(listener);
    this.migration = new Migration({
      context,
      directory,
      connections,
      delivery,
      locations,
      residents,
      claims,
      unicasts,
      multicasts,
      disconnect,
    });
    delivery.addressing = {
      stationOf: (listener) => unicasts.stationOf(listener),
      originOf: (listener, source, precedence) => unicasts.originOf(listener, source, precedence),
      passed: (stream) => unicasts.passed(stream),
      admits: (listener, from) => this.admits(listener, from),
    };
    delivery.handover.attach(RESERVED, {
      connection: OWN_CONNECTION,
      window: 1,
      take: (offered) => void this.ownMessages.push(offered),
    });
  }

  /** Throws a `Refusal` before it writes anything. Undefined means that the reply comes later. */
  call(caller: Caller, { method, params }: EventCall): Results[EventCall["method"]] | undefined {
    switch (method) {
      case "listen":
        return this.listen(caller.connection, params);
      case "unlisten":
        return this.unlisten(params.listener);
      case "emit":
        return { id: params.to === undefined ? this.multicasts.emit(params) : this.unicasts.emit(params, params.to) };
      case "migrate":
        return this.migration.migrate(caller, params) ? {} : undefined;
      case "host":
        // After the reply, as with any subscription.
        this.context.output({ kind: "reply", caller, result: {} });
        return void this.migration.host(caller.connection, params.prefix);
      case "locate":
        return this.locate(caller, params.listener);
    }
  }

  closed(connection: number): void {
    for (const [listener, subscription] of this.subscriptions.byName)
      if (subscription.connection === connection) this.subscriptions.remove(listener);
    this.migration.closed(connection);
  }

  heard(record: EventRecord, from: number, tag: number, ageMs: number): void {
    if (record.kind === "event") this.multicasts.heard(record, from, tag, ageMs);
    else this.claims.heard(record);
  }

  /** After hand-over, since a hand-off comes by it and a move waits for it. */
  advance(): void {
    for (const { head, body, from } of this.ownMessages.splice(0)) {
      this.takeOwn(from, body);
      this.delivery.call({ connection: OWN_CONNECTION, ticket: 0 }, { method: "pass", params: { id: head.id } });
      this.context.wake(this.context.nowMs);
    }
    this.migration.advance();
    this.claims.advance();
    this.unicasts.advance();
    this.subscriptions.catchUp();
    this.locating = this.locating.filter((waiting) => !this.answerLocate(waiting));
  }

  private listen(
    connection: number,
    { listener, types, sources, unicastFrom, takeover, window }: Params["listen"],
  ): Results["listen"] {
    const { subscriptions, residents } = this;
    const holder = subscriptions.byName.get(listener)?.connection;
    if (holder !== undefined && holder !== connection && !takeover) {
      throw new Refusal(
        "listener_exists",
        `"${listener}" is listening here on another connection. Use takeover to replace it.`,
      );
    }
    if (holder === undefined && subscriptions.byName.size >= MOST_LISTENERS)
      throw new Refusal("busy", `A station can have ${MOST_LISTENERS} listeners.`);
    if (unicastFrom) this.register(listener, unicastFrom, takeover);
    if (holder !== undefined && holder !== connection) this.supersede(listener, this.directory.self);
    if (holder !== connection || !unicastFrom) this.disconnect(listener);
    subscriptions.add(listener, connection, types, sources);
    if (!unicastFrom) return {};
    this.delivery.handover.attach(eventTopic(listener, ""), {
      connection,
      window,
      closing: () => residents.get(listener)?.stage === "leaving",
      take: (offered) => this.handOver(listener, connection, offered),
    });
    const { stage, state } = residents.get(listener)!;
    return { state, movingTo: stage === "leaving" ? this.directory.name(residents.get(listener)!.other!) : undefined };
  }

  private register(listener: string, unicastFrom: string[], takeover: boolean): void {
    const { residents, locations, directory, claims } = this;
    const resident = residents.owns(listener) ? residents.get(listener) : undefined;
    const known = locations.of(listener);
    const station = directory.self;
    if (
      !resident &&
      known &&
      !takeover &&
      known.phase !== "vacant" &&
      directory.has(known.station) &&
      (known.station !== station || known.phase === "moving")
    ) {
      const where = `${known.phase === "moving" ? "is moving to" : "lives at"} ${directory.name(known.station)}`;
      throw new Refusal("listener_exists", `"${listener}" ${where}. Use takeover only if that station is lost.`);
    }
    if (!resident) this.delivery.admitOwn(0);
    const state =
      resident?.state ??
      (!resident && known?.phase === "moving" ? residents.stateSentTo(listener, known.station) : undefined);
    if (!resident && residents.get(listener)) this.migration.evict(listener, station);
    if (resident?.stage === "live" && known?.phase === "live" && String(resident.unicastFrom) === String(unicastFrom))
      return;
    residents.set(
      listener,
      resident?.stage === "leaving" ? { ...resident, unicastFrom } : { stage: "live", unicastFrom, state },
    );
    // A takeover of a name that was never heard of here must still beat its owner.
    const epoch = resident
      ? known!.epoch + Number(known!.phase === "vacant")
      : known || takeover
        ? nextTakeover(known ?? { epoch: 0 })
        : 0;
    if (!resident || known!.phase !== "live") claims.claim(listener, { epoch, station, phase: "live" });
  }

  private unlisten(listener: string): Results["unlisten"] {
    const resident = this.residents.get(listener);
    if (resident?.stage === "leaving" || resident?.stage === "left")
      throw new Refusal("already_moving", `"${listener}" is moving, and cannot be removed until it has arrived.`);
    this.disconnect(listener);
    const location = resident && this.locations.of(listener);
    if (!location || location.phase === "vacant") return {};
    // Its streams stay, so that nothing is handed over twice if the name is used here again.
    this.residents.set(listener, { stage: "live", unicastFrom: [] });
    this.claims.claim(listener, { ...location, phase: "vacant" });
    return {};
  }

  private locate(caller: Caller, listener: string): undefined {
    if (this.locating.length >= MOST_LOCATES)
      throw new Refusal("busy", `${MOST_LOCATES} listeners are being looked for. Wait for one to be found.`);
    const waiting = { caller, listener, untilMs: this.context.nowMs + 2 * this.flood.roundTripMs };
    if (this.answerLocate(waiting)) return;
    this.flood.send({ kind: "seek", listener }, 2);
    this.locating.push(waiting);
  }

  private answerLocate({ caller, listener, untilMs }: Events["locating"][number]): boolean {
    const location = this.locations.of(listener);
    const local = !location && this.subscriptions.byName.has(listener);
    if (local || (location && location.phase !== "vacant")) {
      const moving = location?.phase === "moving" || this.residents.get(listener)?.stage === "leaving";
      this.context.output({
        kind: "reply",
        caller,
        result: { station: this.directory.name(location?.station ?? this.directory.self), moving },
      });
      return true;
    }
    if (!this.context.reached(untilMs)) return false;
    this.context.output({
      kind: "refusal",
      caller,
      refusal: new Refusal("unknown_listener", `No station in reach has a listener "${listener}".`),
    });
    return true;
  }

  /** A sender whose events come to the wrong station is told what is known here. */
  private admits(listener: string, from: number): boolean {
    if (this.residents.owns(listener)) {
      this.claims.confirm(listener);
      return true;
    }
    const location = this.locations.of(listener);
    if (location && location.station !== this.directory.self)
      this.delivery.tell(from, { kind: "location", listener, ...location });
    return false;
  }

  /** Returns a reason if the listener does not take it. */
  private handOver(listener: string, connection: number, { head, body, source, mark }: Offered): string | undefined {
    const { unicastFrom } = this.residents.get(listener)!;
    if (!unicastFrom.includes("*") && !unicastFrom.includes(source))
      return "the listener takes no unicast events from this source";
    const { id, from: station, subject: type = "", redelivered, stream, withdrawn } = head;
    const params = {
      id,
      listener,
      source,
      station,
      type,
      seq: mark,
      unicast: true,
      redelivered,
      stream,
      withdrawn,
      body,
    };
    this.connections.notify(connection, { method: "event", params }, body.bytes.length);
    return undefined;
  }

  private takeOwn(from: number, body: Body): void {
    const message = body.format === "json" ? readGatewayMessage(Buffer.from(body.bytes).toString()) : undefined;
    if (message?.kind === "takeover")
      this.claims.heard({
        kind: "location",
        listener: message.listener,
        epoch: message.epoch,
        station: from,
        phase: "live",
      });
    if (message?.kind !== "hand-off" || !isWellFormed({ format: "json", bytes: Buffer.from(message.state ?? "0") }))
      return;
    const rival = this.residents.owns(message.listener);
    this.migration.arrive(from, message);
    if (rival && this.residents.get(message.listener)?.stage === "arrived")
      this.supersede(message.listener, this.directory.self);
  }

  private lose(listener: string, station: number): void {
    this.supersede(listener, station);
    this.migration.evict(listener, station);
  }

  private supersede(listener: string, station: number): void {
    const connection = this.subscriptions.byName.get(listener)?.connection;
    if (connection !== undefined)
      this.connections.notify(connection, {
        method: "superseded",
        params: { listener, station: this.directory.name(station) },
      });
    this.disconnect(listener);
  }

  private disconnect(listener: string): void {
    this.subscriptions.remove(listener);
    this.delivery.handover.detach(eventTopic(listener, ""));
  }
}
