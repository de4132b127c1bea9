import {
  controlAgent,
  JsonText,
  listAgents,
  type Acknowledgement,
  type AgentControl,
  type Client,
} from "../client/index.js";
import { BoundedMap } from "../common/bounded-map.js";
import type { AgentAction, AgentRow } from "./api.js";
import { badRequest } from "./http-error.js";

const MAX_ORDERS = 1024;
const MAX_SHOWN = 50;

/** The agents in the picture, and the answers to this console's commands. */
export class Agents {
  /** By `startId`, so that a later agent of the same name does not show them. */
  private readonly orders = new BoundedMap<string | undefined, AgentRow["order"]>(MAX_ORDERS);

  async list(client: Client, filter: string): Promise<{ rows: AgentRow[]; total: number }> {
    const wanted = filter.trim().toLowerCase();
    const matching = (await listAgents(client)).filter(({ agent }) => agent.toLowerCase().includes(wanted));
    const rows = matching.slice(0, MAX_SHOWN).map((report) => ({ ...report, order: this.orders.get(report.startId) }));
    return { rows, total: matching.length };
  }

  /** Does not wait for the answer, which can take minutes. It then shows in `list`. */
  async order(client: Client, agent: string, action: AgentAction, params = "{}"): Promise<void> {
    const known = (await listAgents(client)).find((report) => report.agent === agent);
    if (!known) throw badRequest("No such agent has been heard in the last hour.");
    const order: AgentRow["order"] = { action };
    this.orders.set(known.startId, order);
    give(controlAgent(client, agent, { source: "console" }), action, params).then(
      (answer) => (order.answer = answer),
      ({ message }: Error) => (order.answer = { obeyed: false, note: `${message} The outbox says if it was sent.` }),
    );
  }
}

function give(control: AgentControl, action: AgentAction, params: string): Promise<Acknowledgement> {
  if (action === "retask") return control.command("command.retask", new JsonText(`{"params":${params}}`));
  if (action === "quiet" || action === "vocal") return control.vocal(action === "vocal");
  return control[action]();
}
