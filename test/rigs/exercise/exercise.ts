import { createHash } from "node:crypto";
import type { Status } from "../../../protocol/api/types.js";
import {
  CUT_POINTS,
  DAY,
  HOUR,
  MINUTE,
  SeededRandom,
  simulate,
  type DiskImage,
  type Entry,
  type Station,
} from "../../../src/sim/index.js";
import { Monitor } from "./monitor.js";
import { followRoutes, nextHopsOf } from "./route-loops.js";
import { Crew, TOPICS, type Habits } from "./crew.js";
import { carryStick } from "../sim/courier.js";
import { watchIdleness } from "./idleness.js";
import { directLayout, relayedLayout, type Layout } from "./layouts.js";
import { judgeJournal } from "../oracle/journal.js";
import { judge } from "../oracle/oracle.js";
import { recordReleases } from "./releases.js";
import { outboxOf, recordHistory } from "./records.js";

export type Mishap = "wipe" | "restore" | "clone" | "destroy";

export interface Orders {
  seed: number;
  keySeed?: number;
  /** What may happen to stores. Loss, partitions, failed commits and power cuts always may. */
  mishaps?: Mishap[];
  /** Stations out of each other's range, with couriers and planned absences. */
  relayed?: boolean;
  layout?: (random: SeededRandom) => Layout;
  /** Seeds the wall clocks, and nothing else. */
  wallSeed?: number;
  /** A disk that loses its latest commits in a power cut, to show that the oracle notices. */
  lyingDisk?: boolean;
  /** A mishap of the caller's own, which gives the image that replaces a station's store, if any. */
  damage?: (station: Station, random: SeededRandom) => DiskImage | undefined;
  /** More that goes on at the same time. Each is made before the work is planned. */
  strands?: (new (exercise: Exercise) => Strand)[];
  /** A shorter busy spell with fewer large bodies. It ends once all is settled and right, without watching the net at rest. */
  brisk?: boolean;
  /** In place of those that the seed draws. */
  habits?: Partial<Habits>;
  maxStoreBytes?: number;
  /** No box loses power or a commit, and no link is cut. */
  calm?: boolean;
  /** How long the net is left to find its routes before the busy spell. */
  warmUpMs?: number;
  trace?: (line: string) => void;
}

/** One more kind of work or fault, which plans itself as it is made. */
export interface Strand {
  /** What the strand itself has seen happen. */
  tally?: Record<string, number>;
  /** Starts watching for the length of a run, and returns what stops that. */
  begin?(): () => void;
  heal?(): void;
  /** Asked again and again once the net is healed. */
  settled?(): boolean;
  breaches?(outboxes: Status[]): string[];
}

const SETTLE_WITHIN_MS = 4 * HOUR;

/** One seed: random work among random faults, then a healed net, then the oracle's judgement. */
export async function exercise(orders: Orders) {
  return new Exercise(orders).run();
}

export class Exercise {
  readonly random;
  readonly layout;
  readonly sim;
  readonly media;
  readonly habits: Habits;
  readonly crews: Crew[];
  readonly history: Entry[];
  /** Stations whose stores meet no mishap. */
  readonly sheltered = new Set<string>();
  healed = false;
  destroyed: string | undefined;
  clockJumps = 0;
  readonly strands: Strand[];
  private readonly monitor;
  private readonly frames = createHash("sha1");
  private readonly retired = new Set<Station>();
  private serial = 0;

