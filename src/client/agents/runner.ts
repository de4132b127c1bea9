import { EventEmitter, once } from "node:events";
import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import type { Listener, WilcoEvent } from "../types.js";
import { checkStation, type Place } from "./place.js";
import type { Acknowledgement, Agent, AgentState, AgentStatus, AnyAgentKind } from "./types.js";
import { isObject, reasonOf, ROLL_CALL, shorten, toNote, type Luggage } from "./vocabulary.js";

/**
 * A command handed over just after `migrate` would change a state that has already been packed. So an agent leaves
 * only while its one-event window is full: if no command fills it, the agent sends itself this.
 */
const NUDGE = "agent.nudge";

type Ending = { state: "stopped" | "finished" | "failed"; note?: string };

/** One agent's stay at one station. */
export class Runner {
  private moving = false;
  private readonly stay = new AbortController();
  private readonly changes = new EventEmitter().setMaxListeners(0);
  private task: AbortController | undefined;
  private taskDone = false;
  private ending: Ending | undefined;
  private nudgeId: Promise<string | undefined> | undefined;
  private fault: Error | undefined;

  constructor(
    private readonly place: Place,
    private readonly kind: AnyAgentKind,
    private readonly name: string,
    private readonly listener: Listener,
    private readonly luggage: Luggage,
  ) {}

  /** Resolves when the agent has left or ended, or its host has closed. */
  async run(opening: "started" | "arrived"): Promise<void> {
    try {
      await this.report(opening);
      this.proceed();
      for await (const event of this.listener) {
        if (!event.unicast) await this.hear(event);
        else if (await this.answer(event)) return;
      }
      if (this.fault) throw this.fault;
    } finally {
      await this.close();
    }
  }

  close(): Promise<void> {
    this.stay.abort();
    this.abortTask();
    return this.listener.close();
  }

  private get nextStation(): string {
    return this.luggage.itinerary[this.luggage.stop]!;
  }

  private get mustMove(): boolean {
    return this.nextStation !== this.place.station;
  }

  /** Starts whatever is due. */
  private proceed(): void {
    if (this.stay.signal.aborted || this.moving) return;
    const running = this.luggage.mode === "running";
    if (this.ending || this.mustMove || (running && this.taskDone)) this.nudge();
    else if (running && !this.task) void this.runTask();
  }

  private async runTask(): Promise<void> {
    const { signal } = (this.task = new AbortController());
    try {
      await this.kind.task(this.view(signal, true));
      if (!signal.aborted) this.taskDone = true;
    } catch (error) {
      if (!signal.aborted) this.end({ state: "failed", note: reasonOf(error) });
    }
    if (!signal.aborted) this.proceed();
  }

  private abortTask(): void {
    this.task?.abort();
    this.task = undefined;
  }

  private end(ending: Ending): void {
    this.ending ??= ending;
    this.abortTask();
  }

  private nudge(): void {
    const { name } = this;
    this.nudgeId ??= this.place.client.emit({ source: name, to: name, type: NUDGE, body: {}, ordered: false }).then(
      ({ id }) => id,
      (error: Error) => {
        this.fault = error;
        return void this.close();
      },
    );
  }

  /** True once the agent is no longer here. */
  private async answer(event: WilcoEvent): Promise<boolean> {
    let note: string | undefined;
    if (event.type === NUDGE && event.source === this.name) {
      this.nudgeId = undefined;
      if (this.taskDone && this.luggage.mode === "running") this.leaveStop();
    } else {
      const acknowledgement = await this.obey(event);
      note = toNote(acknowledgement);
      const command = { id: event.id, type: event.type, obeyed: acknowledgement.obeyed };
      await this.report("acknowledged", { command, note: acknowledgement.note });
    }
    const departs = !this.ending && this.mustMove;
    if (departs || this.ending) await this.dropNudge();
    if (departs && (await this.depart(() => event.pass(note)))) return true;
    if (!departs) await event.pass(note);
    if (!this.ending) {
      this.proceed();
      return false;
    }
    await this.dropNudge();
    await this.report(this.ending.state, { note: this.ending.note });
    await this.listener.unlisten();
    return true;
  }

  /** Else it would follow the agent over the air, or wait for ever. */
  private async dropNudge(): Promise<void> {
    const id = await this.nudgeId;
    this.nudgeId = undefined;
    if (id !== undefined) await this.place.client.cancel(id);
  }

  private leaveStop(): void {
    this.abortTask();
    this.taskDone = false;
    if (this.luggage.stop + 1 < this.luggage.itinerary.length) this.luggage.stop++;
    else this.end({ state: "finished" });
  }

