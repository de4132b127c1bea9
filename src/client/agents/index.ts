export { answerIn, controlAgent, sendCommand, type AgentControl, type CommandOptions } from "./command.js";
export { followAgents, type FollowOptions } from "./follow.js";
export { hostAgents } from "./host.js";
export { listAgents } from "./states.js";
export type * from "./types.js";
