import { Refusal } from "../../../protocol/api/errors.js";
import type { Results } from "../../../protocol/api/types.js";
import type { Fill } from "../../../protocol/fill.js";
import type { LinkEvent } from "../../../protocol/link-event.js";
import type { Roster } from "../../../protocol/roster.js";
import type { Caller, Context, EngineCall, EngineSettings, Input } from "../base/index.js";
import { Custody, Forwarder, Relay } from "../custody/index.js";
import {
  Absence,
  beginTest,
  Paths,
  Port,
  portNamed,
  Reassembler,
  type Ledger,
  type OfferMaker,
  type PortParts,
} from "../link/index.js";
import { Listeners } from "../listeners/index.js";
import { Membership, ReplayGuard, Sealer, type Directory } from "../membership/index.js";
import { Flood } from "../multicast/index.js";
import { Links, LinkView } from "../neighbours/index.js";
import { Delivery } from "../outbox/index.js";
import { Router } from "../routing/index.js";
import { Sweep } from "../storage/index.js";
import { Courier } from "./courier.js";
import { describe, describeRoster } from "./info.js";
import { Dispatch } from "./pull.js";
import { Reception } from "./receive.js";

/** How much larger than the engine's reckoning LMDB's file can get. */
const DISK_MARGIN = 1.5;

export interface StationOptions extends EngineSettings {
  fill: Fill;
  /** The most that the store's file could grow to on its disk. */
  diskBytes: () => number;
  version: string;
}

/** A station that sends wants its receipts, so these calls end an announced absence. */
const awaitsAnswer = ({ method, params }: EngineCall): boolean =>
  method === "send" || method === "ping" || method === "migrate" || (method === "emit" && params.to !== undefined);

/** One station's modules. A step runs up through them with each input, then down once. */
export class Station {
  readonly directory: Directory;
  readonly router: Router;
  readonly ports = new Map<string, Port>();
  readonly custody: Custody;
  readonly delivery: Delivery;
  private readonly membership: Membership;
  private readonly forwarder: Forwarder;
  private readonly dispatch: Dispatch;
  private readonly reception: Reception;
  private readonly events: Listeners;
  private readonly relay: Relay;
  private readonly courier: Courier;
  private readonly absence: Absence;
  private readonly reassembler: Reassembler;
  private readonly flood: Flood;
  private readonly portParts: PortParts;
  private readonly sweep: Sweep;
  private maxStoreBytes: number;
  private limit = { bytes: 0, atMs: -Infinity };
  private readonly guard = new ReplayGuard();
  private roster: Roster;

  constructor(
    readonly context: Context,
    readonly options: StationOptions,
  ) {
    this.maxStoreBytes = options.maxStoreBytes;
    const maxStoreBytes = (): number => this.maxStoreBytes;
    const limitBytes = (): number => this.limitBytes;
    const membership = (this.membership = new Membership(context, options.fill));
    const { directory, keyring } = membership;
    this.directory = directory;
    this.roster = directory.roster;
    const links = new Links();
    const router = (this.router = new Router(context, directory, links));
    const reassembler = (this.reassembler = new Reassembler(context, maxStoreBytes));
    const custody = (this.custody = new Custody(context));
    const forwarder = (this.forwarder = new Forwarder(context, custody, router));
    const relay = (this.relay = new Relay(context, directory, custody, router, limitBytes));
    const sealer = new Sealer(context, keyring);
    const paths = new Paths(context, directory, router, forwarder, this.ports);
    const delivery = (this.delivery = new Delivery(context, directory, custody, paths, maxStoreBytes, limitBytes));
    const supply = (this.dispatch = new Dispatch(
      context,
      directory.self,
      delivery,
      custody,
      forwarder,
      router,
      sealer,
      maxStoreBytes,
    ));
    const flood = (this.flood = new Flood(context, directory, router, sealer));
    this.events = new Listeners(context, directory, delivery, flood);
    const reception = (this.reception = new Reception(membership, sealer, delivery, relay, router, this.events, flood));
    const makeOffer: OfferMaker = (station, version, generation) =>
      sealer.seal(
        {
          to: [station],
          precedence: 1,
          overtakes: false,
          everyone: false,
          records: [membership.offerFor(version, generation)],
        },
        "best",
      );
    this.courier = new Courier({ context, membership, sealer, delivery, custody, relay, router, reception, makeOffer });
    this.absence = new Absence(context, router, this.ports);
    const ledgers = context.tables.table<Ledger>("airtime");
    this.portParts = {
      context,
      directory,
      keyring,
      links,
      router,
      reassembler,
      ledgers,
      guard: this.guard,
      supply,
      makeOffer,
      casts: flood,
    };
    this.sweep = new Sweep(context, [delivery, this.events]);
    this.configure(options);
    delivery.rosterChanges.notice();
  }

  /** The configured limit, or less when the disk is nearly full, so that old work still has room to settle. */
  get limitBytes(): number {
    const { nowMs } = this.context;
    if (this.limit.atMs !== nowMs)
      this.limit = { bytes: Math.min(this.maxStoreBytes, this.options.diskBytes() / DISK_MARGIN), atMs: nowMs };
    return this.limit.bytes;
  }

