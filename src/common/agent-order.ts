import type { AgentReport } from "../client/index.js";

const hasEnded = ({ state }: AgentReport): boolean => ["stopped", "finished", "failed"].includes(state);

/** By name, with the agents that have ended last. */
export const agentOrder = (a: AgentReport, b: AgentReport): number =>
  Number(hasEnded(a)) - Number(hasEnded(b)) || a.agent.localeCompare(b.agent);
