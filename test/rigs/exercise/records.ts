import type { Status } from "../../../protocol/api/types.js";
import type { Entry, Station, World } from "../../../src/sim/index.js";

/** Grows as the world runs. Calls to `info` are left out: they are large, and the oracle does not read them. */
export function recordHistory(world: World): Entry[] {
  const history: Entry[] = [];
  const skipped = new Set<number>();
  world.observe((entry) => {
    if (entry.kind === "call" && entry.call.method === "info") skipped.add(entry.ticket);
    else if (entry.kind !== "answer" || !skipped.delete(entry.ticket)) history.push(entry);
  });
  return history;
}

export async function outboxOf(station: Station): Promise<Status[]> {
  const statuses: Status[] = [];
  let after: string | undefined;
  do {
    const page = await station.call("outbox", { after });
    statuses.push(...page.messages);
    after = page.next;
  } while (after !== undefined);
  return statuses;
}
