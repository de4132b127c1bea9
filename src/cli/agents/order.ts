import { controlAgent, JsonText, type Acknowledgement, type AgentControl } from "../../client/index.js";
import { ownName } from "../support/own-name.js";
import { withClient, type StationOptions } from "../support/station.js";
import { withLiveLine } from "../../terminal/live-line.js";
import { print, printJson } from "../../terminal/terminal.js";

type OrderOptions = StationOptions & { ttl?: number };

function order(
  agent: string,
  what: string,
  options: OrderOptions,
  give: (control: AgentControl) => Promise<Acknowledgement>,
): Promise<void> {
  return withClient(options, async (client) => {
    const answer = await withLiveLine(async (show) => {
      show(`Looking for ${agent}.`);
      // A command for a mistyped name would wait until it expired.
      await client.locate(agent);
      show(`Waiting for ${agent} to acknowledge.`);
      return give(
        controlAgent(client, agent, { ttlMs: options.ttl, source: await ownName(client, options, "control") }),
      );
    });
    if (options.json) await printJson({ agent, ...answer });
    if (answer.unanswered) throw new Error(`${agent} did not answer "${what}": ${answer.note}`);
    if (!answer.obeyed) throw new Error(`${agent} did not obey "${what}": ${answer.note}`);
    if (!options.json) await print(`${agent} acknowledged "${what}".`);
  });
}

export function retask(agent: string, params: string, options: OrderOptions): Promise<void> {
  return order(agent, "retask", options, (commands) =>
    commands.command("command.retask", new JsonText(`{"params":${params}}`)),
  );
}

export const control = (action: "stop" | "pause" | "suspend" | "resume") => (agent: string, options: OrderOptions) =>
  order(agent, action, options, (commands) => commands[action]());

export const vocal = (agent: string, state: string, options: OrderOptions): Promise<void> =>
  order(agent, `vocal ${state}`, options, (commands) => commands.vocal(state === "on"));
