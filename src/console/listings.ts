import type { Client, InboxEntry, Outcome, Page, Status } from "../client/index.js";
import { BoundedMap } from "../common/bounded-map.js";
import { statusIfKnown } from "../common/status-if-known.js";
import type { Listing, OutboxQuery, OutboxRow } from "./api.js";

const PAGE_ROWS = 25;
const SHOWN_RECIPIENTS = 6;
const MAX_KEPT = 32;
/** A search is repeated only after this many times as long as it took, which bounds its share of the gateway. */
const REST_FACTOR = 20;
const MAX_REST_MS = 30_000;
const ATTENTION: Outcome[] = ["fail", "pending", "pass"];

type Read<Row> = (after: string | undefined, limit: number) => Promise<Page<Row>>;

interface Search<Row> {
  found: Promise<Listing<Row>>;
  staleAtMs: number;
}

/** Pages of the outbox and inbox. */
export class Listings {
  private readonly searches = new BoundedMap<string, Search<unknown>>(MAX_KEPT);

  async outbox(client: Client, { oldestFirst, page, ...filter }: OutboxQuery): Promise<Listing<OutboxRow>> {
    const read: Read<Status> = (after, limit) => client.outbox({ ...filter, after, limit, newestFirst: !oldestFirst });
    const { rows, next } = await this.paced(["outbox", filter, oldestFirst], page, read);
    // Which messages are listed may lag. What is said of each does not.
    const statuses = await Promise.all(rows.map(({ id }) => statusIfKnown(client, id)));
    return { rows: statuses.flatMap((status) => (status ? rowOf(status, filter.to) : [])), next };
  }

  inbox(client: Client, { topic, page }: { topic?: string; page?: string }): Promise<Listing<InboxEntry>> {
    return this.paced(["inbox", topic], page, (after, limit) => client.inbox({ topic, after, limit }));
  }

  private paced<Row>(question: unknown[], page: string | undefined, read: Read<Row>): Promise<Listing<Row>> {
    const key = JSON.stringify([question, page]);
    const kept = this.searches.get(key) as Search<Row> | undefined;
    const startedAtMs = performance.now();
    if (kept && startedAtMs < kept.staleAtMs) return kept.found;
    const fresh: Search<Row> = { found: fill(read, page), staleAtMs: Infinity };
    const restMs = (): number => Math.min(REST_FACTOR * (performance.now() - startedAtMs), MAX_REST_MS);
    fresh.found.then(
      () => (fresh.staleAtMs = performance.now() + restMs()),
      () => (fresh.staleAtMs = 0),
    );
    this.searches.set(key, fresh);
    return fresh.found;
  }
}

async function fill<Row>(read: Read<Row>, next: string | undefined): Promise<Listing<Row>> {
  const rows: Row[] = [];
  do {
    const page = await read(next, PAGE_ROWS - rows.length);
    rows.push(...page.messages);
    next = page.next;
  } while (next !== undefined && rows.length < PAGE_ROWS);
  return { rows, next };
}

function rowOf(status: Status, sought: string | undefined): OutboxRow {
  const tally = { pending: 0, pass: 0, fail: 0 };
  for (const recipient of status.recipients) tally[recipient.status]++;
  const rank = ({ name, status }: Status["recipients"][number]): number =>
    name === sought ? -1 : ATTENTION.indexOf(status);
  const recipients = status.recipients.toSorted((a, b) => rank(a) - rank(b)).slice(0, SHOWN_RECIPIENTS);
  return { ...status, recipients, tally };
}
