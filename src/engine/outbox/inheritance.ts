import { isDeepStrictEqual } from "node:util";
import { covers } from "../../../protocol/grant.js";
import type { Topic } from "../../../protocol/topic.js";
import { JOB_CHUNK, type Grants, type Jobs, type Work } from "../base/index.js";
import type { Storage, Table } from "../storage/index.js";
import { senderOf, type OwnedLane } from "./message.js";
import type { Messages } from "./messages.js";
import type { OutStreams } from "./out-streams.js";
import { OUTBOX_TABLES, type GrantChange, type GrantHistory, type SendingRights } from "./tables.js";

/** How closely the rights name this topic or source: 0 if they do not cover it, and most if they name it in full. */
function closeness({ topics, sources }: SendingRights, topic: Topic): number {
  if (topic.kind === "gateway") return 0;
  const [patterns, name] = topic.kind === "event" ? [sources, topic.source] : [topics, topic.name];
  const matching = patterns.filter((pattern) => covers([pattern], name));
  return Math.max(0, ...matching.map((pattern) => (pattern.endsWith("*") ? pattern.length : Infinity)));
}

/**
 * The application that the change gives this topic or source to, if no other names it as closely. An earlier heir that
 * has lost the topic keeps what it inherited, as it keeps what it sent.
 */
function heirTo({ topic, application }: OwnedLane, { before, after }: GrantChange): string | undefined {
  const holder = after.find((rights) => rights.application === application);
  if (application !== undefined && !(holder && closeness(holder, topic) > 0)) return undefined;
  const closest = Math.max(1, ...after.map((rights) => closeness(rights, topic)));
  const [heir, rival] = after.filter((rights) => closeness(rights, topic) === closest);
  const hadIt = before.some((rights) => rights.application === heir?.application && closeness(rights, topic) > 0);
  return rival || hadIt ? undefined : heir?.application;
}

/** The applications that have a pattern which they lacked before. */
function gainers({ before, after }: GrantChange): string[] {
  const hasGained = ({ application, topics, sources }: SendingRights): boolean => {
    const old = before.find((rights) => rights.application === application);
    return topics.some((each) => !old?.topics.includes(each)) || sources.some((each) => !old?.sources.includes(each));
  };
  return after.filter(hasGained).map(({ application }) => application);
}

/**
 * Gives an application what was sent through wilco.sock on a topic or as a source, when it is given that topic or source
 * and no other names it as closely. So a program can move to a socket of its own, and go on with its keys, statuses and
 * order. What was inherited passes on again, so an application with `*` keeps nothing from one that is added after it.
 */
export class Inheritance {
  private readonly table: Table<GrantHistory>;

  constructor(
    private readonly storage: Storage,
    private readonly grants: Grants,
    private readonly jobs: Jobs,
    private readonly messages: Messages,
    private readonly streams: OutStreams,
  ) {
    this.table = storage.open(OUTBOX_TABLES.grantHistory);
    for (const change of this.history.unfinished) this.start(change);
  }

  /** Compares the grants with those that the store last ran with. */
  followGrants(): void {
    const { rights, unfinished } = this.history;
    const after = [...this.grants.all].map(([application, { topics, events }]) => {
      return { application, topics: topics.send, sources: events.be };
    });
    if (isDeepStrictEqual(rights, after)) return;
    const change = { before: rights ?? after, after, end: this.storage.counters.nextMessage };
    const hasWork = change.end > 0 && gainers(change).length > 0;
    this.table.put("", { rights: after, unfinished: hasWork ? [...unfinished, change] : unfinished });
    if (!hasWork) return;
    this.streams.passOn((lane) => heirTo(lane, change));
    this.start(change);
  }

  private get history(): GrantHistory {
    return this.table.get("") ?? { rights: [], unfinished: [] };
  }

  /** The heirs' calls wait, so that none is answered from half of its inheritance. */
  private start(change: GrantChange): void {
    const heirs = new Set<string | undefined>(gainers(change));
    this.jobs.add({ work: this.passOn(change), blocks: (_, { application }) => heirs.has(application) });
  }

  /** After a power cut this starts again, and passes over what it has done. */
  private *passOn(change: GrantChange): Work<{ count: number }> {
    let count = 0;
    for (let last = -1; ; yield) {
      const numbers = this.messages.numbersAfter(last, JOB_CHUNK).filter((number) => number < change.end);
      if (numbers.length === 0) break;
      last = numbers.at(-1)!;
      for (const message of numbers.map((number) => this.messages.numbered(number))) {
        const heir = senderOf(message) === undefined ? heirTo(message, change) : undefined;
        if (heir === undefined) continue;
        this.messages.passOn(message, heir);
        count++;
      }
    }
    const { rights, unfinished } = this.history;
    this.table.put("", { rights, unfinished: unfinished.slice(1) });
    return { count };
  }
}
