import type { Context, Handlers, Module } from "../base/index.js";
import type { Custody, HopResult } from "../custody/index.js";
import { ReplayGuard, type Membership, type RosterChange } from "../membership/index.js";
import type { LinkView } from "../neighbours/index.js";
import type { Router } from "../routing/index.js";
import type { Storage } from "../storage/index.js";
import { Absence } from "./absence.js";
import { beginTest, portNamed } from "./link-tools.js";
import type { CastSupply } from "./multicast-sender.js";
import { Paths } from "./paths.js";
import { Port, type PortParts } from "./port.js";
import { Reassembler } from "./reassembler.js";
import type { Supply } from "./supply.js";
import { LINK_TABLES } from "./tables.js";

/** The engine's end of every link: one `Port` each, and what they share. */
export class LinkLayer implements Module {
  readonly methods = {
    monitor: ({ link, after }) =>
      portNamed(this.ports, link).writer.log.read(after, this.membership.keyring, this.membership.directory),
    testLink: (params, caller) =>
      beginTest(portNamed(this.ports, params.link), this.membership.directory, caller, params),
    away: ({ forMs }, caller) => this.absence.begin(caller, forMs),
  } satisfies Partial<Handlers>;
  readonly ports = new Map<string, Port>();
  readonly paths: Paths;
  private readonly absence: Absence;
  private readonly parts: Omit<PortParts, "supply" | "casts">;

  constructor(
    context: Context,
    storage: Storage,
    private readonly membership: Membership,
    router: Router,
    custody: Custody,
  ) {
    const { directory, keyring } = membership;
    this.paths = new Paths(context, directory, router, custody.forwarder, this.ports);
    this.absence = new Absence(context, router, this.ports);
    const [guard, reassembler, ledgers] = [
      new ReplayGuard(),
      new Reassembler(storage),
      storage.open(LINK_TABLES.airtime),
    ];
    this.parts = {
      context,
      storage,
      membership,
      directory,
      keyring,
      links: router.links,
      forwarder: custody.forwarder,
      router,
      guard,
      reassembler,
      ledgers,
    };
  }

  add(link: LinkView, supply: Supply, casts: CastSupply): void {
    this.parts.router.add(link);
    this.ports.set(link.name, new Port({ ...this.parts, supply, casts }, link));
  }

  remove(port: Port): void {
    port.down("It has been removed.");
    this.parts.router.remove(port.link);
    this.ports.delete(port.link.name);
  }

  /** Each link with room pulls its most urgent work. Returns the legs that were given up unheard. */
  pull(): HopResult[] {
    this.absence.announce();
    for (const port of this.ports.values()) port.pull();
    return [...this.ports.values()].flatMap(({ sender }) => sender?.flights.givenUp.splice(0) ?? []);
  }

  rosterChanged({ giver, isRekeyed }: RosterChange): void {
    for (const port of this.ports.values()) port.offerRoster(giver);
    if (!isRekeyed) return;
    this.parts.guard.clear();
    for (const port of this.ports.values()) port.writer.log.clear();
  }

  closed(connection: number): void {
    for (const port of this.ports.values()) port.closed(connection);
  }

  finish(): void {
    this.parts.reassembler.save();
  }
}
