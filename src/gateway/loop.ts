import type { Link } from "../../firmware-bridge/link/link.js";
import { isSetupCall, subscribes as isSubscribing, type Call, type Params } from "../../protocol/api/methods.js";
import { Refusal } from "../../protocol/api/errors.js";
import type { Damage, Info } from "../../protocol/api/types.js";
import type { Fill } from "../../protocol/fill.js";
import type { GrantTable } from "../../protocol/grant.js";
import type { SealChecks } from "../../protocol/seal-checks.js";
import type { Answer, Application, Session, SessionHost } from "../api/session.js";
import type { Log } from "../common/log.js";
import { socketOf } from "../engine/base/index.js";
import type {
  Action,
  JournalSettings,
  EngineOptions,
  EngineSettings,
  Input,
  Output,
  Random,
  Step,
} from "../engine/base/index.js";
import { Engine } from "../engine/engine.js";
import type { Store, Tx } from "../engine/storage/index.js";
import { MAX_BATCH_INPUTS, batchSizeAfterFault, groupOf, isCall, type CallInput } from "./batches.js";
import { FaultSource } from "./fault-source.js";
import type { Clock } from "./clock.js";
import { Emcon, type EmconRecord } from "./emcon.js";
import type { HeldRecord } from "./emcon-held.js";
import { Failures } from "./failures.js";
import { Inputs } from "./inputs.js";
import { Links } from "./links.js";

export interface LoopOptions {
  fill: Fill;
  store: Store;
  /** Returns the recoveries of the store that nobody has acknowledged. */
  damage?(): Damage[];
  maxStoreBytes: number;
  applications?: GrantTable;
  journal?: JournalSettings;
  /** Whether the station carries other stations' traffic. */
  relay: boolean;
  /** Writes the fill's file after the roster has changed. */
  saveFill(fill: Fill): void;
  /** Destroys the station's keys and ends the gateway. The loop has stopped by then. */
  zeroize(): Promise<void>;
  links: ReadonlyMap<string, Link>;
  emcon: EmconRecord;
  /** Without it, what a radio holds is forgotten when the loop ends. */
  held?: HeldRecord;
  clock: Clock;
  random: Random;
  log: Log;
  version: string;
  checksInvariants?: boolean;
  sealChecks?: SealChecks;
}

export interface Reconfiguration extends Omit<EngineSettings, "links" | "applications"> {
  removed: string[];
  /** New links, and new drivers for links that have changed. */
  links: ReadonlyMap<string, Link>;
}

/** Frames are dropped while this many inputs wait. */
const MAX_WAITING_INPUTS = 8192;

const MAX_HELD_ACTIONS = 256;

const causeOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

interface Connection {
  application: Application;
  /** The calls that the engine has yet to answer, by ticket. */
  calls: Map<number, { answer: (answer: Answer) => void; subscribes: boolean }>;
  /** The number of its subscribing calls that were accepted or are unanswered. */
  subscriptions: number;
}

/** The one loop: a batch of inputs is applied in one transaction, and its outputs leave after the commit. */
export class Loop implements SessionHost {
  /** The engine is made in its first step. Its options date from before the waiting inputs, which may change them. */
  private engine: Engine | undefined;
  private engineOptions: EngineOptions;
  private engineHasStepped = false;
  private readonly faultSource = new FaultSource();
  private readonly failures = new Failures();
  private readonly emcon: Emcon;
  private readonly links: Links;
  private settings: EngineSettings;
  private readonly inputs = new Inputs();
  private readonly connections = new Map<number, Connection>();
  private readonly awaitingTurn: (() => void)[] = [];
  private readonly heldActions: Input[] = [];
  private serial = 0;
  private turning: Promise<void> | undefined;
  private due = false;
  private paused = false;
  private stopped = false;
  private cancelAlarm: (() => void) | undefined;

  constructor(private readonly options: LoopOptions) {
    const push = (input: Input): void => this.push(input);
    const isFull = (): boolean => this.inputs.line.length >= MAX_WAITING_INPUTS;
    this.links = new Links(new Map(options.links), { push, isFull }, options);
    this.settings = {
      links: [...this.links.drivers.keys()],
      relay: options.relay,
      maxStoreBytes: options.maxStoreBytes,
      applications: options.applications,
      journal: options.journal,
    };
    this.engineOptions = this.optionsForEngine();
    this.emcon = new Emcon(options, this.links.drivers, push);
  }

  start(): void {
    this.startLinks(this.links.drivers);
    this.wake();
  }

