type Listed = { agent: string; state: string };

const hasEnded = ({ state }: Listed): boolean => ["stopped", "finished", "failed"].includes(state);

/** Sorts agents by name, with those that have ended last. */
export const agentOrder = (a: Listed, b: Listed): number =>
  Number(hasEnded(a)) - Number(hasEnded(b)) || a.agent.localeCompare(b.agent);
