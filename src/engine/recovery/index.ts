// The list of all tables, and rebuilding, checking and restoring a whole store.
export { audit } from "./audit.js";
export { mayHaveUncountedLosses, rebuildStore } from "./rebuild.js";
export { BackupRestorer, carryForward } from "./restore.js";
export { TABLES } from "./tables.js";
