import {
  answerIn,
  JsonText,
  listAgents,
  sendCommand,
  type AgentReport,
  type AgentState,
  type Client,
} from "../client/index.js";
import { BoundedMap } from "../common/bounded-map.js";
import { statusIfKnown } from "../common/status-if-known.js";
import type { AgentAction, AgentRow, Order } from "./api.js";
import { badRequest } from "./http-error.js";
import { Roll } from "./roll.js";

const MAX_ORDERS = 1024;
const MAX_SHOWN = 50;
/** A card shows this many of the latest orders. */
const SHOWN_ORDERS = 5;
const STATE_AFTER: Partial<Record<AgentAction, AgentState>> = {
  pause: "paused",
  resume: "running",
  suspend: "suspended",
  stop: "stopped",
};
const LOST = { obeyed: false, unanswered: "cancelled", note: "the gateway no longer has its status" } as const;

interface Given {
  order: Order;
  /** So that a later agent of the same name does not show it. */
  startId: string | undefined;
  /** The count of the agent's latest event in the picture: when the order was given, and then when it was answered. */
  counts: { given: number; answered?: number };
  answeredAtMs?: number;
}

/** The agents in the picture, and the answers to this console's commands. */
export class Agents {
  readonly roll = new Roll();
  /** By the id of the command's message, oldest first. */
  private readonly given = new BoundedMap<string, Given>(MAX_ORDERS);

  async list(client: Client, filter: string): Promise<{ rows: AgentRow[]; total: number }> {
    await this.readAnswers(client);
    const wanted = filter.trim().toLowerCase();
    const matching = (await listAgents(client)).filter(({ agent }) => agent.toLowerCase().includes(wanted));
    return { rows: matching.slice(0, MAX_SHOWN).map((report) => this.rowOf(report)), total: matching.length };
  }

  /** Does not wait for the answer, which can take minutes. It then shows in `list`. */
  async order(client: Client, agent: string, action: AgentAction, params = "{}"): Promise<void> {
    const known = (await listAgents(client)).find((report) => report.agent === agent);
    if (!known) throw badRequest("No such agent has been heard in the last hour.");
    const id = await sendCommand(client, agent, commandFor(action, params), { source: "console" });
    this.given.set(id, { order: { id, action }, startId: known.startId, counts: { given: known.count ?? 0 } });
  }

  actionOf(id: string): AgentAction | undefined {
    return this.given.get(id)?.order.action;
  }

  /** Answers are read from the outbox, so they outlast a restart of the gateway. An expired command can still pass. */
  async readAnswers(client: Client): Promise<void> {
    const open = [...this.given.values()].filter(
      ({ order: { answer } }) => !answer || (answer.unanswered && answer !== LOST),
    );
    const statuses = await Promise.all(open.map(({ order }) => statusIfKnown(client, order.id)));
    const answers = statuses.map((status) => (status ? answerIn(status) : LOST));
    const reports = answers.some((answer) => answer?.obeyed) ? await listAgents(client) : [];
    for (const [index, given] of open.entries()) {
      if (given.answeredAtMs !== undefined) continue;
      const answer = answers[index];
      Object.assign(given.order, { answer, waitsBecause: answer ? undefined : statuses[index]?.recipients[0]?.reason });
      if (!answer?.obeyed) continue;
      given.answeredAtMs = performance.now();
      given.counts.answered = reports.find(({ startId }) => startId === given.startId)?.count;
    }
  }

  private rowOf(report: AgentReport): AgentRow {
    const own = [...this.given.values()].filter(({ startId }) => startId === report.startId);
    const orders = own.slice(-SHOWN_ORDERS).map(({ order }) => order);
    const row: AgentRow = { ...report, orders, roll: this.roll.about(report) };
    const reported = own.findIndex(({ order }) => order.id === report.command?.id);
    const isOwnAnswer = reported >= 0;
    for (const given of own.slice(reported + 1))
      if (given.order.answer?.obeyed && (isOwnAnswer || isNewerThan(report, given))) obey(row, given.order.action);
    return row;
  }
}

/** On a lossy link, an answer can arrive long before the picture has the state that followed from it. */
function isNewerThan({ count = 0, ageMs, command }: AgentReport, { counts, answeredAtMs = 0 }: Given): boolean {
  if (count <= counts.given) return true;
  // Somebody else has given a command since, and that may have been the later one.
  if (command) return false;
  return count <= (counts.answered ?? 0) || performance.now() - ageMs <= answeredAtMs;
}

function obey(row: AgentRow, action: AgentAction): void {
  if (action === "quiet" || action === "vocal") row.vocal = action === "vocal";
  // An agent that is moving or has ended stays so, whatever it is told.
  if (["running", "paused", "suspended"].includes(row.state)) row.state = STATE_AFTER[action] ?? row.state;
}

function commandFor(action: AgentAction, params: string): { type: string; body: unknown } {
  if (action === "retask") return { type: "command.retask", body: new JsonText(`{"params":${params}}`) };
  if (action === "quiet" || action === "vocal") return { type: "command.vocal", body: { on: action === "vocal" } };
  return { type: "command.control", body: { action } };
}
