// Records between two gateways outside any stream: pings, challenges, and where a listener is.
export { Peers } from "./peers.js";
