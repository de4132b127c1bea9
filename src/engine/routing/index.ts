// The next hop to each station, its cost, and what beacons say.
export { LinkRouter, METRIC_MS } from "./link-router.js";
export { RouteTable } from "./route-table.js";
export { Router, type Way } from "./router.js";
export { shortestIntervalMs } from "./trickle.js";
