export { audit } from "./audit.js";
export { carryForward } from "./carry-forward.js";
export { rebuild } from "./rebuild.js";
export { Restored } from "./restored.js";
