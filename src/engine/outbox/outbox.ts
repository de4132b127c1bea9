import type { Results } from "../../../protocol/api/types.js";
import { readEventTopic } from "../../../protocol/event-records.js";
import type { Batch, Content } from "../../../protocol/records.js";
import { Connections, Jobs, type Caller, type Context, type EngineCall } from "../base/index.js";
import type { Cargo, Custody } from "../custody/index.js";
import {
  Approvals,
  FinishedStreams,
  Forgotten,
  Handover,
  InboxListing,
  InboxMessages,
  InboxRoom,
  InStreams,
  KnownIds,
  ListenerStreams,
  ReceiptWriter,
  Receiving,
  Settling,
  Verdicts,
} from "../inbox/index.js";
import type { Paths } from "../link/index.js";
import type { Directory } from "../membership/index.js";
import { Peers } from "../peers/index.js";
import { Composer, type ParcelDraft, type Room } from "./composer.js";
import { EventPost } from "./event-post.js";
import { History } from "./history.js";
import type { SentMessage } from "./message.js";
import { Messages } from "./messages.js";
import { OutStreams, type Opening, type OutStream } from "./out-streams.js";
import { Prober } from "./prober.js";
import { ReceiptReader } from "./receipts.js";
import { StoreRoom } from "./room.js";
import { RosterChanges } from "./roster-changes.js";
import { Sending } from "./sending.js";
import { Statuses } from "./statuses.js";
import { Transit } from "./transit.js";
import { Watchers } from "./watchers.js";

export type DeliveryCall = Exclude<
  EngineCall,
  {
    method:
      | "info"
      | "roster"
      | "monitor"
      | "testLink"
      | "apply"
      | "away"
      | "export"
      | "import"
      | "listen"
      | "unlisten"
      | "emit"
      | "migrate"
      | "host"
      | "locate";
  }
>;

/** Who sent some content, and how it came. */
export interface Origin {
  from: number;
  precedence: number;
  /** This station's position among the parcel's recipients. */
  rank: number;
  travelledMs: number;
  /** The relays that it came through. */
  via: number[];
}

/** What delivery asks about listeners. */
export interface Addressing {
  stationOf(listener: string): number | undefined;
  /** `line` changes with each takeover, and `moves` with each move. */
  claimOf(listener: string): { line: number; moves: number };
  originOf(listener: string, source: string, precedence: number): Pick<Opening, "stay" | "follows">;
  passed(stream: OutStream): void;
  /** Whether events for the listener are taken here. */
  admits(listener: string, from: number): boolean;
}

function emptyLoad(station: number, precedence: number): ParcelDraft {
  return { to: [station], precedence, overtakes: false, records: [], everyone: false, claims: [], bytes: 0, places: 0 };
}

/** Certified delivery, at both ends. It takes calls and opened parcels, and gives out loads for parcels. */
export class Delivery {
  readonly jobs: Jobs;
  readonly rosterChanges: RosterChanges;
  readonly connections: Connections;
  readonly post: EventPost;
  readonly listenerStreams: ListenerStreams;
  /** Set by the events module before the first input. */
  addressing!: Addressing;
  private readonly peers: Peers;
  private readonly messages: Messages;
  readonly outStreams: OutStreams;
  private readonly transit: Transit;
  private readonly prober: Prober;
  private readonly outbox: Sending;
  private readonly history: History;
  private readonly composer: Composer;
  private readonly settlement: ReceiptReader;
  private readonly statuses: Statuses;
  private readonly watchers: Watchers;
  private readonly inStreams: InStreams;
  private readonly arrivals: InboxMessages;
  readonly handover: Handover;
  private readonly inbox: Receiving;
  private readonly verdicts: Verdicts;
  private readonly receipts: ReceiptWriter;
  private readonly listing: InboxListing;
  readonly orders: Approvals;
  private readonly ids: KnownIds;
  private readonly finished: FinishedStreams;

