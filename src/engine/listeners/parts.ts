import type { Connections, Context } from "../base/index.js";
import type { Inbox } from "../inbox/index.js";
import type { Reachability } from "../link/index.js";
import type { Directory, Membership } from "../membership/index.js";
import type { Flood, Publisher, Subscriptions } from "../multicast/index.js";
import type { EventOutbox } from "../outbox/index.js";
import type { Peers } from "../peers/index.js";
import type { Picture } from "../picture/index.js";
import type { Storage } from "../storage/index.js";
import type { Heirs } from "./heirs.js";
import type { Locations } from "./locations.js";
import type { Residents } from "./residents.js";

/** What the parts of this module share: the modules below it, and its own tables of locations and residents. */
export interface ListenerParts {
  context: Context;
  storage: Storage;
  connections: Connections;
  membership: Membership;
  directory: Directory;
  reach: Reachability;
  flood: Flood;
  subscriptions: Subscriptions;
  publisher: Publisher;
  picture: Picture;
  peers: Peers;
  outbox: EventOutbox;
  inbox: Inbox;
  heirs: Heirs;
  locations: Locations;
  residents: Residents;
}
