import assert from "node:assert";
import {
  countIn,
  sample,
  type Connections,
  type Context,
  type Handlers,
  type Jobs,
  type Module,
  type Work,
} from "../base/index.js";
import type { Journal } from "../journal/index.js";
import type { Directory } from "../membership/index.js";
import type { StoreRoom } from "../outbox/index.js";
import type { Storage } from "../storage/index.js";
import { Approvals } from "./approvals.js";
import { Attention } from "./attention.js";
import { FinishedStreams } from "./finished-streams.js";
import { Forgotten } from "./forgotten.js";
import { Handover, type GatewayDelivery } from "./handover.js";
import { isHolding } from "./in-stream.js";
import { InStreams } from "./in-streams.js";
import { hasBody, idOf, InboxMessages } from "./inbox-messages.js";
import { KnownIds } from "./known-ids.js";
import { ListenerStreams } from "./listener-streams.js";
import { InboxListing } from "./listing.js";
import { Ownership } from "./ownership.js";
import { ReceiptWriter } from "./receipts.js";
import { Receiving } from "./receiving.js";
import { Recorder } from "./recorder.js";
import { Replies } from "./replies.js";
import { InboxRoom } from "./room.js";
import { Settling } from "./settling.js";
import { InboxUsage } from "./usage.js";
import { Verdicts } from "./verdicts.js";

interface InboxNeeds {
  context: Context;
  storage: Storage;
  connections: Connections;
  jobs: Jobs;
  journal: Journal;
  directory: Directory;
  storeRoom: StoreRoom;
}

/** The recipient's half of certified delivery: it hands messages over once and in order, and reports verdicts. */
export class Inbox implements Module {
  readonly methods = {
    consume: (params, { connection }) => this.handover.consume(connection, params),
    pass: ({ id, note }, { application }) => this.verdicts.pass(this.ownership.require(id, application), note),
    fail: ({ id, reason }, { application }) => this.verdicts.fail(this.ownership.require(id, application), reason),
    inbox: (params, { application }) => this.listing.page(params, (topic) => this.ownership.isFor(application, topic)),
    approve: (params) => ({ count: this.approvals.approve(params) }),
    discard: (params, caller) => this.needs.jobs.add({ work: this.approvals.discard(params), caller }),
  } satisfies Partial<Handlers>;
  readonly streams: InStreams;
  readonly messages: InboxMessages;
  readonly receiving: Receiving;
  readonly handover: Handover;
  readonly verdicts: Verdicts;
  readonly receipts: ReceiptWriter;
  readonly replies: Replies;
  readonly approvals: Approvals;
  readonly listenerStreams: ListenerStreams;
  readonly ownership: Ownership;
  private readonly attention: Attention;
  private readonly listing: InboxListing;
  private readonly ids: KnownIds;
  private readonly forgotten: Forgotten;
  private readonly finished: FinishedStreams;

  constructor(private readonly needs: InboxNeeds) {
    const { storage, connections, directory, storeRoom } = needs;
    const streams = (this.streams = new InStreams(storage, new InboxUsage(needs.context.grants, storeRoom.shares)));
    const messages = (this.messages = new InboxMessages(storage, streams));
    const forgotten = (this.forgotten = new Forgotten(storage));
    const ids = (this.ids = new KnownIds(storage, forgotten, streams));
    const recorder = new Recorder(needs.journal, storage.timers, messages);
    const settling = new Settling(streams, messages, ids, recorder);
    const { timers } = storage;
    const handover = (this.handover = new Handover(timers, directory, connections, streams, messages, ids, settling));
    const room = new InboxRoom(storage, streams, handover, storeRoom);
    this.listenerStreams = new ListenerStreams(streams, messages, settling, forgotten);
    this.receiving = new Receiving(storage, streams, messages, ids, settling, handover, room, this.listenerStreams);
    this.verdicts = new Verdicts(streams, messages, ids, settling);
    this.attention = new Attention(timers, streams, handover);
    this.receipts = new ReceiptWriter(streams, messages, room, this.attention);
    this.replies = new Replies(streams, messages, settling, handover);
    this.approvals = new Approvals(directory, streams, ids, settling, handover);
    this.ownership = new Ownership(needs.context.grants, streams, ids);
    this.listing = new InboxListing(streams, messages, handover);
    this.finished = new FinishedStreams(storage, directory, streams, messages, ids, forgotten, handover);
  }

  /** Acts on the removal or replacement of a station's box. */
  retireBox(station: number): void {
    this.approvals.requireApproval(station);
    if (!this.needs.directory.has(station)) this.forgotten.remove(station);
  }

  /** Hands over what is ready, and queues receipts. Returns the messages that are for the gateway itself. */
  advance(): GatewayDelivery[] {
    const changed = [...this.streams.toServe];
    const forGateway = this.handover.advance();
    this.attention.advance(changed);
    this.streams.queueDelayedReceipts();
    return forGateway;
  }

  closed(connection: number): void {
    this.handover.closed(connection);
  }

  finish(): void {
    this.finished.save();
    this.ids.trim();
  }

  *queueAll(): Work {
    yield* this.ids.queueAll();
    yield* this.finished.queueAll();
  }

  check(): void {
    for (const stream of sample(this.streams.all)) {
      const { record, ranges, head } = stream;
      ranges.check();
      assert(stream.isOpen, "only a stream with work is kept open");
      assert(this.streams.isReceiptQueued(stream) === record.owed.length > 0, "a receipt is queued while it is owed");
      assert(!ranges.has("handed") || this.handover.isConsumed(stream.consumerKey), "a handed message has a consumer");
      const unsettled = countIn(stream.unsettled());
      const holds = ranges.placesIn("rejected") + ranges.placesIn("lapsed");
      assert(unsettled - holds <= record.arrivals && record.arrivals <= unsettled, "only a hold can lack its message");
      const message = this.messages.at(stream, head);
      if (!message) continue;
      assert(hasBody(message) !== isHolding(ranges.at(head)), "a message has its body unless it has failed");
      assert(this.ids.get(idOf(stream, message)), "a waiting message's id is known");
    }
  }
}
