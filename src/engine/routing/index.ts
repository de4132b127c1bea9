// The next hop to each station, its cost, and what beacons say.
export { METRIC_MS } from "./adjacency.js";
export { LinkRouter } from "./link-router.js";
export { Router, type Way } from "./router.js";