  /** Applies new settings. Unchanged links, the connections and the store's contents are left alone. */
  async reconfigure({ removed, links, ...settings }: Reconfiguration): Promise<void> {
    const leaving = [...this.links.drivers].filter(([name]) => removed.includes(name) || links.has(name));
    for (const [name, link] of leaving) this.links.retire(name, link);
    // Old drivers are closed first, because a new link may need the same port.
    await Promise.all(leaving.map(([name, link]) => this.emcon.retire(name, link).then(() => link.close())));
    if (this.stopped) return;
    for (const name of removed) {
      this.links.remove(name);
      this.emcon.lastFrameSent(name);
    }
    for (const [name, link] of links) this.links.drivers.set(name, link);
    this.settings = { ...this.settings, ...settings, links: [...this.links.drivers.keys()] };
    this.push({ kind: "settings", settings: this.settings });
    this.startLinks(links);
  }

  /** Puts grants in force for every call from now on. Unlike `reconfigure`, it waits for no radio. */
  grant(applications: GrantTable): void {
    this.settings = { ...this.settings, applications };
    this.push({ kind: "settings", settings: this.settings });
  }

  async closeLinks(): Promise<void> {
    await Promise.all([...this.links.drivers.values()].map((link) => link.close()));
    this.emcon.linksClosed();
  }

  /** Stops the loop. No output leaves after this call, so the simulator uses it as a power cut. The links stay open. */
  async stop(): Promise<void> {
    this.stopped = true;
    this.cancelAlarm?.();
    this.emcon.stop();
    await this.turning;
  }

  /**
   * Resolves after the next step, even one that a full disk undid. Stays pending while the loop is stuck or keeps
   * throwing, which is how systemd's watchdog notices.
   */
  turn(): Promise<void> {
    return new Promise((resolve) => {
      this.awaitingTurn.push(resolve);
      this.wake();
    });
  }

  open(application: Application): Session {
    const id = ++this.serial;
    const connection: Connection = { application, calls: new Map(), subscriptions: 0 };
    this.connections.set(id, connection);
    return {
      call: (call, answer) => this.call(id, call, answer),
      close: () => {
        if (this.connections.delete(id)) this.push({ kind: "closed", connection: id }, application.name);
      },
    };
  }

  /** Gives the journal something that an operator has done outside the engine. Nothing waits for it to be stored. */
  record(action: string, details: Action["details"], by?: Application): void {
    const socket = by && socketOf({ application: by.name, isAdmin: by.isAdmin });
    this.push({ kind: "action", action: { action, wallMs: this.options.clock.wallMs(), socket, details } });
  }

  private startLinks(links: ReadonlyMap<string, Link>): void {
    this.emcon.restore(links.keys());
    for (const [name, link] of links) this.links.start(name, link);
  }

  private call(id: number, call: Call, answer: (answer: Answer) => void): void {
    const connection = this.connections.get(id);
    if (!connection) return;
    const application = connection.application.name;
    if (call.method === "emcon") return this.order(call.params, answer, connection.application);
    if (call.method === "zeroize") return this.zeroize(answer);
    if (isSetupCall(call)) return answer({ refusal: new Refusal("bad_config", "This station has no wilco.yaml.") });
    const subscribes = isSubscribing(call);
    if (subscribes) connection.subscriptions++;
    const ticket = ++this.serial;
    const finish =
      call.method === "info" ? (given: Answer): void => answer(this.completeInfo(given, application)) : answer;
    connection.calls.set(ticket, { answer: finish, subscribes });
    const { isAdmin } = connection.application;
    this.push({ kind: "call", caller: { connection: id, ticket, application, isAdmin }, call }, application);
  }

  /** An announcement needs a step, so an order that has one is recorded only when it is answered. */
  private order(params: Params["emcon"], answer: (answer: Answer) => void, by: Application): void {
    const record = (): void => this.record("emcon", params, by);
    const announces = params.on && params.announce;
    const isTaken = this.emcon.call(params, (given) => {
      answer(given);
      if (announces && !("refusal" in given && given.refusal.code === "unknown_link")) record();
    });
    if (isTaken && !announces) record();
  }

  /** Keeps the actions of a failed step until the store works again. Trying them sooner would fail every other step. */
  private holdActions(inputs: Input[]): void {
    this.heldActions.push(...inputs.filter(({ kind }) => kind === "action"));
    this.heldActions.splice(MAX_HELD_ACTIONS);
  }

