export { Peers, type Whereabouts } from "./peers.js";
