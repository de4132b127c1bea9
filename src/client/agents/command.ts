import type { Client, EmitParams } from "../core/types.js";
import type { Acknowledgement } from "./types.js";
import { fromNote } from "./vocabulary.js";

export interface CommandOptions extends Pick<EmitParams, "precedence" | "ttlMs"> {
  /** The name that commands come from. Those of one source, station and precedence are obeyed in order. */
  source?: string;
  /** Ends the wait. The command stays on its way. */
  signal?: AbortSignal;
}

/** Each method resolves with the agent's answer. A command that expires or is cancelled counts as not obeyed. */
export interface AgentControl {
  stop(): Promise<Acknowledgement>;
  pause(): Promise<Acknowledgement>;
  suspend(): Promise<Acknowledgement>;
  resume(): Promise<Acknowledgement>;
  vocal(on: boolean): Promise<Acknowledgement>;
  /** Replaces the parameters given, and keeps the rest. */
  retask(params: object): Promise<Acknowledgement>;
  command(type: string, body?: unknown): Promise<Acknowledgement>;
}

export function controlAgent(client: Client, agent: string, options: CommandOptions = {}): AgentControl {
  const { source = "control", signal, ...delivery } = options;
  const command = async (type: string, body: unknown = {}): Promise<Acknowledgement> => {
    const { id } = await client.emit({ ...delivery, source, to: agent, type, body });
    const { status, note, reason, cause } = (await client.settled(id, { signal })).recipients[0]!;
    return status === "pass" ? fromNote(note) : { obeyed: false, note: reason ?? cause };
  };
  const control = (action: string) => () => command("command.control", { action });
  return {
    stop: control("stop"),
    pause: control("pause"),
    suspend: control("suspend"),
    resume: control("resume"),
    vocal: (on) => command("command.vocal", { on }),
    retask: (params) => command("command.retask", { params }),
    command,
  };
}