  /** Adds to `info` what the engine does not see: devices' reports and silence, recoveries of the store, and program faults. */
  private completeInfo(answer: Answer, application: string | undefined): Answer {
    if ("refusal" in answer) return answer;
    const info = answer.result as Info;
    for (const link of info.links) link.device = this.links.drivers.get(link.name)?.device?.();
    Object.assign(info, this.emcon.doubts());
    if (this.emcon.coversStation) info.emcon = true;
    // Both can name other applications' messages and listeners.
    if (application !== undefined) return answer;
    const damage = this.options.damage?.() ?? [];
    if (damage.length > 0) info.store.damage = damage;
    const programFaults = this.failures.programFaults(this.options.clock.nowMs());
    if (programFaults) info.programFaults = programFaults;
    return answer;
  }

  private zeroize(answer: (answer: Answer) => void): void {
    const refuse = ({ message }: Error): void =>
      answer({ refusal: new Refusal("store_failed", `The keys may not all be destroyed: ${message}`) });
    const destroyed = this.stop().then(() => this.options.zeroize());
    destroyed.then(() => answer({ result: {} }), refuse);
  }

  /** Writes the fill's file. A failure is only logged, because the store has the new fill too. */
  private saveFill(fill: Fill): void {
    try {
      this.options.saveFill(fill);
      this.options.log.info({ version: fill.roster.version }, "the roster has changed");
    } catch (error) {
      this.options.log.error({ err: error }, "the new fill could not be written to its file");
    }
  }

  private push(input: Input, application?: string): void {
    if (this.stopped) return;
    this.inputs.push(input, application);
    this.wake();
  }

  wake(): void {
    this.due = true;
    if (!this.stopped && !this.paused) this.turning ??= this.turnWhileDue();
  }

  private async turnWhileDue(): Promise<void> {
    const { store, clock } = this.options;
    do {
      let step: Step;
      let batch: Input[] = [];
      try {
        step = await store.transact((stored) =>
          this.faultSource.engine(stored, (tx) => this.step(tx, clock.nowMs(), (batch = this.takeBatch()))),
        );
      } catch (error) {
        if (this.stopped) break;
        this.holdActions([...batch, ...this.inputs.line]);
        if (this.faultSource.isProgramFault(error)) this.programFailed(error, batch);
        else this.storeFailed(error);
        break;
      }
      this.engineHasStepped = true;
      if (step.hasWritten) for (const input of this.heldActions.splice(0)) this.push(input);
      const wakeAtMs = Math.min(step.wakeAtMs, this.endTurn());
      for (const output of step.outputs) if (!this.stopped) this.release(output);
      if (wakeAtMs <= clock.nowMs()) this.due = true;
      else this.setAlarm(wakeAtMs);
    } while (this.due && !this.stopped);
    this.turning = undefined;
  }

  private step(tx: Tx, nowMs: number, inputs: Input[]): Step {
    this.engine ??= new Engine(tx, nowMs, this.engineOptions);
    return this.engine.step(tx, nowMs, inputs);
  }

  /** Resolves the waiting calls of `turn`. If the loop is failing, returns the time at which to try again. */
  private endTurn(): number {
    const { failingUntilMs } = this.failures;
    if (this.awaitingTurn.length > 0 && this.options.clock.nowMs() < failingUntilMs) return failingUntilMs;
    for (const resolve of this.awaitingTurn.splice(0)) resolve();
    return Infinity;
  }

  private takeBatch(): Input[] {
    const isAfterFault = this.failures.hasRecentFault(this.options.clock.nowMs());
    const size = isAfterFault ? batchSizeAfterFault(this.inputs.line, !this.engineHasStepped) : MAX_BATCH_INPUTS;
    const batch = this.inputs.take(size).concat(this.links.takeOverruns());
    this.due = this.inputs.line.length > 0;
    return batch;
  }

  private setAlarm(atMs: number): void {
    this.cancelAlarm?.();
    if (atMs === Infinity || this.stopped) return;
    this.cancelAlarm = this.options.clock.alarm(atMs, () => {
      this.paused = false;
      this.wake();
    });
  }