  constructor(readonly orders: Orders) {
    const random = (this.random = new SeededRandom(`exercise ${orders.seed}`));
    this.layout = (orders.layout ?? (orders.relayed ? relayedLayout : directLayout))(random);
    const { net, links, range } = this.layout;
    const { seed, keySeed, maxStoreBytes, trace } = orders;
    trace?.(`seed ${seed}: ${JSON.stringify(this.layout)}`);
    net.smallStores = maxStoreBytes !== undefined;
    this.sim = simulate(net.stations, {
      ...links,
      seed,
      keySeed,
      maxStoreBytes,
      trace,
      groups: net.groups,
      syncMs: random.pick([0.2, 2, 30]),
    });
    this.sim.air.setRange(range.radio);
    this.sim.lan.setRange(range.ip);
    this.media = [...(links.radio ? [this.sim.air] : []), ...(links.ip ? [this.sim.lan] : [])];
    this.habits = {
      paceMs: links.ip
        ? random.pick([100, orders.brisk ? 300 : 1000])
        : random.pick([1000, orders.brisk ? 2000 : 4000]),
      rejecting: random.pick([0, 0.1, 0.3]),
      expiring: random.pick([0, 0.2, 0.6]),
      cancelling: random.pick([0, 0.5]),
      large: random.pick([0, 0, orders.brisk ? 0.01 : 0.1]),
      topics: TOPICS,
      watching: true,
      variety: random.pick([0.15, 0.5, 0.9]),
      ...orders.habits,
    };
    const stations = [...this.sim.world.stations.values()];
    this.history = recordHistory(this.sim.world);
    // It holds only the first net key, which a strand may change.
    this.monitor = orders.relayed && !orders.strands ? new Monitor(stations[0]!.fill, this.media) : undefined;
    for (const { label: box } of stations) this.history.push({ kind: "power", on: true, atMs: 0, box, station: box });
    for (const medium of this.media) medium.capture(({ atMs, bytes }) => this.frames.update(`${atMs}`).update(bytes));
    this.crews = stations.map((station) => this.newCrew(station));
    this.strands = (orders.strands ?? []).map((Kind) => new Kind(this));
  }

  /** The busy spell. At its end the net is healed. */
  async work(): Promise<void> {
    this.planWork();
    if (!this.orders.calm) this.planFaults();
    if (this.orders.relayed) this.planJourneys();
    this.planWallClocks();
    await this.sim.time.runFor(this.warmUpMs + this.busyMs);
    this.heal();
  }

  async run() {
    const stops = this.strands.flatMap((strand) => strand.begin?.() ?? []);
    try {
      return await this.runAndJudge();
    } finally {
      for (const stop of stops) stop();
    }
  }

  private async runAndJudge() {
    await this.work();
    await this.settle();
    let breaches = this.orders.brisk ? await this.audit() : undefined;
    // What is wrong so far may only be late.
    if (breaches?.length !== 0) {
      const unrest = await this.rest();
      breaches = [...(await this.audit()), ...unrest];
    }
    return { breaches, history: this.history, frames: this.frames.digest("hex") };
  }

  /** Gives what stirred that should not have. */
  private async rest(): Promise<string[]> {
    const { time } = this.sim;
    // A status can be settled while its tombstone, or a late pass, is still on its way.
    const halfMs = (this.layout.links.radio ? HOUR : 20 * MINUTE) / 2;
    await time.runFor(halfMs);
    // A run of lost beacons is news, and would rightly end the quiet. So would an old frame replayed to a restarted box.
    for (const { impairments } of this.media) impairments.loss = impairments.damage = impairments.replay = 0;
    await time.runFor(halfMs);
    // Senders go on asking after a destroyed station, since nothing tells them that it will not be back.
    return this.destroyed ? [] : watchIdleness(this.live(), this.media);
  }

  private async audit(): Promise<string[]> {
    const { loops } = followRoutes(this.orders.relayed ? await nextHopsOf(this.live()) : new Map());
    const auditMs = this.sim.time.nowMs();
    const outboxes: Status[] = [];
    const journals: string[] = [];
    const isDamaged = this.history.some((entry) => entry.kind === "restore" && entry.damaged);
    for (const station of this.live()) {
      const outbox = await outboxOf(station);
      outboxes.push(...outbox);
      if (!isDamaged) journals.push(...(await judgeJournal(station, outbox)));
    }
    return [
      ...journals,
      ...judge(this.history, this.layout.net, auditMs),
      ...loops,
      ...(this.monitor?.loops() ?? []),
      ...this.strands.flatMap((strand) => strand.breaches?.(outboxes) ?? []),
    ];
  }

  get busyMs(): number {
    return (this.orders.brisk ? 40 : 60) * this.habits.paceMs;
  }

