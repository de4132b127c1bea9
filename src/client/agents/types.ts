import type { EmitParams, JsonValue, WilcoEvent } from "../core/types.js";

export type JsonObject = { [name: string]: JsonValue };

/** The code of an agent. Every station that it visits hosts the same kind, since only state travels. */
export interface AgentKind<Params = JsonObject, Memory = JsonObject> {
  /** The part of its agents' names before the slash. */
  name: string;
  /** Runs once at each stop. When it returns the agent moves on, and if it throws the agent fails. */
  task(agent: Agent<Params, Memory>): void | Promise<void>;
  /** Throws to refuse the parameters of a start or a retask. */
  checkParams?(params: Params): void;
  /** By unicast type. A string that it returns is the note of the acknowledgement, and a throw is a refusal. */
  commands?: Record<string, Handler<Params, Memory, string | void>>;
  /** By multicast type, matched as in `listen`. A throw fails the agent. */
  events?: Record<string, Handler<Params, Memory, void>>;
  /** A handler that runs longer counts as having thrown, and its signal aborts. By default 10 s. */
  handlerMs?: number;
}

/** Declared as a method, so that kinds with different parameters fit in one list. */
export type Handler<Params, Memory, Result> = {
  handle(agent: Agent<Params, Memory>, event: AgentInput): Result | Promise<Result>;
}["handle"];

/** The kit gives the verdict. */
export type AgentInput = Omit<WilcoEvent, "pass" | "fail">;

export type AnyAgentKind = AgentKind<unknown, unknown>;

/** What a task or a handler works with. */
export interface Agent<Params = JsonObject, Memory = JsonObject> {
  readonly name: string;
  readonly parent: string | undefined;
  readonly station: string;
  /** Read it afresh each time, since a retask changes it. */
  readonly params: Params;
  /** The agent's own JSON object, which travels with it. */
  readonly memory: Memory;
  /** Aborts when this work must end. `checkpoint`, `sleep`, `emit` and `spawn` then throw. */
  readonly signal: AbortSignal;
  /** Emits `agent.checkpoint`. A paused task waits here. */
  checkpoint(note: string): Promise<void>;
  /** A paused task waits here too. */
  sleep(ms: number): Promise<void>;
  emit(type: string, body: unknown, options?: AgentEmitOptions): Promise<void>;
  /** Starts a child at this station, and gives its full name. */
  spawn(kind: string, name: string, options?: StartOptions): Promise<string>;
  /** Ends the task here and makes `station` the next stop. It returns at once; the move follows the handler. */
  moveTo(station: string): void;
}

export interface AgentEmitOptions extends Pick<EmitParams, "to" | "precedence" | "ttlMs" | "replaces"> {
  stations?: string[];
}

export interface StartOptions {
  params?: object;
  memory?: object;
  /** The stations at which the task runs, in order. By default, only this one. */
  itinerary?: readonly string[];
  /** The stations, groups or `all` that may take its name over, besides those that it has been at. */
  standby?: string | readonly string[];
  /** Replaces an agent of that name whose station is lost. The new one gets none of its commands. */
  takeover?: boolean;
}

export interface HostOptions {
  /** An agent is out of this host's hands without having ended, as after a takeover. By default a process warning. */
  onError?: (error: Error, agent: string) => void;
}

export interface AgentHost {
  /** Gives the agent's full name, `kind/name`. */
  start(kind: string, name: string, options?: StartOptions): Promise<string>;
  /** Runs an agent that was here when its host ended, from the state in which it arrived. */
  recover(agent: string): Promise<void>;
  /** Aborts the tasks. The agents keep their names, and commands wait for them. */
  close(): Promise<void>;
}

export type AgentState = "running" | "paused" | "suspended" | "moving" | "stopped" | "finished" | "failed";

/** The body of every lifecycle event. Each is complete, since any of them can be lost. */
export interface AgentStatus {
  state: AgentState;
  itinerary: string[];
  /** The index of the stop that it is at, or on its way to. */
  stop: number;
  vocal: boolean;
  parent?: string;
  /** A checkpoint's note, the reason for a failure, or the answer to a command. */
  note?: string;
  /** With `agent.acknowledged`. */
  command?: { id: string; type: string; obeyed: boolean };
  /** Differs for each start or recovery of an agent. An answer to a roll call has neither this nor `count`. */
  startId?: string;
  /** Counts the lifecycle events since then, across moves. */
  count?: number;
}

export interface AgentReport extends AgentStatus {
  agent: string;
  station: string;
  type: string;
  /** At least this long has passed since the event. */
  ageMs: number;
  /** The agent has not ended, but its host has closed, or has not been heard for 15 minutes. */
  unconfirmed?: true;
}

export interface Acknowledgement {
  obeyed: boolean;
  /** The reason for a refusal, or what the handler returned. */
  note?: string;
  /** No answer came, so this is no refusal: the agent may have obeyed out of reach. Its end cancels a command. */
  unanswered?: "expired" | "cancelled";
}
