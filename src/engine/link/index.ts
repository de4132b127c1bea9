// Frames: receiving them, and cutting, sending and acknowledging parcels on radios and IP.
export { reportFrame } from "./frame-report.js";
export { BLANK_FRAME } from "./frame-writer.js";
export { LinkLayer } from "./link-layer.js";
export { unknownLink } from "./link-tools.js";
export type { Cast, CastSupply, NextCast } from "./multicast-sender.js";
export { Paths } from "./paths.js";
export { Port } from "./port.js";
export type { ReceivedParcel, Supply, Terms } from "./supply.js";
export { LINK_TABLES, onClock, rebuildAirtime } from "./tables.js";
