export { Flood } from "./flood.js";
export { Multicasts } from "./multicast.js";
export { Subscriptions } from "./subscriptions.js";
