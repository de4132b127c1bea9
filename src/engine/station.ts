import { Refusal } from "../../protocol/api/errors.js";
import type { Fill } from "../../protocol/fill.js";
import type { LinkEvent } from "../../protocol/link-event.js";
import type { Ledger } from "./channel/duty-cycle.js";
import type { Context } from "./context.js";
import { Custody } from "./custody/custody.js";
import { Sealer } from "./custody/sealer.js";
import { Delivery } from "./delivery/delivery.js";
import { Dispatch } from "./dispatch.js";
import { describe } from "./info.js";
import type { Caller, EngineCall, Input } from "./io.js";
import { LinkPaths } from "./link-paths.js";
import { Directory } from "./net/directory.js";
import { Keyring } from "./net/keyring.js";
import { ReplayGuard } from "./net/replay-guard.js";
import { LinkView, Routes } from "./routing/routes.js";
import { Intake } from "./transfer/intake.js";
import { Port } from "./transfer/port.js";

/** How much larger than the engine's reckoning LMDB's file can get. */
const DISK_MARGIN = 1.5;

export interface StationOptions {
  fill: Fill;
  maxStoreBytes: number;
  /** The most that the store's file could grow to on its disk. */
  diskBytes: () => number;
  links: string[];
  version: string;
}

/** One station's modules. A step runs up through them with each input, then down once. */
export class Station {
  readonly directory: Directory;
  readonly routes: Routes;
  readonly ports = new Map<string, Port>();
  readonly custody: Custody;
  readonly delivery: Delivery;
  private readonly dispatch: Dispatch;
  private readonly intake: Intake;
  private limit = { bytes: 0, atMs: -Infinity };

  constructor(
    readonly context: Context,
    readonly options: StationOptions,
  ) {
    const { fill, maxStoreBytes } = options;
    const keyring = new Keyring(fill);
    const directory = (this.directory = new Directory(fill.station, fill.roster));
    const routes = (this.routes = new Routes(options.links.map((name) => new LinkView(name))));
    const intake = (this.intake = new Intake(context, maxStoreBytes));
    this.custody = new Custody(context);
    const paths = new LinkPaths(context, directory.self, routes, this.ports);
    this.delivery = new Delivery(context, directory, this.custody, paths, maxStoreBytes, () => this.limitBytes);
    this.dispatch = new Dispatch(
      context,
      directory.self,
      this.delivery,
      this.custody,
      new Sealer(context, keyring),
      maxStoreBytes,
    );
    const ledgers = context.tables.table<Ledger>("airtime");
    const parts = {
      context,
      directory,
      keyring,
      routes,
      intake,
      ledgers,
      guard: new ReplayGuard(),
      supply: this.dispatch,
    };
    for (const link of routes.links) this.ports.set(link.name, new Port(parts, link));
  }

  /** The configured limit, or less when the disk is nearly full, so that old work still has room to settle. */
  get limitBytes(): number {
    const { nowMs } = this.context;
    const { maxStoreBytes, diskBytes } = this.options;
    if (this.limit.atMs !== nowMs)
      this.limit = { bytes: Math.min(maxStoreBytes, diskBytes() / DISK_MARGIN), atMs: nowMs };
    return this.limit.bytes;
  }

  up(input: Input): void {
    if (this.delivery.jobs.defers(input)) return;
    switch (input.kind) {
      case "call":
        return this.call(input.caller, input.call);
      case "drained":
        return this.delivery.drained(input.connection);
      case "closed":
        return this.delivery.closed(input.connection);
      case "link":
        return this.hear(this.ports.get(input.link)!, input.event, input.atMs);
      case "overrun":
        return void (this.ports.get(input.link)!.outlet.counters.overrun += input.frames);
      case "emcon":
        return this.ports.get(input.link)!.setEmcon(input.on, input.announce);
    }
  }

  down(): void {
    for (const input of this.delivery.jobs.advance()) this.up(input);
    this.delivery.advance();
    this.dispatch.deliverLocally();
    for (const port of this.ports.values()) port.pull();
    this.delivery.finish();
    this.intake.save();
  }

  private call(caller: Caller, call: EngineCall): void {
    try {
      const result = call.method === "info" ? describe(this) : this.delivery.call(caller, call);
      if (result) this.context.output({ kind: "reply", caller, result });
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.context.output({ kind: "refusal", caller, refusal: error });
    }
  }

  private hear(port: Port, event: LinkEvent, atMs: number): void {
    if (event.kind === "up") return port.up(event.traits);
    if (event.kind === "down") return port.down(event.reason);
    if (event.kind === "carrier") return port.sender?.carrier(event.busy, atMs);
    const news = port.receive(event.bytes, event.from, atMs);
    if (!news) return;
    for (const parcel of news.parcels) if (!this.dispatch.take(parcel)) port.outlet.counters.damaged++;
    if (news.hello) this.delivery.heardHello(news.station, news.hello.runTag, news.hello.firstSerial);
    if (news.returned) this.delivery.returned(news.station);
  }
}