  up(input: Input): void {
    if (this.delivery.jobs.defers(input)) return;
    this.take(input);
    if (this.directory.roster !== this.roster) this.rosterChanged();
  }

  down(): void {
    const { delivery, dispatch } = this;
    for (const input of delivery.jobs.advance()) this.up(input);
    for (const station of this.router.advance()) {
      this.forwarder.found(station);
      delivery.returned(station);
    }
    this.sweep.advance();
    this.relay.expire();
    delivery.advance();
    this.events.advance();
    this.events.trim(this.limitBytes);
    dispatch.deliverLocally();
    dispatch.prepare();
    this.absence.announce();
    for (const port of this.ports.values()) port.pull();
    // A link may have just given up on a neighbour, or freed a stream that has more to send.
    if (this.router.isUnsettled() || dispatch.isUnsettled()) this.context.wake(this.context.nowMs);
    delivery.finish();
    this.reassembler.save();
    for (const text of this.context.refusals.takeWarnings((station) => this.directory.name(station)))
      this.context.output({ kind: "warn", text });
  }

  private configure({ links, relay, maxStoreBytes }: EngineSettings): void {
    const { ports, router, flood } = this;
    this.maxStoreBytes = maxStoreBytes;
    this.limit.atMs = -Infinity;
    router.setRelays(relay);
    for (const [name, port] of ports) {
      if (links.includes(name)) continue;
      port.down("It has been removed.");
      router.remove(port.link);
      flood.remove(port.link);
      ports.delete(name);
    }
    for (const link of links.filter((name) => !ports.has(name)).map((name) => new LinkView(name))) {
      router.add(link);
      flood.add(link);
      ports.set(link.name, new Port(this.portParts, link));
    }
  }

  private take(input: Input): void {
    switch (input.kind) {
      case "settings":
        return this.configure(input.settings);
      case "call":
        return this.call(input.caller, input.call);
      case "drained":
        return this.delivery.drained(input.connection);
      case "closed":
        for (const port of this.ports.values()) port.closed(input.connection);
        this.events.closed(input.connection);
        return this.delivery.closed(input.connection);
      case "link":
        return this.hear(this.ports.get(input.link)!, input.event, input.atMs);
      case "overrun":
        return this.ports.get(input.link)?.overran(input.frames);
      case "emcon":
        return this.ports.get(input.link)!.setEmcon(input.on, input.announce);
    }
  }

  private call(caller: Caller, call: EngineCall): void {
    try {
      const result = this.answer(caller, call);
      if (awaitsAnswer(call)) this.router.setAway(0);
      if (result) this.context.output({ kind: "reply", caller, result });
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.context.output({ kind: "refusal", caller, refusal: error });
    }
  }

  /** Undefined means that the reply comes later. */
  private answer(caller: Caller, call: EngineCall): Results[EngineCall["method"]] | undefined {
    switch (call.method) {
      case "info":
        return describe(this);
      case "listen":
      case "unlisten":
      case "emit":
      case "migrate":
      case "host":
      case "locate":
        return this.events.call(caller, call);
      case "monitor":
        return portNamed(this.ports, call.params.link).writer.log.read(
          call.params.after,
          this.portParts.keyring,
          this.directory,
        );
      case "testLink":
        return void beginTest(portNamed(this.ports, call.params.link), this.directory, caller, call.params);
      case "roster":
        return describeRoster(this);
      case "apply":
        return this.membership.apply(call.params.update);
      case "away":
        return void this.absence.begin(caller, call.params.forMs);
      case "export":
        return this.courier.export(call.params);
      case "import":
        return this.courier.import(call.params);
      default:
        return this.delivery.call(caller, call);
    }
  }

  private hear(port: Port, event: LinkEvent, atMs: number): void {
    if (event.kind === "up") return port.up(event.traits);
    if (event.kind === "down") return port.down(event.reason, event.fault);
    if (event.kind === "carrier") return port.sender?.carrier(event.busy, atMs);
    const news = port.receive(event.bytes, event.from, atMs);
    if (!news) return;
    const { station, hello } = news;
    for (const parcel of news.parcels) {
      const outcome = this.reception.fromNeighbour(station, parcel);
      if (outcome === "damaged") port.writer.counters.damaged++;
      if (outcome === "refused") port.refuse(station, parcel);
    }
    for (const cast of news.casts) this.reception.multicast(port.link, station, cast);
    if (hello) this.delivery.heardHello(station, hello.runTag, hello.firstSerial);
    if (news.returned) this.delivery.returned(station);
  }

  private rosterChanged(): void {
    const { reception } = this;
    const rekeyed = this.roster.keyGeneration !== this.directory.roster.keyGeneration;
    this.roster = this.directory.roster;
    this.delivery.rosterChanges.notice();
    this.router.reconsiderAll();
    for (const port of this.ports.values()) port.offerRoster(reception.rosterGiver);
    reception.rosterGiver = undefined;
    if (!rekeyed) return;
    // A station that has been removed may have lied while it was a member.
    this.guard.clear();
    for (const port of this.ports.values()) port.writer.log.clear();
    this.router.startAfresh();
  }
}
