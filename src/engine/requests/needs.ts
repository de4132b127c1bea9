import type { Connections, Context } from "../base/index.js";
import type { Inbox } from "../inbox/index.js";
import type { Directory } from "../membership/index.js";
import type { Outbox } from "../outbox/index.js";

export interface RequestsNeeds {
  context: Context;
  connections: Connections;
  directory: Directory;
  outbox: Outbox;
  inbox: Inbox;
}
