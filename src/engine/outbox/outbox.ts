import assert from "node:assert";
import { WIRE_VERSION } from "../../../protocol/hop-seal.js";
import {
  sample,
  type Caller,
  type Connections,
  type Context,
  type Handlers,
  type Jobs,
  type Module,
  type Work,
} from "../base/index.js";
import type { CargoItem, Custody } from "../custody/index.js";
import type { Journal } from "../journal/index.js";
import type { Reachability } from "../link/index.js";
import type { Membership } from "../membership/index.js";
import type { Storage } from "../storage/index.js";
import { Admission } from "./admission.js";
import { ApplicationTurns } from "./application-turns.js";
import { Composer } from "./composer.js";
import { EventOutbox } from "./event-outbox.js";
import { Handles } from "./handles.js";
import { History } from "./history.js";
import { Inheritance } from "./inheritance.js";
import { isSendable, recipientFor, versionFor, type SentMessage } from "./message.js";
import { Messages } from "./messages.js";
import { WITHDRAWN, type OutStream } from "./out-stream.js";
import { OutStreams } from "./out-streams.js";
import { Prober } from "./prober.js";
import { ReceiptReader } from "./receipts.js";
import { Recorder } from "./recorder.js";
import { failRemoved } from "./removed-stations.js";
import { StoreRoom } from "./room.js";
import { Sending } from "./sending.js";
import { Shares } from "./shares.js";
import { Statuses } from "./statuses.js";
import { Transit } from "./transit.js";
import { Watchers } from "./watchers.js";

interface OutboxNeeds {
  context: Context;
  storage: Storage;
  connections: Connections;
  jobs: Jobs;
  journal: Journal;
  membership: Membership;
  custody: Custody;
  reach: Reachability;
}

/** The sender's half of certified delivery: it keeps each message until every recipient's receipt has settled it. */
export class Outbox implements Module {
  readonly methods = {
    cancel: (params, { application }) => this.statuses.of(this.sending.cancel(params, application)),
    status: ({ id }, { application }) => this.statuses.of(this.messages.named(id, application)),
    outbox: (params, { application }) => this.statuses.page(params, application),
    watch: (params, caller) => ({ cursor: this.watchers.watch(caller, params) }),
    replay: (params, caller) => this.addJob(params.topic, caller, this.history.replay(params, caller.application)),
    forget: (params, caller) => this.addJob(params.topic, caller, this.history.forget(params, caller.application)),
    retained: ({ id }, { application }) => this.history.retained(id, application),
  } satisfies Partial<Handlers>;
  readonly streams: OutStreams;
  readonly sending: Sending;
  readonly turns: ApplicationTurns;
  readonly composer: Composer;
  readonly handles: Handles;
  readonly receipts: ReceiptReader;
  readonly prober: Prober;
  readonly statuses: Statuses;
  readonly watchers: Watchers;
  readonly history: History;
  readonly room: StoreRoom;
  readonly shares: Shares;
  readonly inheritance: Inheritance;
  readonly events: EventOutbox;
  readonly messages: Messages;
  private readonly transit: Transit;

  constructor(private readonly needs: OutboxNeeds) {
    const { context, storage, connections, membership, custody, reach } = needs;
    const { timers, random, run, grants } = context;
    const { directory, peerRuns } = membership;
    const streams = (this.streams = new OutStreams(context, storage));
    const recorder = new Recorder(needs.journal, directory.self);
    const shares = (this.shares = new Shares(storage, grants));
    const messages = (this.messages = new Messages(storage, directory.self, streams, recorder, shares));
    const transit = (this.transit = new Transit(custody, streams));
    const prober = (this.prober = new Prober(timers, random, directory, streams, transit, reach));
    this.turns = new ApplicationTurns(context, messages, streams, reach);
    this.composer = new Composer(context, messages, streams, this.turns);
    const handles = (this.handles = new Handles(context, membership.sealer, streams, transit, reach));
    this.statuses = new Statuses(directory, messages, streams, custody, transit, reach);
    this.watchers = new Watchers(run, storage, connections, messages, this.statuses);
    this.room = new StoreRoom(storage, messages, this.watchers, shares);
    const admission = new Admission(storage, directory, messages, this.room);
    this.sending = new Sending(run, storage, directory, messages, admission, streams, transit, prober, reach);
    this.history = new History(timers, grants, directory, messages, this.sending, admission, peerRuns);
    this.receipts = new ReceiptReader(context, messages, streams, transit, this.sending, prober, peerRuns, handles);
    this.events = new EventOutbox(
      directory,
      messages,
      streams,
      this.sending,
      admission,
      transit,
      prober,
      this.receipts,
      reach,
    );
    this.inheritance = new Inheritance(storage, grants, needs.jobs, messages, streams);
    this.dropOldParcels();
  }

  /** Notes that a parcel has gone to its recipient, a relay or a courier. `isUnanswered`: nobody confirmed that. */
  released(cargo: readonly CargoItem[], to: number | "courier", isUnanswered = to === "courier"): void {
    const relayed = new Set<SentMessage>();
    for (const { stream: key, kind, station, first, count } of cargo) {
      const stream = kind === "body" ? this.streams.open.get(key) : undefined;
      if (!stream) continue;
      stream.wasSentBlind ||= isUnanswered;
      this.streams.setVia(stream, to === station ? undefined : to);
      if (to === station) continue;
      for (let seq = first; seq < first + count; seq++)
        if (stream.ranges.at(seq) === "sent") relayed.add(this.messages.at(stream, seq));
    }
    // The stage of these messages is now `relayed`, which watchers are told of.
    for (const message of relayed) this.messages.save(message, true);
    this.prober.released(cargo);
  }

