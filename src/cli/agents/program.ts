import { Argument, InvalidArgumentError, Option } from "commander";
import { orUndefined } from "../../common/or-undefined.js";
import { duration } from "../support/arguments.js";
import { add, type Declaration, JSON_HELP } from "../support/declare.js";

const CONTROLS = [
  ["stop", "end an agent for good"],
  ["pause", "hold an agent's task where it is"],
  ["suspend", "abort an agent's task, to begin again on resume"],
  ["resume", "let a paused or suspended agent go on"],
] as const;

const orders = (): Promise<typeof import("./order.js")> => import("./order.js");

export function addAgents(program: Declaration): void {
  const agents = add(
    program,
    "agents",
    "watch agents, or command one",
    "wilco agents",
    "wilco agents pause sentinel/bridge",
  )
    .option("--for <time>", "stop watching after this long, such as 10s", duration)
    // Watching never transmits, so this changes nothing.
    .addOption(new Option("--no-roll-call").hideHelp())
    .reports(async () => (await import("./monitor.js")).monitor, "print JSON, one event a line");
  const addOrder = (name: string, description: string, rest = ""): Declaration =>
    add(agents, `${name} <agent>`, description, `wilco agents ${name} sentinel/bridge${rest}`)
      .option("--ttl <time>", "let the command expire after this long, such as 90s (default: 1h)", duration)
      .option("--json", JSON_HELP)
      .inherits("json");
  for (const [action, description] of CONTROLS) {
    addOrder(action, description).runs(async () => (await orders()).control(action));
  }
  addOrder("vocal", "turn an agent's checkpoints and own multicast events on or off", " off")
    .addArgument(new Argument("<state>").choices(["on", "off"]))
    .runs(async () => (await orders()).vocal);
  addOrder("retask", "change some of an agent's parameters", ` '{"threshold":5}'`)
    .argument("<params>", "a JSON object", jsonObjectText)
    .runs(async () => (await orders()).retask);
}

/** Kept as text, so that no number is rounded. */
function jsonObjectText(text: string): string {
  if (text.trimStart().startsWith("{") && orUndefined((): unknown => JSON.parse(text))) return text;
  throw new InvalidArgumentError(`Give a JSON object, such as '{"threshold":5}'.`);
}
