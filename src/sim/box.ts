import type { Link } from "../../firmware-bridge/link/link.js";
import type { Fill } from "../../protocol/fill.js";
import type { GrantTable } from "../../protocol/grant.js";
import type { SealChecks } from "../../protocol/seal-checks.js";
import type { JournalSettings } from "../engine/base/index.js";
import type { EmconState } from "../gateway/emcon.js";
import type { Log } from "../common/log.js";
import { checkApplications } from "../config/config-applications.js";
import { Loop } from "../gateway/loop.js";
import { MemoryStore, type Snapshot } from "../store/memory-store.js";
import { BoxClock } from "./box-clock.js";
import { Connection, ConnectionLost, type Socket } from "./connection.js";
import { Disk, DiskFailure } from "./disk.js";
import type { Entry, Happening } from "./history.js";
import type { Medium, Port } from "./medium.js";
import type { SeededRandom } from "./seeded-random.js";
import { DAY, SECOND, type VirtualTime } from "./virtual-time.js";

/** The moments within a step at which the power can go. */
export const CUT_POINTS = ["before-commit", "after-commit", "after-output"] as const;
export type CutPoint = (typeof CUT_POINTS)[number];

export interface DiskImage {
  number: number;
  contents: Snapshot;
  /** It is what could be saved of that copy, and may lack any record. */
  damaged?: boolean;
}

/** What the boxes of one simulation share. */
export interface Surroundings {
  readonly time: VirtualTime;
  readonly random: SeededRandom;
  readonly syncMs: number;
  readonly checksInvariants: boolean;
  readonly sealChecks: SealChecks;
  serial(): number;
  record(entry: Entry): void;
}

/** A computer that runs the real gateway loop: its power, disk, clocks and links. */
export class Box {
  readonly store = new MemoryStore();
  readonly clock: BoxClock;
  readonly time: VirtualTime;
  readonly warnings: string[] = [];
  /** Read at each boot. */
  maxStoreBytes = 2 ** 30;
  journal: JournalSettings = {};
  relay = true;
  private applications: GrantTable = new Map();
  readonly links = new Map<string, Medium>();
  private readonly random: SeededRandom;
  private readonly connections = new Set<Connection>();
  private readonly whenBooted: (() => void)[] = [];
  private running: { loop: Loop; disk: Disk } | undefined;
  private emcon: EmconState = { station: false, links: [] };
  private fuse: { point: CutPoint | undefined; skip: number; blown: (() => void) | undefined } | undefined;
  private failingCommits = 0;
  private diskBytes = Infinity;
  private boots = 0;

  constructor(
    readonly name: string,
    /** Tells a clone from its original. */
    readonly label: string,
    public fill: Fill,
    protected readonly world: Surroundings,
  ) {
    this.time = world.time;
    this.random = world.random.fork(`box ${label}`);
    this.clock = new BoxClock(world.time);
  }

  get powered(): boolean {
    return this.running !== undefined;
  }

  /** It is on, and between steps. */
  get isIdle(): boolean {
    return this.running?.disk.isIdle === true;
  }

  join(link: string, medium: Medium): void {
    if (this.running) throw new Error(`Switch ${this.label} off before giving it a link.`);
    medium.attach(this.label);
    this.links.set(link, medium);
  }

  /** Takes one of its links to another channel, as a change of frequency does. The gateway is not told. */
  move(link: string, medium: Medium): void {
    const old = this.links.get(link);
    if (!old) throw new Error(`${this.label} has no link "${link}".`);
    if (old === medium) return;
    if ([...this.links.values()].includes(medium)) throw new Error(`${this.label} already has a link on that channel.`);
    old.port(this).yieldTo(medium.has(this) ? medium.port(this) : medium.attach(this.label));
    this.links.set(link, medium);
  }

  powerOn(): void {
    if (this.running) return;
    const random = this.random.fork(`boot ${++this.boots}`);
    const disk = this.newDisk(random.fork("disk"));
    this.clock.restartAt(random.between(0, random.pick([SECOND, 30 * DAY])));
    const loop = new Loop({
      fill: this.fill,
      store: disk,
      maxStoreBytes: this.maxStoreBytes,
      journal: this.journal,
      relay: this.relay,
      applications: this.applications,
      saveFill: (fill) => (this.fill = fill),
      zeroize: () => Promise.resolve(this.wipe()),
      links: new Map([...this.links.keys()].map((name) => [name, this.linkNamed(name)])),
      emcon: { read: () => this.emcon, write: (state) => (this.emcon = state) },
      clock: this.clock,
      random,
      log: this.newLog(),
      version: "simulated",
      checksInvariants: this.world.checksInvariants,
      sealChecks: this.world.sealChecks,
    });
    this.running = { loop, disk };
    this.record({ kind: "power", on: true });
    loop.start();
    for (const listener of this.whenBooted.splice(0)) listener();
  }

  /** With no warning. What a radio already holds still goes out, since it has a battery of its own. */
  powerOff(): void {
    if (!this.running) return;
    const { loop, disk } = this.running;
    this.running = undefined;
    void loop.stop();
    disk.cutPower();
    this.record({ kind: "power", on: false });
    for (const medium of this.links.values()) void medium.port(this).close();
    for (const connection of [...this.connections]) connection.close();
  }