  get warmUpMs(): number {
    return this.orders.warmUpMs ?? 0;
  }

  newCrew(station: Station): Crew {
    const { stations, groups } = this.layout.net;
    recordReleases(station, (this.layout.net.releases ??= []));
    const addresses = [...stations, ...Object.keys(groups), "all"];
    return new Crew(station, addresses, this.habits, this.random.fork(station.label), () => ++this.serial);
  }

  live(): Station[] {
    return this.crews.map(({ station }) => station).filter((station) => !this.retired.has(station));
  }

  /** Does something up to `most` times, at random moments of the busy spell, each time to one crew. */
  scatter(least: number, most: number, act: (crew: Crew) => void, spared = new Set<string>()): void {
    const { random } = this;
    for (let left = random.integer(least, most); left > 0; left--) {
      this.sim.time.after(this.warmUpMs + random.between(0, this.busyMs), () => {
        const onDuty = this.crews.filter(({ station }) => !this.retired.has(station) && !spared.has(station.name));
        if (onDuty.length > 0) act(random.pick([onDuty[0]!, ...onDuty]));
      });
    }
  }

  later(act: () => void): void {
    const delayMs = this.habits.paceMs * 10 ** this.random.between(-2, 1.3);
    this.sim.time.after(delayMs, () => this.healed || act());
  }

  private planWork(): void {
    this.scatter(4, 16, (crew) => crew.sendSome());
    this.scatter(0, 8, (crew) => crew.meddle());
    this.scatter(0, 2, (crew) => crew.replay());
    this.scatter(0, 6, (crew) => this.random.pick(crew.consumers).disconnect(this.random.between(0, this.busyMs / 5)));
  }

  private planFaults(): void {
    const { random } = this;
    this.scatter(0, 3, ({ station }) => {
      const medium = random.pick(this.media);
      medium.partition([station]);
      this.later(() => medium.mend());
    });
    this.scatter(0, 1, ({ station }) => {
      const port = random.pick(this.media).port(station);
      port.setPlugged(false);
      this.later(() => port.setPlugged(true));
    });
    this.scatter(0, 2, ({ station }) => station.failCommits(random.integer(1, 3)));
    this.scatter(0, 2, ({ station }) => {
      station.powerOff();
      this.restartLater(station);
    });
    this.scatter(0, 8, ({ station }) => {
      const then = () => this.restartLater(station);
      station.cutPowerAt(random.pick(CUT_POINTS), { skip: random.integer(0, 6), then });
    });
    for (const mishap of this.orders.mishaps ?? []) this.scatter(1, 2, (crew) => this[mishap](crew), this.sheltered);
    const { damage } = this.orders;
    if (damage)
      this.scatter(2, 4, (crew) => {
        const image = damage(crew.station, random);
        if (image) this.replaceStore(crew, { ...image, damaged: true });
      });
    if (this.orders.lyingDisk) this.scatter(3, 3, (crew) => this.loseCommits(crew));
  }

  /** A stick may be cut short, arrive late, or be read twice. A station that is away may be back early, or late. */
  private planJourneys(): void {
    const { random } = this;
    this.scatter(0, 3, ({ station }) =>
      carryStick(station, (records) => {
        const { station: reader } = random.pick(this.crews.filter((crew) => crew.station.name !== station.name));
        for (let left = random.integer(1, 2); left > 0; left--) {
          const kept = records.slice(0, random.pick([records.length, random.integer(0, records.length)]));
          this.later(() => reader.powered && reader.connection.request("import", { records: kept }));
        }
      }),
    );
    this.scatter(0, 2, ({ station }) => {
      if (!station.powered) return;
      station.connection.request("away", { forMs: random.pick([this.habits.paceMs, 10 * MINUTE, 2 * DAY]) }, () => {
        // A station that stays on is taken at its word until it ends the absence.
        if (this.healed) return void (station.powered && station.connection.request("away", { forMs: 0 }));
        station.powerOff();
        this.restartLater(station);
      });
    });
  }

  private restartLater(station: Station): void {
    this.later(() => this.retired.has(station) || station.powerOn());
  }

  private wipe(crew: Crew): void {
    this.replaceStore(crew, undefined);
  }

