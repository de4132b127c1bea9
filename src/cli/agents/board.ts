import type { AgentReport } from "../../client/index.js";
import { agentOrder } from "../../common/agent-order.js";
import { BoundedMap } from "../../common/bounded-map.js";
import { table } from "../../terminal/table.js";

const HEADINGS = ["AGENT", "STATE", "ITINERARY", "LATEST"];
const MAX_AGENTS = 4096;

const stateOf = ({ state, vocal }: AgentReport): string => (vocal ? state : `${state}, quiet`);

/** The stop that it is at, or on its way to, is in brackets. */
const itineraryOf = ({ itinerary, stop }: AgentReport): string =>
  itinerary.map((station, index) => (index === stop ? `[${station}]` : station)).join(" > ");

function latestOf({ type, station, note, command }: AgentReport): string {
  const what = command?.obeyed === false ? "refused a command" : type.replace(/^agent\./, "");
  return `${what} ${type === "agent.departed" ? "from" : "at"} ${station}${note ? `: ${note}` : ""}`;
}

export const cellsOf = (report: AgentReport): string[] => [
  report.agent,
  stateOf(report),
  itineraryOf(report),
  latestOf(report),
];

/** The latest word from each agent. */
export class Board {
  private readonly reports = new BoundedMap<string, AgentReport>(MAX_AGENTS);

  take(report: AgentReport): void {
    this.reports.set(report.agent, report);
  }

  /** No more than fits, with the agents that have ended last. */
  lines(height: number): string[] {
    if (this.reports.size === 0) return ["No agent has been heard yet."];
    const all = [...this.reports.values()].sort(agentOrder);
    const shown = all.length < height ? all : all.slice(0, Math.max(height - 2, 0));
    const more = shown.length < all.length ? [`and ${all.length - shown.length} more`] : [];
    return [...table([HEADINGS, ...shown.map(cellsOf)]), ...more];
  }
}