  async powerCycle(offMs = SECOND): Promise<void> {
    this.powerOff();
    await this.time.runFor(offMs);
    this.powerOn();
  }

  /** The power goes at the next such point (any, if none is named), after `skip` of them have gone by. */
  cutPowerAt(point: CutPoint | undefined, { skip = 0, then }: { skip?: number; then?: () => void } = {}): void {
    this.fuse = { point, skip, blown: then };
  }

  failCommits(count = 1): void {
    this.failingCommits = count;
  }

  /** Other files fill the disk until the store has only so much of it. With no size, they are deleted. */
  squeeze(bytes?: number): void {
    this.diskBytes = bytes ?? Infinity;
    this.record({ kind: "squeeze", bytes });
  }

  /** Calls off power cuts and failed commits that have yet to happen. */
  disarm(): void {
    this.fuse = undefined;
    this.failingCommits = 0;
  }

  backup(): DiskImage {
    const image = { number: this.world.serial(), contents: this.store.snapshot() };
    this.record({ kind: "backup", image: image.number });
    return image;
  }

  /** Restarts the box if it was on. */
  restore(image: DiskImage | undefined): void {
    const wasOn = this.powered;
    this.powerOff();
    this.store.restore(image?.contents ?? new Map());
    this.record({ kind: "restore", image: image?.number, damaged: image?.damaged });
    if (wasOn) this.powerOn();
  }

  wipe(): void {
    this.restore(undefined);
  }

  /** Now, or at the next boot. */
  whenOn(listener: () => void): void {
    if (this.running) listener();
    else this.whenBooted.push(listener);
  }

  /** Takes what wilco.yaml has under `applications`. A running gateway applies it as a reload does. */
  grant(applications: Record<string, object>): void {
    this.applications = checkApplications(applications);
    this.running?.loop.grant(this.applications);
  }

  /** Connects to an application's own socket, or to wilco.sock. */
  connect(application?: string): Connection {
    return this.open(
      {
        serial: () => this.world.serial(),
        record: (happening) => this.record(happening),
        released: () => this.reach("after-output"),
      },
      application,
    );
  }

  /**
   * For comparing a run with and without some calls. They are not in the history, they bring no power cut nearer, and
   * while the box is idle they take no time unless they write.
   */
  connectUnrecorded(): Connection {
    let serial = 0;
    return this.open({
      serial: () => ++serial,
      record: ({ kind }) => kind === "call" && this.running?.disk.makeStepsFree(),
      released: () => undefined,
    });
  }

  /** A whole step that takes no time. Its one input is the end of a connection that made no call. */
  takeEmptyStep(): void {
    this.running?.disk.makeStepsFree();
    this.connectUnrecorded().close();
  }

  private open(hooks: Pick<Socket, "serial" | "record" | "released">, application?: string): Connection {
    if (!this.running) throw new ConnectionLost(`${this.label} is switched off.`);
    const connection = new Connection({ time: this.time, gateway: this.running.loop, ...hooks }, application);
    this.connections.add(connection);
    connection.onClose(() => this.connections.delete(connection));
    return connection;
  }

  private record(happening: Happening): void {
    this.world.record(Object.assign({}, happening, { atMs: this.time.nowMs(), box: this.label, station: this.name }));
  }

  private reach(point: CutPoint): void {
    const { fuse } = this;
    if (!fuse || !this.running || (fuse.point ?? point) !== point || fuse.skip-- > 0) return;
    this.fuse = undefined;
    this.powerOff();
    if (fuse.blown) this.time.after(0, fuse.blown);
  }

  private newDisk(random: SeededRandom): Disk {
    const syncMs = (): number => this.world.syncMs * random.between(0.5, 1.5);
    const events = {
      beforeCommit: () => this.reach("before-commit"),
      afterCommit: () => this.reach("after-commit"),
      commitFails: () => this.failingCommits > 0 && this.failingCommits-- > 0,
    };
    return new Disk(this.store, this.time, syncMs, events, () => this.diskBytes);
  }

  private linkNamed(name: string): Link {
    const port = (): Port => this.links.get(name)!.port(this);
    const boot = this.boots;
    return {
      start: (report) => port().start(report),
      transmit: (frames, to, sent) => {
        port().transmit(frames, to, sent);
        this.reach("after-output");
      },
      // A loop that lost its power may still be part way through a change of EMCON.
      silence: (on) => (this.running && boot === this.boots ? port().silence(on) : Promise.resolve()),
      close: () => port().close(),
    };
  }

  private newLog(): Log {
    return {
      info: (_, text) => this.record({ kind: "log", level: "info", text }),
      warn: (_, text) => {
        this.warnings.push(text);
        this.record({ kind: "log", level: "warn", text });
      },
      error: ({ err }: { err?: unknown }, text) => {
        this.record({ kind: "log", level: "error", text });
        // The loop survives a fault in the engine, which must not hide it from a test.
        if (err instanceof DiskFailure) return;
        this.time.abort(
          new Error(`${this.label} at ${this.time.nowMs().toFixed(1)} ms: ${String(err)}`, { cause: err }),
        );
      },
    };
  }
}
