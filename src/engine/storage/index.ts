export {
  BACKLOG_TO_ROOM,
  bodyFootprint,
  footprint,
  INBOX_SHARES,
  RECEIVED_BODY_SHARE,
  SENT_BODY_SHARE,
  SETTLED_SHARE,
  SHARES,
} from "./budget.js";
export { BundledTable, SMALL_BYTES, type Bundling } from "./bundled-table.js";
export { Bundler, Unbundled } from "./bundles.js";
export { EvictionQueue, QUEUES } from "./eviction-queue.js";
export { mayLack, RebuildContext, type DamagedStore, type Gap, type Work } from "./rebuild-context.js";
export { asIs, listOf, structOf } from "./record-layout.js";
export { Refusals } from "./refusals.js";
export { isReadableFormat, STORE_FORMAT, type Store, type Tx } from "./store.js";
export { Sweep } from "./sweep.js";
export { codec, keyOf, MissingRecord, numberOf, PREFIXES, Table, Tables, type TableName } from "./table.js";
