import type { Connections, Context, Module } from "../base/index.js";
import type { Membership } from "../membership/index.js";
import type { Router } from "../routing/index.js";
import { Broadcaster } from "./broadcaster.js";
import { Flood } from "./flood.js";
import { Publisher } from "./publisher.js";
import { Requests } from "./requests.js";
import { Subscriptions } from "./subscriptions.js";

/** Best-effort traffic for whoever hears it. Nothing of it is stored, and nothing waits for a listener. */
export class Multicast implements Module {
  readonly broadcaster: Broadcaster;
  readonly requests: Requests;
  readonly flood: Flood;
  readonly subscriptions: Subscriptions;
  readonly publisher: Publisher;

  constructor(context: Context, connections: Connections, { directory, sealer }: Membership, router: Router) {
    this.broadcaster = new Broadcaster(context, directory, router);
    this.requests = new Requests(context, directory.self, this.broadcaster);
    this.flood = new Flood(context, directory, router, sealer, this.broadcaster, this.requests);
    this.subscriptions = new Subscriptions(context.timers, context.grants, connections);
    this.publisher = new Publisher(context, directory, this.subscriptions, this.flood);
  }

  /** Runs last before the links pull. */
  advance(): void {
    this.subscriptions.catchUp();
    this.requests.advance();
    this.broadcaster.advance();
  }

  closed(connection: number): void {
    this.subscriptions.closed(connection);
  }
}
