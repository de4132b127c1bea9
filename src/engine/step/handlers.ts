import type { Handlers } from "../base/index.js";
import type { Courier } from "./courier.js";
import { describe, describeRoster } from "./info.js";
import type { Modules } from "./modules.js";

/** A handler for each method: its module's, or one here if it needs several modules. A missing one does not compile. */
export function handlersOf(modules: Modules, courier: Courier, version: string): Handlers {
  const { membership, links, picture, peers, journal, outbox, inbox, requests, listeners } = modules;
  return {
    ...membership.methods,
    ...links.methods,
    ...picture.methods,
    ...peers.methods,
    ...journal.methods,
    ...outbox.methods,
    ...inbox.methods,
    ...listeners.methods,
    ...requests.methods,
    info: (_, { application }) => describe(modules, version, application),
    roster: () => describeRoster(modules),
    export: (params) => courier.export(params),
    import: (params) => courier.import(params),
    resend: (params, { application }) => {
      const message = outbox.sending.resend(params, application);
      modules.followEvents();
      return outbox.statuses.of(message);
    },
  };
}
