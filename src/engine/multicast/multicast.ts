import type { Connections, Context, Module } from "../base/index.js";
import type { Membership } from "../membership/index.js";
import type { Router } from "../routing/index.js";
import { Flood } from "./flood.js";
import { Publisher } from "./publisher.js";
import { Subscriptions } from "./subscriptions.js";

/** Best-effort events for whoever listens. Nothing of them is stored, and nothing waits for a listener. */
export class Multicast implements Module {
  readonly flood: Flood;
  readonly subscriptions: Subscriptions;
  readonly publisher: Publisher;

  constructor(context: Context, connections: Connections, { directory, sealer }: Membership, router: Router) {
    this.flood = new Flood(context, directory, router, sealer);
    this.subscriptions = new Subscriptions(context.timers, connections);
    this.publisher = new Publisher(context, directory, this.subscriptions, this.flood);
  }

  closed(connection: number): void {
    this.subscriptions.closed(connection);
  }
}
