import { controlAgent, JsonText, type Acknowledgement, type AgentControl } from "../../client/index.js";
import { withClient, type StationOptions } from "../support/station.js";
import { withLiveLine } from "../../terminal/live-line.js";
import { print, printJson } from "../../terminal/terminal.js";

export type OrderOptions = StationOptions & { ttl?: number };

export function order(
  agent: string,
  what: string,
  options: OrderOptions,
  give: (control: AgentControl) => Promise<Acknowledgement>,
): Promise<void> {
  return withClient(options, async (client) => {
    const answer = await withLiveLine(async (show) => {
      show(`Looking for ${agent}.`);
      // A command for a mistyped name would wait for ever.
      await client.locate(agent);
      show(`Waiting for ${agent} to acknowledge.`);
      return give(controlAgent(client, agent, { ttlMs: options.ttl }));
    });
    if (options.json) await printJson({ agent, ...answer });
    if (!answer.obeyed) throw new Error(`${agent} did not obey "${what}": ${answer.note}`);
    if (!options.json) await print(`${agent} acknowledged "${what}".`);
  });
}

export function retask(agent: string, params: string, options: OrderOptions): Promise<void> {
  return order(agent, "retask", options, (control) =>
    control.command("command.retask", new JsonText(`{"params":${params}}`)),
  );
}
