import type { Numbered, NumberedTable, Storage } from "../storage/index.js";
import { countMessage, type Indexed, type SentMessage } from "./message.js";
import type { Shares } from "./shares.js";
import { OUTBOX_TABLES, scopeFor } from "./tables.js";

function* within<Value>(scope: string, records: Iterable<Numbered<Value>>): Generator<Numbered<Value>> {
  for (const record of records) {
    if (record.scope !== scope) return;
    yield record;
  }
}

/**
 * The sent messages by their latest change, and their counts. Each application has indexes of its own, so that its
 * calls never go through another's backlog.
 */
export class Indexes {
  private readonly changes: NumberedTable<number>;
  private readonly evictable: NumberedTable<number>;
  private readonly ownMessages: NumberedTable<true>;
  private readonly ownChanges: NumberedTable<number>;
  private readonly ownEvictable: NumberedTable<number>;
  /** For each scope: no evictable message has a lower change than this. */
  private readonly firstEvictable = new Map<string, number>();

  constructor(
    private readonly storage: Storage,
    private readonly shares: Shares,
  ) {
    this.changes = storage.openNumbered(OUTBOX_TABLES.changes);
    this.evictable = storage.openNumbered(OUTBOX_TABLES.evictable);
    this.ownMessages = storage.openNumbered(OUTBOX_TABLES.ownMessages);
    this.ownChanges = storage.openNumbered(OUTBOX_TABLES.ownChanges);
    this.ownEvictable = storage.openNumbered(OUTBOX_TABLES.ownEvictable);
  }

  /** Replaces what is recorded of a message. `old` is undefined for a new one, and `now` for one that goes. */
  update({ number, application }: SentMessage, old: Indexed | undefined, now: Indexed | undefined): void {
    const scope = scopeFor(application);
    const evictable = scope ? this.ownEvictable : this.evictable;
    if (now?.change !== old?.change) {
      if (old) this.putChange(old.change, undefined, scope);
      if (now) this.putChange(now.change, number, scope);
    }
    if (old?.evictable) evictable.delete(old.change, scope);
    if (now?.evictable) {
      evictable.put(now.change, number, scope);
      if (now.change < (this.firstEvictable.get(scope) ?? 0)) this.firstEvictable.set(scope, now.change);
    }
    if (scope && !(old && now)) this.ownMessages.put(number, now && true, scope);
    if (now) this.count(application, now, 1);
    if (old) this.count(application, old, -1);
  }

  /** Yields the numbers of an application's messages, from after that one. */
  *numbersOf(application: string, after: number, newestFirst: boolean): Generator<number> {
    const scope = scopeFor(application);
    for (const { number } of within(scope, this.ownMessages[newestFirst ? "before" : "after"](after, scope)))
      yield number;
  }

  /** Yields the later changes that a caller may see, each with its message's number. */
  changesAfter(change: number, caller: string | undefined): Generator<Numbered<number>> {
    const scope = scopeFor(caller);
    return scope ? within(scope, this.ownChanges.after(change, scope)) : this.changes.after(change);
  }

  /** Yields the numbers of the evictable messages of an application or of none, the longest settled first. */
  *longestSettled(application: string | undefined): Generator<number> {
    const scope = scopeFor(application);
    const table = scope ? this.ownEvictable : this.evictable;
    let first: number | undefined;
    for (const { number, value } of within(scope, table.after((this.firstEvictable.get(scope) ?? 0) - 1, scope))) {
      if (first === undefined) this.firstEvictable.set(scope, (first = number));
      yield value;
    }
  }

  private putChange(change: number, number: number | undefined, scope: string): void {
    this.changes.put(change, number);
    if (scope) this.ownChanges.put(change, number, scope);
  }

  private count(application: string | undefined, indexed: Indexed, sign: 1 | -1): void {
    countMessage(this.storage.counters, indexed, sign);
    if (application !== undefined) this.shares.countSent(application, indexed, sign);
  }
}
