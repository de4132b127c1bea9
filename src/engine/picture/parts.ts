import type { Context } from "../base/index.js";
import type { Directory, Keyring, Sealer } from "../membership/index.js";
import type { Broadcaster, Publisher, Requests, Subscriptions } from "../multicast/index.js";
import type { Router } from "../routing/index.js";
import type { Counters } from "../storage/index.js";
import type { Values } from "./values.js";

/** What the parts of the picture share. */
export interface PictureParts extends Context {
  counters: Pick<Counters, "era" | "forgedUnder">;
  directory: Directory;
  keyring: Keyring;
  sealer: Sealer;
  router: Router;
  broadcaster: Broadcaster;
  requests: Requests;
  publisher: Publisher;
  subscriptions: Subscriptions;
  values: Values;
}
