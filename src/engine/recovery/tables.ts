import { CUSTODY_TABLES, rebuildCustody } from "../custody/index.js";
import { INBOX_TABLES, rebuildInbox } from "../inbox/index.js";
import { JOURNAL_TABLES } from "../journal/index.js";
import { LINK_TABLES, rebuildAirtime } from "../link/index.js";
import { LISTENER_TABLES, rebuildListeners } from "../listeners/index.js";
import { MEMBERSHIP_TABLES } from "../membership/index.js";
import { OUTBOX_TABLES, rebuildOutbox } from "../outbox/index.js";
import {
  COUNTERS,
  EVICTION_QUEUES,
  OLD_STREAM_ROOM,
  rebuildEvictionQueues,
  type StoredModule,
} from "../storage/index.js";

/** The modules that keep something in the store, in the order that they are rebuilt. */
export const STORED_MODULES: StoredModule[] = [
  { tables: MEMBERSHIP_TABLES },
  { tables: OUTBOX_TABLES, rebuild: rebuildOutbox },
  { tables: LISTENER_TABLES, rebuild: rebuildListeners },
  { tables: INBOX_TABLES, rebuild: rebuildInbox },
  { tables: CUSTODY_TABLES, rebuild: rebuildCustody },
  { tables: JOURNAL_TABLES },
  { tables: LINK_TABLES, rebuild: rebuildAirtime },
  {
    tables: { counters: COUNTERS, evictionQueues: EVICTION_QUEUES, oldStreamRoom: OLD_STREAM_ROOM },
    rebuild: rebuildEvictionQueues,
  },
];

/** Every table of the store, with its name. */
export const NAMED_TABLES = STORED_MODULES.flatMap(({ tables }) => Object.entries(tables));
export const TABLES = NAMED_TABLES.map(([, table]) => table);
