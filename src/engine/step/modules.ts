import { unpackRun } from "../../../protocol/stream-fields.js";
import {
  Connections,
  Grants,
  Jobs,
  Outputs,
  Timers,
  type Context,
  type EngineOptions,
  type Module,
} from "../base/index.js";
import { Custody } from "../custody/index.js";
import { Inbox } from "../inbox/index.js";
import { Journal } from "../journal/index.js";
import { LinkLayer } from "../link/index.js";
import { Listeners } from "../listeners/index.js";
import { Membership } from "../membership/index.js";
import { Multicast } from "../multicast/index.js";
import { Outbox } from "../outbox/index.js";
import { Peers } from "../peers/index.js";
import { Picture } from "../picture/index.js";
import { TABLES } from "../recovery/index.js";
import { Requests } from "../requests/index.js";
import { Router } from "../routing/index.js";
import { Budget, COUNTERS, readCounters, Storage, type Tx } from "../storage/index.js";

/** One station's modules, lowest first. Each is built from those before it, and knows nothing of those after it. */
export class Modules {
  readonly context: Context;
  readonly storage: Storage;
  readonly connections: Connections;
  readonly jobs: Jobs;
  readonly membership: Membership;
  readonly router: Router;
  readonly custody: Custody;
  readonly links: LinkLayer;
  readonly multicast: Multicast;
  readonly picture: Picture;
  readonly peers: Peers;
  readonly journal: Journal;
  readonly outbox: Outbox;
  readonly inbox: Inbox;
  readonly requests: Requests;
  readonly listeners: Listeners;
  readonly all: readonly Module[];

  constructor(tx: Tx, nowMs: number, options: EngineOptions) {
    const { fill, random, wallMs, maxStoreBytes, diskBytes, pagedBytes, sealChecks } = options;
    const counters = readCounters(tx.get(COUNTERS.prefix));
    const timers = new Timers(nowMs, counters.poweredMs, wallMs);
    const grants = new Grants(options.applications);
    const context = (this.context = {
      timers,
      outputs: new Outputs(),
      random,
      grants,
      run: unpackRun(random.bytes(6)),
    });
    const budget = new Budget(timers, counters, maxStoreBytes, diskBytes, pagedBytes);
    const storage = (this.storage = new Storage(tx, TABLES, timers, counters, budget));
    const connections = (this.connections = new Connections(timers, context.outputs));
    const jobs = (this.jobs = new Jobs(timers, context.outputs));
    const membership = (this.membership = new Membership(context, storage, fill, sealChecks));
    const { directory } = membership;
    const router = (this.router = new Router(context, counters, directory));
    const custody = (this.custody = new Custody(context.timers, storage, directory, router));
    const links = (this.links = new LinkLayer(context, storage, membership, router, custody));
    const { reach } = links;
    const multicast = (this.multicast = new Multicast(context, connections, membership, router));
    const { keyring, sealer } = membership;
    const pictureNeeds = { counters, directory, keyring, sealer, router, ...context, ...multicast };
    const picture = (this.picture = new Picture(pictureNeeds));
    const peers = (this.peers = new Peers(context, membership, custody, reach));
    const parcelBytes = (): number => custody.parcels.ownBytes + custody.parcels.relayedBytes;
    const journal = (this.journal = new Journal({ context, storage, connections, directory, parcelBytes }));
    const needs = { journal, context, storage, connections, jobs, membership, directory, custody, reach, peers };
    const outbox = (this.outbox = new Outbox(needs));
    const inbox = (this.inbox = new Inbox({ storeRoom: outbox.room, ...needs }));
    const requests = (this.requests = new Requests({ outbox, inbox, ...needs }));
    this.listeners = new Listeners({ picture, outbox: outbox.events, inbox, ...needs, ...multicast });
    // The journal ends each step, because it takes the room that the others leave.
    this.all = [
      membership,
      router,
      custody,
      links,
      multicast,
      picture,
      peers,
      outbox,
      inbox,
      requests,
      this.listeners,
      journal,
    ];
  }

  /** Hands what the outbox has learnt of its streams of events to the listeners. */
  followEvents(): void {
    this.listeners.unicasts.follow(this.outbox.events.takeProgress());
  }
}
