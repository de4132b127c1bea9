// Named listeners: locations, claims, unicast events and moves.
export { Listeners } from "./listeners.js";
export { LISTENER_TABLES, rebuildListeners } from "./tables.js";