  /** Notes that a parcel has been flooded, and by when its receipts should have come. */
  flooded(cargo: readonly CargoItem[], untilMs: (station: number) => number): void {
    for (const { stream: key, station, first } of cargo) {
      const stream = this.streams.open.get(key)!;
      // A later message must not put off the probe of an earlier one.
      if (stream.ranges.find(["sent"])?.first === first) stream.probesFromMs = untilMs(station);
      this.released(
        cargo.filter((item) => item.station === station),
        station,
        true,
      );
    }
  }

  /** Whether a message that answers another is next to go to this station, for the first time. */
  hasNewReply(station: number, precedence: number): boolean {
    return [...this.streams.due.of(station, precedence)].some((stream) => {
      const message = stream.hasBodyDue ? this.messages.at(stream, stream.nextDue) : undefined;
      return message?.replyTo !== undefined && recipientFor(message, station).attempts === 0;
    });
  }

  /** The stations that have said nothing of these flooded messages. */
  unanswered(cargo: readonly CargoItem[]): number[] {
    const isSent = ({ stream, first, count }: CargoItem): boolean =>
      (this.streams.open.get(stream)?.ranges.find(["sent"], first)?.first ?? Infinity) < first + count;
    return [...new Set(cargo.filter(isSent).map(({ station }) => station))].sort((a, b) => a - b);
  }

  /** For a courier: makes all that is unsettled at these stations due again. */
  sendAgainTo(stations: ReadonlySet<number | undefined>): void {
    for (const stream of this.streams.open.values())
      if (stations.has(stream.record.station)) this.transit.sendAgain(stream);
  }

  /** Takes back the parcels that were sealed for these stations' old boxes, to be sealed again for any new box. */
  recallFor(stations: ReadonlySet<number>): void {
    this.handles.followRoster(stations);
    for (const parcel of [...this.needs.custody.parcels.all.values()])
      for (const station of [...parcel.recipients]) if (stations.has(station)) this.transit.takeBack(parcel, station);
  }

  failRemoved(): Work {
    return failRemoved(this.needs.membership.directory, this.streams, this.messages);
  }

  advance(): void {
    this.receipts.advance();
    this.handles.advance();
    this.sending.advance();
    this.prober.advance();
  }

  closed(connection: number): void {
    this.watchers.closed(connection);
  }

  finish(): void {
    this.watchers.notify();
    for (const stream of this.streams.trim()) this.prober.review(stream);
    this.streams.save();
    this.needs.context.timers.wakeAt(this.prober.nextAtMs);
  }

  queueAll(): Work {
    return this.streams.queueAll();
  }

  check(): void {
    const { usedBytes, evictableBytes, unsettledMessages } = this.needs.storage.counters;
    assert(0 <= evictableBytes && evictableBytes <= usedBytes && unsettledMessages >= 0, "the counters add up");
    assert(this.streams.undirected.length === 0, "every new stream to a listener has been directed");
    for (const stream of sample(this.streams.open.values())) this.checkStream(stream);
  }

  /** Drops the parcels of an earlier wire version. Our own are sealed again, and other senders probe for theirs. */
  private dropOldParcels(): void {
    for (const parcel of [...this.needs.custody.parcels.all.values()].filter(
      ({ record }) => record.wire !== WIRE_VERSION,
    ))
      for (const station of [...parcel.recipients]) this.transit.takeBack(parcel, station);
  }

  /** Checks one stream, and the message at its floor. */
  private checkStream(stream: OutStream): void {
    const { key, record, ranges, floor } = stream;
    const { station, precedence, parts } = record;
    ranges.check();
    assert(ranges.length > 0 && ranges.lastPlace <= record.last, "an open stream has unsettled places, up to its last");
    for (const seq in parts) assert(ranges.at(Number(seq)) === "due", "only a due body has a next part");
    if (station === undefined) assert(record.topic.kind === "event", "only a listener's stream can lack a station");
    else assert(this.streams.due.of(station, precedence).has(stream) === stream.isDue, "a stream is queued while due");
    // A tombstone can outlast its message. So can a stored place whose message was lost to damage.
    const message = this.messages.ownerOf(stream, floor);
    if (!message) return assert([...WITHDRAWN, "stored"].includes(ranges.at(floor)!), "a place has its message");
    const recipient = recipientFor(message, station);
    const isListed = recipient.places.some((place) => place.stream === key && place.seq === floor);
    assert(isListed, "a message lists its places");
    assert(message.indexed?.settled === false, "a message with a place is indexed as unsettled");
    if (isSendable(recipient)) versionFor(message, recipient);
  }

  private addJob(topic: string, caller: Caller, work: Work<{ count: number }>): void {
    const owner = caller.application;
    this.needs.jobs.add({
      work,
      caller,
      blocks: ({ method, params }, { application }) =>
        method === "send" && params.topic === topic && (owner ?? application) === application,
    });
  }
}
