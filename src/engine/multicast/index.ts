// Best-effort events: publishing, subscriptions, and flooding them through the net.
export { Flood } from "./flood.js";
export { Multicast } from "./multicast.js";
export { Publisher } from "./publisher.js";
export { Subscriptions } from "./subscriptions.js";