  constructor(
    private readonly context: Context,
    private readonly directory: Directory,
    custody: Custody,
    paths: Paths,
    maxStoreBytes: () => number,
    private readonly limitBytes: () => number,
  ) {
    const connections = (this.connections = new Connections(context));
    const peers = (this.peers = new Peers(context, directory, custody, paths));

    const outStreams = (this.outStreams = new OutStreams(context));
    const messages = (this.messages = new Messages(context, directory.self, outStreams));
    const room = new StoreRoom(context, messages, maxStoreBytes, limitBytes, () => this.watchers.toldThrough());
    this.jobs = new Jobs(context);
    const transit = (this.transit = new Transit(custody, outStreams));
    this.prober = new Prober(context, directory, outStreams, transit, paths);
    this.outbox = new Sending(context, directory, messages, room, outStreams, transit, this.prober, paths, (message) =>
      this.opening(message),
    );
    this.post = new EventPost(directory, messages, outStreams, this.outbox, transit, this.prober, peers, paths);
    this.history = new History(context, directory, messages, this.outbox, peers);
    this.composer = new Composer(context, messages, outStreams);
    this.settlement = new ReceiptReader(
      context,
      messages,
      outStreams,
      transit,
      this.outbox,
      this.prober,
      peers,
      (stream) => this.eventPassed(stream),
    );
    this.statuses = new Statuses(directory, messages, outStreams, custody, transit, paths);
    this.watchers = new Watchers(context, connections, messages, this.statuses);

    const inStreams = (this.inStreams = new InStreams(context));
    const arrivals = (this.arrivals = new InboxMessages(context, inStreams));
    const forgotten = new Forgotten(context);
    const ids = (this.ids = new KnownIds(context, forgotten));
    const outcomes = new Settling(context, inStreams, arrivals, ids);
    this.handover = new Handover(context, directory, connections, inStreams, arrivals, ids, outcomes);
    const inboxRoom = new InboxRoom(context, inStreams, this.handover, room);
    this.inbox = new Receiving(context, inStreams, arrivals, ids, outcomes, this.handover, inboxRoom, room);
    this.verdicts = new Verdicts(inStreams, arrivals, ids, outcomes);
    this.receipts = new ReceiptWriter(inStreams, arrivals, inboxRoom);
    this.listenerStreams = new ListenerStreams(context, inStreams, arrivals, ids, forgotten);
    this.listing = new InboxListing(context, inStreams, arrivals, this.handover);
    this.orders = new Approvals(directory, inStreams, ids, outcomes, this.handover, this.jobs);
    this.finished = new FinishedStreams(
      context,
      directory,
      inStreams,
      arrivals,
      ids,
      forgotten,
      this.handover,
      this.listenerStreams,
    );
    this.rosterChanges = new RosterChanges(
      context,
      directory,
      custody,
      messages,
      outStreams,
      transit,
      this.history,
      this.jobs,
      (station) => {
        this.orders.shutOut(station);
        if (directory.has(station)) return peers.replaced(station);
        peers.remove(station);
        forgotten.remove(station);
      },
    );
  }

  get inboxCount(): number {
    return this.arrivals.count;
  }

  get lastWorkAtMs(): number {
    return Math.max(this.outStreams.lastWorkAtMs, this.inStreams.lastWorkAtMs);
  }

  /** Throws a `Refusal` before it writes anything. Undefined means that the reply comes later. */
  call(caller: Caller, { method, params }: DeliveryCall): Results[DeliveryCall["method"]] | undefined {
    switch (method) {
      case "send":
        return { id: this.messages.idOf(this.outbox.send(params)) };
      case "status":
        return this.statuses.of(this.messages.named(params.id));
      case "outbox":
        return this.statuses.page(params);
      case "inbox":
        return this.listing.page(params);
      case "watch":
        return { cursor: this.watchers.watch(caller.connection, params) };
      case "resend":
        return this.statuses.of(this.outbox.resend(params));
      case "cancel":
        return this.statuses.of(this.outbox.cancel(params));
      case "replay":
        return void this.jobs.add(params.topic, caller, this.history.replay(params));
      case "forget":
        return void this.jobs.add(params.topic, caller, this.history.forget(params));
      case "discard":
        return this.orders.discard(caller, params);
      case "approve":
        return { count: this.orders.approve(params) };
      case "consume":
        this.handover.consume(caller.connection, params);
        return {};
      case "pass":
        this.verdicts.pass(params.id, params.note);
        return {};
      case "fail":
        this.verdicts.fail(params.id, params.reason);
        return {};
      case "ping":
        return void this.peers.ping(params, caller);
    }
  }

  drained(connection: number): void {
    this.connections.clear(connection);
    this.handover.drained(connection);
  }

  closed(connection: number): void {
    this.connections.clear(connection);
    this.handover.closed(connection);
    this.watchers.closed(connection);
  }

  take({ runTag, serial, records }: Content, { from, precedence, rank, travelledMs, via }: Origin): void {
    if (from !== this.directory.self) this.peers.heardParcel(from, runTag, serial);
    for (const record of records) {
      const listener =
        record.kind === "batch" || record.kind === "notice" ? readEventTopic(record.stream.topic)?.listener : undefined;
      if (listener !== undefined && !this.addressing.admits(listener, from)) continue;
      if (listener !== undefined && record.kind === "batch") this.markRepeats(listener, from, record);
      if (record.kind === "batch") this.inbox.takeBatch(from, precedence, record, record.places[rank]!, travelledMs);
      else if (record.kind === "notice") this.inbox.takeNotice(from, precedence, record);
      else if (record.kind === "receipt") this.settlement.take(from, runTag, record);
      else if (record.kind === "ping") this.peers.heardPing(from, precedence, record, via);
      else if (record.kind === "pong" && this.peers.heardPong(from, record, runTag)) this.reportReset(from);
    }
  }

  heardHello(station: number, runTag: number, firstSerial: number): void {
    this.peers.heardHello(station, runTag, firstSerial);
  }

  returned(station: number): void {
    this.prober.returned(station);
  }

