import type { Entry } from "../../../protocol/api/journal-types.js";
import type { Given } from "../../../src/sim/calls.js";
import { textOf, type Connection, type Station } from "../../../src/sim/index.js";

/** Every page. */
export async function entriesOf(reader: Station | Connection, query: Given<"journal"> = {}): Promise<Entry[]> {
  const entries: Entry[] = [];
  let { after } = query;
  do {
    const page = await reader.call("journal", { limit: 1000, ...query, after });
    entries.push(...page.entries);
    after = page.next;
  } while (after !== undefined);
  return entries;
}

/** An entry in a few words, such as "sent move" or "verdict expired". */
export function brief({ kind, body, action, cause, status }: Entry): string {
  return `${kind} ${action ?? cause ?? status ?? (body ? textOf(body) : "-")}`;
}

export const briefsOf = async (...args: Parameters<typeof entriesOf>) => (await entriesOf(...args)).map(brief);
