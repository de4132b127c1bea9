import { Refusal } from "../../../protocol/api/errors.js";
import { LIMITS } from "../../../protocol/api/limits.js";
import type { Params } from "../../../protocol/api/methods.js";
import { recordBytes } from "../../../protocol/content.js";
import type { EventRecord, Location } from "../../../protocol/event-records.js";
import type { Ping, Pong, Unread } from "../../../protocol/records.js";
import { WorkQueue, type Caller, type Context, type Handlers, type Module } from "../base/index.js";
import type { Custody, ParcelDraft } from "../custody/index.js";
import type { Reachability } from "../link/index.js";
import type { Membership, PeerRun } from "../membership/index.js";
import { ShortRiders } from "./short-riders.js";

/** A ping is urgent because a person waits for it. A challenge can go with routine traffic. */
const PRECEDENCE = { ping: 1, challenge: 3 };
const MAX_DUE_RECORDS = 32;
/** A location with many warrants has about 10 KB, so the records that are due may not fit in one parcel. */
const MAX_FILL_BYTES = 32 * 1024;
const PING_WAIT = { roundTrips: 30, minMs: 10_000 };
const CHALLENGE_WAITS = 6;

type LocationRecord = EventRecord & { kind: "location" };

/** A ping that awaits its pong. With no caller it is a challenge, which finds out whether the peer lost its store. */
interface OpenPing {
  station: number;
  record: Ping;
  precedence: number;
  askedAtMs: number;
  untilMs: number;
  caller?: Caller;
  /** What was known of the peer's runs when the ping was made. */
  runs: PeerRun[];
}

/** The records that go from one gateway to another outside any stream: pings, pongs, requests and locations. */
export class Peers implements Module {
  readonly methods = { ping: (params, caller) => this.ping(params, caller) } satisfies Partial<Handlers>;
  readonly due = new WorkQueue<Ping | Pong | Unread | LocationRecord>();
  readonly shortRiders: ShortRiders;
  private readonly openPings = new Map<number, OpenPing>();

  constructor(
    private readonly context: Context,
    private readonly membership: Membership,
    private readonly custody: Custody,
    private readonly reach: Reachability,
  ) {
    this.shortRiders = new ShortRiders(context.run, membership, custody);
  }

  heardParcel(station: number, tag: number, serial: number): void {
    const { peerRuns } = this.membership;
    peerRuns.heardParcel(station, tag, serial);
    if (peerRuns.isUnchecked(station, tag)) this.challenge(station);
  }

  heardHello(station: number, tag: number, firstSerial: number): void {
    if (this.membership.peerRuns.isSuspect(station, tag, firstSerial)) this.challenge(station);
  }

  heardPing(station: number, precedence: number, { nonce }: Ping, via: number[]): void {
    if (this.due.of(station, precedence).size >= MAX_DUE_RECORDS) return;
    this.due.add(station, precedence, { kind: "pong", nonce, firstSerial: this.membership.sealer.firstSerial, via });
  }

  /** Returns whether the pong shows that the station has lost its store. */
  heardPong(station: number, { nonce, firstSerial, via }: Pong, tag: number): boolean {
    const { directory, peerRuns } = this.membership;
    const open = this.openPings.get(nonce);
    if (open?.station !== station) return false;
    this.openPings.delete(nonce);
    const { caller, askedAtMs, runs } = open;
    if (caller) {
      const path = [...new Set([directory.self, ...via, station])].map((hop) => directory.name(hop));
      this.context.outputs.reply(caller, { roundTripMs: Math.round(this.context.timers.nowMs - askedAtMs), path });
      if (!peerRuns.isUnchecked(station, tag)) return false;
    }
    return peerRuns.heardAnswer(station, runs, tag, firstSerial);
  }

  /** Asks a station to send a parcel again with its topics and its key in full. */
  sendUnread(station: number, precedence: number, serial: number): void {
    const waiting = [...this.due.of(station, precedence)];
    const isAsked = waiting.some((record) => record.kind === "unread" && record.serial === serial);
    if (!isAsked && waiting.length < MAX_DUE_RECORDS) this.due.add(station, precedence, { kind: "unread", serial });
  }

  /** Tells a station where a listener is. This replaces an earlier location that has not been sent yet. */
  sendLocation(station: number, listener: string, location: Location): void {
    if (station === this.membership.directory.self) return;
    const waiting = [...this.due.of(station, PRECEDENCE.ping)];
    for (const old of waiting)
      if (old.kind === "location" && old.listener === listener) this.due.remove(station, PRECEDENCE.ping, old);
    if (waiting.length < MAX_DUE_RECORDS)
      this.due.add(station, PRECEDENCE.ping, { kind: "location", listener, ...location });
  }

  fill(draft: ParcelDraft): void {
    const [station] = draft.to as [number];
    for (const record of [...this.due.of(station, draft.precedence)]) {
      if (draft.bytes > MAX_FILL_BYTES) return;
      this.due.remove(station, draft.precedence, record);
      draft.records.push(record);
      draft.bytes += recordBytes(record, this.context.run);
      if (record.kind === "ping")
        draft.cargo.push({ station, stream: "", kind: "ping", first: record.nonce, count: 1, part: 0 });
    }
  }

  advance(): void {
    const { timers } = this.context;
    for (const open of this.openPings.values()) {
      if (timers.nowMs < open.untilMs) timers.wakeAt(open.untilMs);
      else this.giveUp(open);
    }
  }

  private giveUp({ station, record, precedence, caller }: OpenPing): void {
    const { custody, openPings } = this;
    openPings.delete(record.nonce);
    this.due.remove(station, precedence, record);
    for (const parcel of [...custody.parcels.own.of(station, precedence)]) {
      const { cargo } = parcel.record;
      if (cargo.length > 0 && cargo.every(({ kind, first }) => kind === "ping" && !openPings.has(first)))
        custody.forwarder.release(parcel, station);
    }
    if (!caller) return;
    const why = this.reach.obstacle(station);
    const text = `${this.membership.directory.name(station)} did not answer${why ? `: ${why}` : ""}.`;
    this.context.outputs.reply(caller, new Refusal("no_answer", text));
  }

  private ping({ to, timeoutMs }: Params["ping"], caller: Caller): void {
    const station = this.membership.directory.station(to);
    if (this.openPings.size >= LIMITS.openQuestions)
      throw new Refusal("busy", `${LIMITS.openQuestions} pings are under way. Wait for one to end.`);
    this.ask(station, timeoutMs ?? this.pingWaitMs(station), caller);
    this.reach.hurry(station);
  }

  private challenge(station: number): void {
    for (const open of this.openPings.values()) if (open.station === station && !open.caller) return;
    this.ask(station, CHALLENGE_WAITS * this.pingWaitMs(station));
  }

  private pingWaitMs(station: number): number {
    return Math.max(PING_WAIT.roundTrips * this.reach.roundTripMs(station), PING_WAIT.minMs);
  }

  private ask(station: number, waitMs: number, caller?: Caller): void {
    const { timers, random, grants } = this.context;
    const record: Ping = { kind: "ping", nonce: Buffer.from(random.bytes(4)).readUInt32BE() };
    const precedence = caller ? grants.rankFor(caller.application, PRECEDENCE.ping) : PRECEDENCE.challenge;
    const untilMs = timers.nowMs + waitMs;
    const runs = structuredClone(this.membership.peerRuns.of(station).runs);
    this.openPings.set(record.nonce, { station, record, precedence, askedAtMs: timers.nowMs, untilMs, caller, runs });
    this.due.add(station, precedence, record);
    timers.wakeAt(untilMs);
  }
}