  /** `migrate` waits for the verdict in hand, so that is given before the move is awaited. */
  private async depart(giveVerdict: () => Promise<void>): Promise<boolean> {
    this.moving = true;
    const moved = Promise.allSettled([this.listener.migrate(this.nextStation, this.luggage)]);
    // Verdicts take another connection. The answer to this report shows that the gateway has read the `migrate`.
    await setImmediate();
    await this.report("departed");
    await giveVerdict();
    const [move] = await moved;
    if (move.status === "fulfilled" || this.stay.signal.aborted) return true;
    const { code } = move.reason as { code?: string };
    // It may be alive elsewhere, so it must not be reported as failed.
    if (["superseded", "listener_exists", "no_gateway", "closed"].includes(code ?? "")) throw move.reason;
    this.end({ state: "failed", note: `It could not move to ${this.nextStation}. ${reasonOf(move.reason)}` });
    return false;
  }

  private async obey(event: WilcoEvent): Promise<Acknowledgement> {
    try {
      if (event.withdrawn) throw new Error(`the command was ${event.withdrawn}`);
      if (this.ending) throw new Error(`the agent has ${this.ending.state}`);
      const note = await this.carryOut(event);
      return { obeyed: true, note: typeof note === "string" ? note : undefined };
    } catch (error) {
      return { obeyed: false, note: reasonOf(error) };
    }
  }

  private async carryOut(event: WilcoEvent): Promise<string | void> {
    const { luggage, kind } = this;
    const { action, on, params } = isObject(event.body) ? event.body : ({} as Record<string, undefined>);
    switch (event.type) {
      case "command.control":
        return this.control(action);
      case "command.vocal":
        if (typeof on !== "boolean") throw new Error('"on" must be true or false');
        luggage.vocal = on;
        return;
      case "command.retask": {
        if (!isObject(params)) throw new Error('"params" must be an object');
        const merged = { ...luggage.params, ...params };
        kind.checkParams?.(merged);
        luggage.params = merged;
        return;
      }
      default:
        if (!kind.commands || !Object.hasOwn(kind.commands, event.type))
          throw new Error(`it knows no command "${event.type}"`);
        return kind.commands[event.type]!(this.view(this.stay.signal, false), event);
    }
  }

  private control(action: unknown): void {
    const { luggage } = this;
    if (action === "stop") this.end({ state: "stopped" });
    else if (action === "pause") luggage.mode = "paused";
    else if (action === "suspend") luggage.mode = "suspended";
    else if (action === "resume") luggage.mode = "running";
    else throw new Error('"action" must be stop, pause, suspend or resume');
    if (luggage.mode === "suspended") this.abortTask();
    this.changes.emit("mode");
  }

  private async hear(event: WilcoEvent): Promise<void> {
    if (event.type === ROLL_CALL) await this.report("present");
    for (const [type, handler] of Object.entries(this.kind.events ?? {})) {
      if (this.ending || !(type === "*" || `${event.type}.`.startsWith(`${type}.`))) continue;
      try {
        await handler(this.view(this.stay.signal, false), event);
      } catch (error) {
        this.end({ state: "failed", note: reasonOf(error) });
        this.proceed();
      }
    }
  }

  private async report(what: string, { note, command }: Pick<AgentStatus, "note" | "command"> = {}): Promise<void> {
    const { mode, itinerary, stop, vocal, parent } = this.luggage;
    const state: AgentState = this.ending?.state ?? (this.moving ? "moving" : mode);
    const body: AgentStatus = { state, itinerary, stop, vocal, parent, note: note && shorten(note), command };
    const replaces = what === "present" ? ROLL_CALL : undefined;
    await this.place.client.emit({ source: this.name, type: `agent.${what}`, body, replaces });
  }

  private moveTo(station: string): void {
    const { luggage } = this;
    checkStation(this.place, station);
    if (station === this.place.station) throw new Error(`it is at ${station} already`);
    if (this.moving) throw new Error(`it is already moving to ${this.nextStation}`);
    if (!this.mustMove) luggage.stop++;
    if (luggage.itinerary[luggage.stop] !== station) luggage.itinerary.splice(luggage.stop, 0, station);
    this.abortTask();
    this.taskDone = false;
    this.proceed();
  }

  /** A handler is not `pausable`: it would wait for a resume that is queued behind it. */
  private view(signal: AbortSignal, pausable: boolean): Agent<unknown, unknown> {
    const { name, luggage, place } = this;
    const mayGoOn = async (): Promise<void> => {
      while (pausable && luggage.mode === "paused") await once(this.changes, "mode", { signal });
      signal.throwIfAborted();
    };
    return {
      name,
      parent: luggage.parent,
      station: place.station,
      get params() {
        return luggage.params;
      },
      memory: luggage.memory,
      signal,
      checkpoint: async (note) => {
        signal.throwIfAborted();
        if (luggage.vocal) await this.report("checkpoint", { note });
        await mayGoOn();
      },
      sleep: (ms) => sleep(ms, undefined, { signal }).then(mayGoOn),
      emit: async (type, body, options = {}) => {
        signal.throwIfAborted();
        if (luggage.vocal || options.to !== undefined)
          await place.client.emit({ ...options, source: name, type, body });
      },
      spawn: async (kind, child, options = {}) => {
        signal.throwIfAborted();
        return place.spawn(kind, child, options, name);
      },
      moveTo: (station) => {
        signal.throwIfAborted();
        this.moveTo(station);
      },
    };
  }
}
