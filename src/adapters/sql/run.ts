import type { Message, Subscription } from "../../client/index.js";
import type { Surroundings } from "../adapter.js";
import { whenAvailable, type ApplyLimits, type Database } from "./database.js";
import type { SendTerms } from "./hand-over.js";
import { Receiver, WINDOW } from "./receiver.js";
import { claimOutbox, runSender } from "./sender.js";

export interface SqlOptions extends SendTerms, ApplyLimits {
  acceptFrom: string[];
  receiveOnly: boolean;
}

export async function runSql(surroundings: Surroundings, database: Database, options: SqlOptions): Promise<void> {
  const { log, signal } = surroundings;
  const { topic, precedence, ttlMs, timeoutMs, foreignKeys, receiveOnly } = options;
  const terms = { topic, precedence, ttlMs };
  const acceptFrom = new Set(options.acceptFrom.map((name) => name.toLowerCase()));
  const applier = database.applier({ timeoutMs, foreignKeys });
  const stopped = new Promise<void>((resolve) => signal.addEventListener("abort", () => resolve()));
  try {
    // A role that may not apply is refused before it makes any table.
    if (acceptFrom.size > 0) await whenAvailable(surroundings, () => applier.apply([]));
    // The application needs the tables even while the gateway is down.
    await whenAvailable(surroundings, () => database.query("SELECT 1"));
    const client = await surroundings.connect();
    const { name, stations, groups } = await client.info();
    const group = [...acceptFrom].find((accepted) => Object.hasOwn(groups, accepted) || accepted === "all");
    if (group)
      throw new Error(
        `--accept-from takes stations, and ${group} is a group. Name each station that may change this database.`,
      );
    for (const unknown of [...acceptFrom].filter((accepted) => !stations.includes(accepted)))
      log.warn({}, `--accept-from names "${unknown}", which is no station of this net`);
    // A topic has one consumer, so this also keeps a second adapter away from the outbox.
    const subscribe = (): Subscription<Message> => client.consume(topic, { window: WINDOW, signal });
    const messages = subscribe();
    await messages.ready;
    const after = receiveOnly ? undefined : await whenAvailable(surroundings, () => claimOutbox(database, name, terms));
    log.info({ topic, database: database.name }, "adapter is ready");
    await Promise.race([
      stopped,
      new Receiver(surroundings, acceptFrom, applier).run(messages, subscribe),
      ...(after === undefined ? [] : [runSender(surroundings, database, client, terms, after)]),
    ]);
  } catch (error) {
    // Stopping closes what the two halves are waiting on.
    if (!signal.aborted) throw error;
  } finally {
    await applier.close();
  }
}
