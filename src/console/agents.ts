import { controlAgent, JsonText, type Acknowledgement, type AgentControl } from "../client/index.js";
import type { AgentReport, Client } from "../client/index.js";
import { agentOrder } from "../common/agent-order.js";
import { BoundedMap } from "../common/bounded-map.js";
import type { AgentAction, AgentRow } from "./api.js";
import { badRequest } from "./http-error.js";

const MAX_AGENTS = 1024;
const MAX_SHOWN = 50;
/** Otherwise a command for an agent that has ended would wait for the next one of that name. */
const ORDER_TTL_MS = 3_600_000;

interface Known {
  report: AgentReport;
  heardAtMs: number;
  order?: AgentRow["order"];
}

/** The latest word from each agent, and the answers to this console's commands. */
export class Agents {
  private readonly known = new BoundedMap<string, Known>(MAX_AGENTS);

  take(report: AgentReport): void {
    const order = report.type === "agent.started" ? undefined : this.known.get(report.agent)?.order;
    this.known.set(report.agent, { report, heardAtMs: performance.now(), order });
  }

  list(filter: string): { rows: AgentRow[]; total: number } {
    const matching = [...this.known.values()]
      .filter(({ report }) => report.agent.toLowerCase().includes(filter.trim().toLowerCase()))
      .sort((a, b) => agentOrder(a.report, b.report));
    const rows = matching
      .slice(0, MAX_SHOWN)
      .map(({ report, heardAtMs, order }) => ({ ...report, order, ageMs: Math.round(performance.now() - heardAtMs) }));
    return { rows, total: matching.length };
  }

  /** Returns at once, since the answer can take minutes. It then shows in `list`. */
  order(client: Client, agent: string, action: AgentAction, params = "{}"): void {
    const known = this.known.get(agent);
    if (!known) throw badRequest("No such agent has been heard. Call the roll.");
    const order: AgentRow["order"] = (known.order = { action });
    give(controlAgent(client, agent, { source: "console", ttlMs: ORDER_TTL_MS }), action, params).then(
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
