import { randomUUID } from "node:crypto";
import { WilcoError, type Client, type InboxEntry, type Outcome, type Page, type Status } from "../client/index.js";
import type { Listing, OutboxQuery, OutboxRow } from "./api.js";

export const PAGE_ROWS = 25;
const SHOWN_RECIPIENTS = 6;
const READ_ROWS = 200;
const MOST_KEPT = 32;
/** A search is repeated only after this many times as long as it took, which bounds its share of the gateway. */
const REST_FACTOR = 20;
const LONGEST_REST_MS = 30_000;
const ATTENTION: Outcome[] = ["fail", "pending", "pass"];

type Filter = Pick<OutboxQuery, "status" | "topic" | "to">;

interface Search<Row> {
  found: Promise<Listing<Row>>;
  staleAtMs: number;
}

/** Pages of the outbox and inbox. */
export class Listings {
  private readonly searches = new Map<string, Search<unknown>>();
  /** The gateway lists oldest first, so reading backwards goes stretch by stretch. These are where they start. */
  private readonly stretches: (string | undefined)[] = [undefined];
  private surveying: Promise<void> | undefined;

  async outbox(client: Client, { oldestFirst, page, ...filter }: OutboxQuery): Promise<Listing<OutboxRow>> {
    const { rows, next } = await this.paced(["outbox", filter, oldestFirst, page], () =>
      oldestFirst
        ? fill((after, limit) => client.outbox({ ...filter, after, limit }), page)
        : this.backwards(client, filter, page),
    );
    // Which messages are listed may lag. What is said of each does not.
    const statuses = await Promise.all(rows.map(({ id }) => client.status(id).catch(unlessForgotten)));
    return { rows: statuses.flatMap((status) => (status ? rowOf(status, filter.to) : [])), next };
  }

  inbox(client: Client, { topic, page }: { topic?: string; page?: string }): Promise<Listing<InboxEntry>> {
    return this.paced(["inbox", topic, page], () =>
      fill((after, limit) => client.inbox({ topic, after, limit }), page),
    );
  }

  private paced<Row>(question: unknown[], search: () => Promise<Listing<Row>>): Promise<Listing<Row>> {
    const key = JSON.stringify(question);
    const kept = this.searches.get(key) as Search<Row> | undefined;
    const startedAtMs = performance.now();
    if (kept && startedAtMs < kept.staleAtMs) return kept.found;
    const fresh: Search<Row> = { found: search(), staleAtMs: Infinity };
    const restMs = (): number => Math.min(REST_FACTOR * (performance.now() - startedAtMs), LONGEST_REST_MS);
    fresh.found.then(
      () => (fresh.staleAtMs = performance.now() + restMs()),
      () => (fresh.staleAtMs = 0),
    );
    this.searches.delete(key);
    if (this.searches.set(key, fresh).size > MOST_KEPT) this.searches.delete(this.searches.keys().next().value!);
    return fresh.found;
  }

  /** `page` is a stretch, and the message in it that the previous page ended with. */
  private async backwards(client: Client, filter: Filter, page = ""): Promise<Listing<{ id: string }>> {
    await (this.surveying ??= this.survey(client).finally(() => (this.surveying = undefined)));
    const [, from = Infinity, endedWith] = /^(\d+) (.+)$/.exec(page) ?? [];
    const found: { id: string; stretch: number }[] = [];
    let stretch = Math.min(Number(from), this.stretches.length - 1);
    for (; stretch >= 0 && found.length <= PAGE_ROWS; stretch--) {
      const shown = new Set([endedWith, ...found.map(({ id }) => id)]);
      const ids = await this.read(client, filter, stretch, shown);
      found.push(...ids.reverse().map((id) => ({ id, stretch })));
    }
    const last = found.length > PAGE_ROWS ? found[PAGE_ROWS - 1] : undefined;
    return { rows: found.slice(0, PAGE_ROWS), next: last && `${last.stretch} ${last.id}` };
  }

  /** A stretch is what the gateway looks through in one call, so a search for a topic that nothing has finds its end. */
  private async survey(client: Client): Promise<void> {
    for (const topic = randomUUID(); ;) {
      const { next } = await client.outbox({ topic, after: this.stretches.at(-1) });
      if (next === undefined) return;
      this.stretches.push(next);
    }
  }

  /** The matches from the start of a stretch, up to one that is shown already or to the stretch's end at least. */
  private async read(client: Client, filter: Filter, stretch: number, shown: Set<unknown>): Promise<string[]> {
    const ids: string[] = [];
    for (let after = this.stretches[stretch]; ;) {
      const { messages, next } = await client.outbox({ ...filter, after, limit: READ_ROWS });
      for (const { id } of messages) {
        if (shown.has(id)) return ids;
        ids.push(id);
      }
      if (next === undefined || messages.length < READ_ROWS) return ids;
      after = next;
    }
  }
}

async function fill<Row>(
  read: (after: string | undefined, limit: number) => Promise<Page<Row>>,
  next: string | undefined,
): Promise<Listing<Row>> {
  const rows: Row[] = [];
  do {
    const page = await read(next, PAGE_ROWS - rows.length);
    rows.push(...page.messages);
    next = page.next;
  } while (next !== undefined && rows.length < PAGE_ROWS);
  return { rows, next };
}

function unlessForgotten(error: unknown): undefined {
  if (!(error instanceof WilcoError && error.code === "unknown_message")) throw error;
}

function rowOf(status: Status, sought: string | undefined): OutboxRow {
  const tally = { pending: 0, pass: 0, fail: 0 };
  for (const recipient of status.recipients) tally[recipient.status]++;
  const rank = ({ name, status }: Status["recipients"][number]): number =>
    name === sought ? -1 : ATTENTION.indexOf(status);
  const recipients = status.recipients.toSorted((a, b) => rank(a) - rank(b)).slice(0, SHOWN_RECIPIENTS);
  return { ...status, recipients, tally };
}
