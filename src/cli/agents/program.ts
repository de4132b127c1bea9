import { Argument, InvalidArgumentError } from "commander";
import { duration } from "../support/arguments.js";
import { Declaration, JSON_HELP } from "../support/declare.js";
import type { OrderOptions } from "./order.js";

const CONTROLS = [
  ["stop", "end an agent for good"],
  ["pause", "hold an agent's task where it is"],
  ["suspend", "abort an agent's task, to begin again on resume"],
  ["resume", "let a paused or suspended agent go on"],
] as const;

const orders = (): Promise<typeof import("./order.js")> => import("./order.js");

export function addAgents(program: Declaration): void {
  const agents = program
    .add("agents", "watch agents, or command one", "wilco agents", "wilco agents pause sentinel/bridge")
    .option("--for <time>", "stop watching after this long, such as 10s", duration)
    .option("--no-roll-call", "transmit nothing; agents appear with their next event")
    .reports(async () => (await import("./monitor.js")).monitor, "print JSON, one event a line");
  const addOrder = (name: string, description: string, rest = ""): Declaration =>
    agents
      .add(`${name} <agent>`, description, `wilco agents ${name} sentinel/bridge${rest}`)
      .option("--ttl <time>", "let the command expire after this long, such as 90s", duration)
      .option("--json", JSON_HELP)
      .inherits("json");
  for (const [action, description] of CONTROLS) {
    addOrder(action, description).action(async (agent: string, options: OrderOptions) => {
      await (await orders()).order(agent, action, options, (control) => control[action]());
    });
  }
  addOrder("vocal", "turn an agent's checkpoints and own multicast events on or off", " off")
    .addArgument(new Argument("<state>").choices(["on", "off"]))
    .action(async (agent: string, state: string, options: OrderOptions) => {
      await (await orders()).order(agent, `vocal ${state}`, options, (control) => control.vocal(state === "on"));
    });
  addOrder("retask", "change some of an agent's parameters", ` '{"threshold":5}'`)
    .argument("<params>", "a JSON object", jsonObjectText)
    .runs(async () => (await orders()).retask);
}

/** Kept as text, so that no number is rounded. */
function jsonObjectText(text: string): string {
  try {
    JSON.parse(text);
    if (text.trimStart().startsWith("{")) return text;
  } catch {
    // The same advice serves for both mistakes.
  }
  throw new InvalidArgumentError(`Give a JSON object, such as '{"threshold":5}'.`);
}
