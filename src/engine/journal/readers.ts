import { Refusal } from "../../../protocol/api/errors.js";
import type { Entry, EntryPage } from "../../../protocol/api/journal-types.js";
import type { Params } from "../../../protocol/api/methods.js";
import type { Caller, Connections, Context } from "../base/index.js";
import type { Directory } from "../membership/index.js";
import type { Books } from "./books.js";
import type { Position } from "./cursors.js";
import { entryOf, sizeOf } from "./entries.js";
import { Filter } from "./filter.js";
import { CHUNK_COST, scan } from "./scan.js";

/** A page ends once it has this much, so only its last entry can make it longer. */
const PAGE_BYTES = 512 * 1024;
/** The pages of one step share this much work. Each page and each follower gets at least `EACH_COST`. */
const STEP_COST = 800 * CHUNK_COST;
const EACH_COST = 100 * CHUNK_COST;

interface Reader extends Position {
  filter: Filter;
  isBackwards: boolean;
}

/** Answers `journal`, and tells followers of new entries. Each follows the store, so a slow one needs no queue. */
export class Readers {
  private readonly followers = new Map<number, Reader>();
  private costLeft = STEP_COST;

  constructor(
    private readonly context: Context,
    private readonly connections: Connections,
    private readonly directory: Directory,
    private readonly books: Books,
  ) {}

  page(params: Params["journal"], { connection, application }: Caller): EntryPage {
    const { books } = this;
    if (!books.isOn) throw new Refusal("journal_off", 'This station keeps no journal: wilco.yaml has "journal: off".');
    if (params.follow && this.followers.has(connection))
      throw new Refusal("busy", "This connection follows the journal already. Open another for a second filter.");
    const filter = new Filter(this.context.grants, this.directory, params, application);
    const reader = { filter, isBackwards: params.newestFirst, ...this.start(params) };
    books.save();
    this.noteLosses(reader);
    const missed = reader.hasMissed || undefined;
    reader.hasMissed = false;
    const entries: Entry[] = [];
    let bytes = 0;
    const { isDone, cost } = this.read(reader, Math.max(this.costLeft, EACH_COST), {
      hasRoom: () => entries.length < params.limit && bytes < PAGE_BYTES,
      take: (entry, size) => {
        entries.push(entry);
        bytes += size;
      },
    });
    this.costLeft -= cost;
    if (params.follow) this.followers.set(connection, reader);
    const cursor = books.cursors.format(Math.min(reader.number, books.last), reader.evictions);
    return { entries, next: isDone || params.follow ? undefined : cursor, cursor, missed };
  }

  closed(connection: number): void {
    this.followers.delete(connection);
  }

  /** Ends a step, whose entries have been saved. */
  notify(): void {
    const { connections } = this;
    this.costLeft = STEP_COST;
    for (const [connection, reader] of this.followers) {
      const hasRoom = (): boolean => connections.hasRoom(connection);
      if (reader.number >= this.books.last || !hasRoom()) continue;
      this.noteLosses(reader);
      const take = (entry: Entry, size: number): void => {
        if (reader.hasMissed) entry.missed = true;
        reader.hasMissed = false;
        connections.notify(connection, { method: "entry", params: entry }, size);
      };
      const { isDone } = this.read(reader, EACH_COST, { hasRoom, take });
      if (!isDone && hasRoom()) this.context.timers.wakeNow();
    }
  }

  private start({ after = "0", newestFirst }: Params["journal"]): Position {
    const { last, losses, cursors } = this.books;
    const { evictions } = losses;
    const newest = newestFirst ? last + 1 : last;
    if (after === "now" || after === "0")
      return { number: after === "now" || newestFirst ? newest : 0, evictions, hasMissed: false };
    const position = cursors.read(after, last);
    return newestFirst && position.hasMissed ? { ...position, number: (position.number || last) + 1 } : position;
  }

  private noteLosses(reader: Reader): void {
    const { losses } = this.books;
    if (!reader.isBackwards)
      reader.hasMissed ||= losses.hasAny(reader.number, reader.evictions, (scope) => reader.filter.hasScope(scope));
    reader.evictions = losses.evictions;
  }

  /** Moves the reader on, until the journal ends, `into` is full or the work has cost `maxCost`. */
  private read(
    reader: Reader,
    maxCost: number,
    into: { hasRoom(): boolean; take(entry: Entry, size: number): void },
  ): { isDone: boolean; cost: number } {
    const { books } = this;
    let cost = 0;
    for (const progress of scan(books.all, reader.filter, reader.number, reader.isBackwards)) {
      if (cost >= maxCost || ("row" in progress && !into.hasRoom())) return { isDone: false, cost };
      reader.number = progress.number;
      if ("cost" in progress) cost += progress.cost;
      else into.take(entryOf(progress, books.cursors.format(progress.number), this.directory), sizeOf(progress));
    }
    if (!reader.isBackwards) reader.number = books.last;
    return { isDone: true, cost };
  }
}