  /** At most one relay, and only where there is a way round it. */
  private destroy(): void {
    const spare = this.layout.spare.filter((name) => !this.sheltered.has(name));
    if (this.destroyed || spare.length === 0) return;
    this.destroyed = this.random.pick(spare);
    this.retire(this.sim.world.station(this.destroyed));
  }

  private restore(crew: Crew): void {
    const image = crew.station.backup();
    this.later(() => this.replaceStore(crew, image));
  }

  replaceStore(crew: Crew, image: DiskImage | undefined): void {
    crew.storeReplaced();
    crew.station.restore(image);
  }

  /** The twin starts later, and one of the two may be switched off for good as it does. */
  private clone({ station }: Crew): void {
    const twin = station.clone(`${station.name}-${++this.serial}`);
    this.later(() => {
      this.crews.push(this.newCrew(twin));
      twin.powerOn();
      if (this.random.chance(0.5)) this.retire(station);
    });
  }

  retire(station: Station): void {
    this.retired.add(station);
    station.powerOff();
  }

  private loseCommits({ station }: Crew): void {
    const reallySynced = station.store.snapshot();
    this.later(() => {
      station.powerOff();
      station.store.restore(reallySynced);
      this.restartLater(station);
    });
  }

  private planWallClocks(): void {
    const random = new SeededRandom(`wall ${this.orders.wallSeed ?? this.orders.seed}`);
    for (let jump = 0; jump < 12; jump++) {
      this.sim.time.after(jump < 3 ? 0 : random.between(0, 2 * this.busyMs), () => {
        const wallMs = random.pick([0, Date.UTC(2099, 0), Date.UTC(2026, 2) + random.between(-400, 400) * DAY]);
        random.pick(this.crews).station.clock.setWall(wallMs);
        this.clockJumps++;
      });
    }
  }

  private heal(): void {
    this.healed = true;
    for (const crew of this.crews) crew.standDown();
    for (const name of new Set(this.live().map(({ name }) => name))) {
      const boxes = this.live().filter((station) => station.name === name);
      const kept = this.random.pick(boxes);
      for (const box of boxes) if (box !== kept) this.retire(box);
      kept.disarm();
      kept.powerOn();
      for (const medium of this.media) if (!medium.port(kept).up) medium.port(kept).setPlugged(true);
    }
    for (const medium of this.media) medium.mend();
    // The net stays a little lossy, as a real one would.
    for (const { impairments } of this.media) impairments.loss = Math.min(impairments.loss, 0.1);
    // A frame replayed beyond its sender's range makes a false neighbour for a while, so such a net is never at rest.
    for (const { impairments } of this.orders.relayed ? this.media : []) impairments.replay = 0;
    this.sim.air.fading = undefined;
    for (const strand of this.strands) strand.heal?.();
  }

  /** Each operator resends a failed message once, or cancels it, since it may be holding others. */
  private async settle(): Promise<void> {
    const { time } = this.sim;
    const tried = new Set<string>();
    for (
      let waitMs = this.orders.brisk ? 10 * this.habits.paceMs : MINUTE;
      time.nowMs() < SETTLE_WITHIN_MS;
      waitMs = Math.min(2 * waitMs, 20 * MINUTE)
    ) {
      await time.runFor(waitMs);
      let waiting = this.strands.filter((strand) => strand.settled?.() === false).length > 0;
      for (const station of this.live()) {
        for (const { id, recipients } of await outboxOf(station)) {
          for (const { name, status, cause } of recipients) {
            waiting ||= status === "pending";
            if (status === "pending" && name === this.destroyed)
              station.connection.request("cancel", { id, to: [name] });
            const row = `${id} ${name}`;
            if ((cause !== "rejected" && cause !== "expired") || tried.has(`cancel ${row}`)) continue;
            const method = tried.has(`resend ${row}`) || this.random.chance(0.3) ? "cancel" : "resend";
            tried.add(`${method} ${row}`);
            station.connection.request(method, { id, to: [name] });
            waiting = true;
          }
        }
      }
      if (!waiting) return;
    }
  }
}