  private release(output: Output): void {
    switch (output.kind) {
      case "reply":
      case "refusal": {
        const connection = this.connections.get(output.caller.connection);
        const call = connection?.calls.get(output.caller.ticket);
        if (!connection || !call) return;
        connection.calls.delete(output.caller.ticket);
        if (call.subscribes && output.kind === "refusal") connection.subscriptions--;
        return call.answer(output.kind === "reply" ? { result: output.result } : { refusal: output.refusal });
      }
      case "notify":
        return this.connections.get(output.connection)?.application.notify(output.notification);
      case "drain": {
        const { connection } = output;
        return this.connections
          .get(connection)
          ?.application.whenDrained(() => this.push({ kind: "drained", connection }));
      }
      case "hangUp":
        return this.connections.get(output.connection)?.application.hangUp();
      case "transmit": {
        const link = this.links.drivers.get(output.link);
        if (link) this.emcon.beforeSending(link, output.frames);
        return link?.transmit(output.frames, output.to, output.sent);
      }
      case "quiet":
        return this.emcon.lastFrameSent(output.link);
      case "fill":
        return this.saveFill(output.fill);
      case "warn":
        return this.options.log.warn({}, output.text);
    }
  }

  /** Undoes a step that the store refused. The watchdog is still told of it, because a restart does not mend a disk. */
  private storeFailed(error: unknown): void {
    this.options.log.error({ err: error }, "a step could not be saved and was undone");
    const text = `Nothing was saved. Check the disk and its free space, then try again. Cause: ${causeOf(error)}`;
    const refusal = new Refusal("store_failed", text);
    this.restartEngine([], () => refusal, false);
    this.endTurn();
  }

  /**
   * Undoes a step in which the program threw. Calls that may not have caused it are tried again, so that a bad input
   * which keeps coming does not stop all work.
   */
  private programFailed(error: unknown, batch: Input[]): void {
    const { log, clock } = this.options;
    log.error({ err: error }, "a step could not be saved because of a fault in the Wilco program. Please report it");
    this.failures.noteProgramFault(String(error), clock.nowMs());
    const text = `Nothing was saved, because of a fault in the Wilco program. Please report it, with the gateway's log.`;
    const refusal = new Refusal("internal", `${text} Cause: ${String(error)}`);
    const culprit = batch.length === 1 ? batch.find(isCall) : undefined;
    // No call is tried again if the engine failed its first step, because it would never be answered.
    const calls = this.engineHasStepped ? [...batch, ...this.inputs.takeAll()].filter(isCall) : [];
    this.restartEngine(
      calls.filter((call) => call !== culprit),
      // Subscribers get no refusal. They lose their connection, reconnect and repeat their calls.
      (ticket, { subscriptions }) => (subscriptions > 0 && ticket !== culprit?.caller.ticket ? undefined : refusal),
      this.engineHasStepped && batch.some((input) => groupOf(input) !== "own"),
    );
  }

  /**
   * Replaces the engine and ends its subscriptions, because after a failed step its memory may be ahead of the disk.
   */
  private restartEngine(
    retries: CallInput[],
    refusalFor: (ticket: number, connection: Connection) => Refusal | undefined,
    causeIsGone: boolean,
  ): void {
    const nowMs = this.options.clock.nowMs();
    this.engine = undefined;
    this.engineOptions = this.optionsForEngine();
    this.engineHasStepped = false;
    this.paused = true;
    this.inputs.takeAll();
    for (const input of this.links.stateInputs()) this.inputs.push(input);
    this.emcon.restore(this.links.drivers.keys());
    const retried = new Set<number>();
    for (const input of retries.filter(({ caller }) => this.connections.get(caller.connection)?.subscriptions === 0)) {
      retried.add(input.caller.ticket);
      this.inputs.push(input, input.caller.application);
    }
    for (const [id, connection] of [...this.connections]) {
      const ended = [...connection.calls].filter(([ticket]) => !retried.has(ticket));
      if (connection.subscriptions > 0) this.connections.delete(id);
      for (const [ticket, { answer }] of ended) {
        connection.calls.delete(ticket);
        const refusal = refusalFor(ticket, connection);
        if (refusal) answer({ refusal });
      }
      if (connection.subscriptions > 0) connection.application.hangUp();
    }
    this.setAlarm(nowMs + this.failures.pauseMs(nowMs, causeIsGone));
  }

  private optionsForEngine(): EngineOptions {
    const { fill, store, random, clock, version, checksInvariants, sealChecks } = this.options;
    const diskBytes = (): number => this.faultSource.store(() => store.diskBytes?.() ?? Infinity);
    const pagedBytes = (): number => this.faultSource.store(() => store.pagedBytes?.() ?? 0);
    const wallMs = (): number => clock.wallMs();
    return { fill, diskBytes, pagedBytes, random, wallMs, version, checksInvariants, sealChecks, ...this.settings };
  }
}
