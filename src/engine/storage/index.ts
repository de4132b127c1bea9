// Tables on the store, the budget for room, eviction, and reading a damaged store.
export { bodyFootprint, Budget, footprint, PAGE_BYTES, SETTLED_SHARE, SHARES } from "./budget.js";
export { Bundler, Unbundled } from "./bundles.js";
export { COUNTERS, readCounters, type Counters } from "./counters.js";
export { mayLack, type DamagedStore, type Gap, type NewStore } from "./damaged-store.js";
export { EvictableTable } from "./evictable-table.js";
export { EVICTION_QUEUES, EvictionQueue, rebuildEvictionQueues } from "./eviction-queue.js";
export { END, keyOf, nameKey, numberOf, stationKey } from "./keys.js";
export { NumberedTable, type Numbered } from "./numbered-table.js";
export { RebuildContext, type StoredModule } from "./rebuild-context.js";
export { listOf, storedAs, structOf } from "./record-layout.js";
export { Storage } from "./storage.js";
export { isReadableFormat, STORE_FORMAT, type Store, type Tx } from "./store.js";
export { OLD_STREAM_ROOM, Sweep } from "./sweep.js";
export { codec, decodeRecord, defineTable, encodeRecord, type TableSpec } from "./table-spec.js";
export { MissingRecord, Table } from "./table.js";