  /** A parcel has gone to its recipient, a relay or a courier. `unheard`: nobody said that it arrived. */
  released(claims: readonly Cargo[], { to, unheard = false }: { to: number | "courier"; unheard?: boolean }): void {
    for (const { stream: key, kind, station, first, count } of claims) {
      const stream = kind === "body" ? this.outStreams.open.get(key) : undefined;
      if (!stream) continue;
      stream.sentBlind ||= unheard || to === "courier";
      this.outStreams.setVia(stream, to === station ? undefined : to);
      for (let seq = first; to !== station && seq < first + count; seq++) {
        if (stream.ranges.at(seq) === "sent")
          this.messages.save(this.messages.numbered(this.outStreams.messageAt(stream, seq)), true);
      }
    }
    this.prober.released(claims);
  }

  /** For a courier: makes all that is unsettled due again, and returns copies of the receipts that are owed. */
  prepareExport(stations: ReadonlySet<number>): ParcelDraft[] {
    for (const stream of this.outStreams.open.values())
      if (stations.has(stream.record.station)) this.transit.sendAgain(stream);
    return this.receipts.copies(stations, emptyLoad);
  }

  handedAtMs(station: number): number | undefined {
    return this.handover.handedAtMs(station);
  }

  /** The end of the way up: deadlines, then hand-over. */
  advance(): void {
    this.settlement.advance();
    this.outbox.expire();
    this.prober.tick();
    this.peers.tick();
    this.handover.run();
    this.inStreams.stopWaiting();
  }

  stations(precedence: number): number[] {
    return [this.inStreams, this.peers, this.outStreams]
      .flatMap(({ agenda }) => [...agenda.stations(precedence)])
      .filter((station) => this.directory.has(station));
  }

  hasWork(station: number, precedence: number): boolean {
    return [this.inStreams, this.peers, this.outStreams].some(({ agenda }) => agenda.of(station, precedence).size > 0);
  }

  load(station: number, precedence: number, room: Room): ParcelDraft {
    const load = this.receiptsLoad(station, precedence);
    this.compose(load, room);
    return load;
  }

  /** Only messages and notices. */
  sendersLoad(station: number, precedence: number, room: Room): ParcelDraft {
    const load = emptyLoad(station, precedence);
    this.compose(load, room);
    return load;
  }

  /** Only receipts and pings. With `now`, also the receipts that were waiting for a verdict. */
  receiptsLoad(station: number, precedence: number, now = false): ParcelDraft {
    const load = emptyLoad(station, precedence);
    // A station can be removed while a radio waits to answer it, and then there is no key to seal for it.
    if (!this.directory.has(station)) return load;
    if (now) this.inStreams.stopWaiting(station);
    this.receipts.fill(load);
    this.peers.fill(load);
    return load;
  }

  finish(): void {
    this.watchers.tell();
    const storeBytes = this.limitBytes();
    for (const stream of this.outStreams.trim(storeBytes)) this.prober.review(stream);
    this.outStreams.save();
    this.finished.save(storeBytes);
    this.ids.trim(storeBytes);
    this.context.wake(this.prober.wakeAtMs);
  }

  *queueAll(): Generator<void> {
    yield* this.ids.queueAll();
    yield* this.finished.queueAll();
    for (const stream of [...this.outStreams.open.values()]) yield this.outStreams.requeue(stream);
  }

  private markRepeats(listener: string, station: number, { stream: { run }, entries }: Batch): void {
    // A parcel sealed before its sender knew of a takeover can arrive after the old listener has had a copy.
    // One for a later move than is known here was meant for another listener of that name.
    const [{ takeoverLineage = 0, moves = 0 } = {}] = entries;
    const ours = this.addressing.claimOf(listener);
    const isStale = takeoverLineage !== ours.line || moves > ours.moves;
    for (const entry of entries)
      entry.seen ||= isStale || this.listenerStreams.mayHaveSeen(listener, { station, run, number: entry.number });
  }

  private compose(load: ParcelDraft, room: Room): void {
    this.composer.fill(load, room);
    for (const record of load.records) {
      if (record.kind !== "batch") continue;
      const listener = readEventTopic(record.stream.topic)?.listener;
      if (listener !== undefined) Object.assign(record.entries[0]!, this.addressing.claimOf(listener));
    }
  }

  private opening({ topic, precedence }: SentMessage): Opening {
    const { listener, source } = readEventTopic(topic)!;
    const { stay, follows } = this.addressing.originOf(listener, source, precedence);
    const after = follows && { run: follows.run, number: follows.number, last: follows.last, from: follows.from };
    return { station: this.addressing.stationOf(listener) ?? 0, stay, follows: after };
  }

  private eventPassed(stream: OutStream): void {
    stream.record.follows = undefined;
    this.addressing.passed(stream);
  }

  private reportReset(station: number): void {
    const name = this.directory.name(station);
    this.context.output({ kind: "warn", text: `${name} has lost its state: its store was wiped, restored or cloned` });
    for (const connection of new Set([...this.watchers.watching, ...this.handover.consuming])) {
      this.connections.notify(connection, { method: "reset", params: { station: name } });
    }
    this.prober.recheck(station);
  }
}
