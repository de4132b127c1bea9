import { COMMAND_TTL_MS } from "../../../protocol/api/listener-limits.js";
import type { Status } from "../../../protocol/api/types.js";
import type { Client, EmitParams } from "../core/types.js";
import type { Acknowledgement } from "./types.js";
import { fromNote } from "./vocabulary.js";

export interface CommandOptions extends Pick<EmitParams, "precedence"> {
  /** A command expires after this long. By default an hour. */
  ttlMs?: number;
  /** The name that commands come from. Those of one source, station and precedence are obeyed in order. */
  source?: string;
  /** Ends the wait. The command stays on its way. */
  signal?: AbortSignal;
}

/** Each method resolves with the agent's answer. A command that gets none counts as not obeyed. */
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

/** Sends a command without waiting for its answer. Gives the id of its message. */
export async function sendCommand(
  client: Client,
  agent: string,
  command: { type: string; body: unknown },
  { source = "control", ttlMs = COMMAND_TTL_MS, precedence }: CommandOptions = {},
): Promise<string> {
  return (await client.emit({ ttlMs, precedence, source, to: agent, ...command })).id;
}

/** The agent's answer in the status of a command. Undefined while the command is pending. */
export function answerIn({ recipients }: Status): Acknowledgement | undefined {
  const { status, note, reason, cause } = recipients[0]!;
  if (status === "pending") return undefined;
  if (status === "pass") return fromNote(note);
  if (cause === "expired") return { obeyed: false, unanswered: cause, note: "it expired before the agent answered" };
  if (cause === "cancelled") return { obeyed: false, unanswered: cause, note: reason ?? "it was cancelled" };
  return { obeyed: false, note: reason ?? cause };
}

export function controlAgent(client: Client, agent: string, options: CommandOptions = {}): AgentControl {
  const command = async (type: string, body: unknown = {}): Promise<Acknowledgement> => {
    const id = await sendCommand(client, agent, { type, body }, options);
    return answerIn(await client.settled(id, { signal: options.signal }))!;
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
