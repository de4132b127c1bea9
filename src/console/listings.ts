import {
  answerIn,
  type Client,
  type InboxEntry,
  type Page,
  type RecipientStatus,
  type Status,
} from "../client/index.js";
import { BoundedMap } from "../common/bounded-map.js";
import { statusIfKnown } from "../common/status-if-known.js";
import type { Agents } from "./agents.js";
import type { Listing, OutboxQuery, OutboxRow, ShownStatus, Standing } from "./api.js";

const PAGE_ROWS = 25;
const SHOWN_RECIPIENTS = 6;
const MAX_KEPT = 32;
/** A search is repeated only after this many times as long as it took, which bounds its share of the gateway. */
const REST_FACTOR = 20;
const MAX_REST_MS = 30_000;
const ATTENTION: Standing[] = ["fail", "pending", "cancelled", "pass"];

type Read<Row> = (after: string | undefined, limit: number) => Promise<Page<Row>>;

interface Search<Row> {
  found: Promise<Listing<Row>>;
  staleAtMs: number;
}

/** Pages of the outbox and inbox. */
export class Listings {
  private readonly searches = new BoundedMap<string, Search<unknown>>(MAX_KEPT);

  constructor(private readonly agents: Agents) {}

  async outbox(client: Client, { oldestFirst, page, ...filter }: OutboxQuery): Promise<Listing<OutboxRow>> {
    const { status, topic, to } = filter;
    const members = to === undefined || !status ? undefined : ((await client.info()).groups[to] ?? [to]);
    const isSought = (name: string): boolean => to === "all" || (members?.includes(name) ?? true);
    const matches = (each: Status): boolean =>
      !status || each.recipients.some((one) => isSought(one.name) && standingOf(each, one) === status);
    const outcome = status === "cancelled" ? "fail" : status;
    const query = { status: outcome, topicContains: topic, to, newestFirst: !oldestFirst };
    const read: Read<Status> = async (after, limit) => {
      const { messages, next } = await client.outbox({ ...query, after, limit });
      return { messages: messages.filter(matches), next };
    };
    const { rows, next } = await this.paced(["outbox", filter, oldestFirst], page, read);
    // Which messages are listed may lag. What is said of each does not.
    const statuses = await Promise.all(rows.map(({ id }) => statusIfKnown(client, id)));
    const shown = await Promise.all(statuses.flatMap((each) => (each ? this.shown(client, each) : [])));
    return { rows: shown.map((each) => rowOf(each, to)), next };
  }

  async shown(client: Client, status: Status): Promise<ShownStatus> {
    const ids = [...new Set(status.recipients.flatMap(({ heldBy }) => heldBy ?? []))];
    const subjects = await Promise.all(
      ids.map(async (id) => [id, (await statusIfKnown(client, id))?.subject] as const),
    );
    const action = this.agents.actionOf(status.id);
    return { ...status, action, refusal: refusalIn(status), holders: Object.fromEntries(subjects) };
  }

  inbox(client: Client, { topic, page }: { topic?: string; page?: string }): Promise<Listing<InboxEntry>> {
    return this.paced(["inbox", topic], page, (after, limit) => client.inbox({ topicContains: topic, after, limit }));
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

/** An agent passes a command that it refuses, so that its later commands are not held. */
function refusalIn(status: Status): string | undefined {
  const answer = status.source !== undefined && status.recipients[0]?.status === "pass" ? answerIn(status) : undefined;
  return answer?.obeyed === false ? answer.note : undefined;
}

function standingOf(message: Status, { status, cause }: RecipientStatus): Standing {
  return cause === "cancelled" ? cause : refusalIn(message) === undefined ? status : "fail";
}

function rowOf(status: ShownStatus, sought: string | undefined): OutboxRow {
  const tally = { pending: 0, pass: 0, fail: 0, cancelled: 0 };
  for (const recipient of status.recipients) tally[standingOf(status, recipient)]++;
  const rank = (recipient: RecipientStatus): number =>
    recipient.name === sought ? -1 : ATTENTION.indexOf(standingOf(status, recipient));
  const recipients = status.recipients.toSorted((a, b) => rank(a) - rank(b)).slice(0, SHOWN_RECIPIENTS);
  return { ...status, recipients, tally };
}
