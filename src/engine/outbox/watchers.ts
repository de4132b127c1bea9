import { Refusal } from "../../../protocol/api/errors.js";
import { headerBytes } from "../../../protocol/api/headers.js";
import type { Params } from "../../../protocol/api/methods.js";
import type { Caller, Connections } from "../base/index.js";
import { keyOf, numberOf, type Storage, type Table } from "../storage/index.js";
import { isOnTopic } from "../streams/index.js";
import type { Messages } from "./messages.js";
import { StatusCache, type Statuses } from "./statuses.js";
import { OUTBOX_TABLES } from "./tables.js";

const CHANGES_A_STEP = 2048;
const MAX_RUNS = 64;
const MAX_WATCHES = 64;
const STATUS_RECIPIENT_BYTES = 200;

interface Watch {
  topic: string | undefined;
  application: string | undefined;
  /** The last change that the watcher has been told of. */
  change: number;
}

/** Tells watchers of status changes. Each follows the store's index of changes, so a slow one needs no queue. */
export class Watchers {
  private readonly watches = new Map<number, Watch[]>();
  /** Recent runs that gave out cursors, each with its first change. */
  private readonly runs: Table<[run: number, firstChange: number][]>;
  private readonly firstChange: number;
  private readonly runKey: string;
  private isRunStored = false;
  private stepStartChange: number;

  constructor(
    private readonly run: number,
    private readonly storage: Storage,
    private readonly connections: Connections,
    private readonly messages: Messages,
    private readonly statuses: Statuses,
  ) {
    this.runs = storage.open(OUTBOX_TABLES.cursorRuns);
    this.runKey = keyOf(run);
    this.firstChange = storage.counters.nextChange;
    this.stepStartChange = this.firstChange;
  }

  get watching(): Iterable<number> {
    return this.watches.keys();
  }

  /** Returns the cursor that the watch starts from. Watching a topic again replaces the earlier watch. */
  watch({ connection, application }: Caller, { topic, after }: Params["watch"]): string {
    const others = (this.watches.get(connection) ?? []).filter((watch) => watch.topic !== topic);
    if (others.length >= MAX_WATCHES)
      throw new Refusal("busy", `A connection can have ${MAX_WATCHES} watches. Watch without a topic instead.`);
    const change = after === undefined ? this.storage.counters.nextChange - 1 : this.changeAt(after);
    this.watches.set(connection, [...others, { topic, application, change }]);
    this.storeRun();
    return this.cursorOf(change);
  }

  /** The last change that every watcher of these messages has been told of. One that has stopped reading does not count. */
  toldThrough(application: string | undefined): number {
    let change = this.stepStartChange - 1;
    for (const [connection, watches] of this.watches) {
      for (const watch of this.connections.isStuck(connection) ? [] : watches)
        if ((watch.application ?? application) === application) change = Math.min(change, watch.change);
    }
    return change;
  }

  closed(connection: number): void {
    this.watches.delete(connection);
  }

  notify(): void {
    this.stepStartChange = this.storage.counters.nextChange;
    if (this.storage.counters.nextChange > this.firstChange) this.storeRun();
    for (const [connection, watches] of this.watches) for (const watch of watches) this.catchUp(connection, watch);
  }

  private catchUp(connection: number, watch: Watch): void {
    const { storage, connections, messages } = this;
    const latest = storage.counters.nextChange - 1;
    if (watch.change >= latest || !connections.hasRoom(connection)) return;
    let left = CHANGES_A_STEP;
    const cache = new StatusCache();
    for (const { number: change, value: number } of messages.indexes.changesAfter(watch.change, watch.application)) {
      if (!connections.hasRoom(connection)) return;
      if (left === 0) return storage.timers.wakeNow();
      left--;
      watch.change = change;
      const message = messages.numbered(number);
      if (isOnTopic(message.topic, watch.topic)) {
        const params = Object.assign(this.statuses.of(message, cache), { cursor: this.cursorOf(change) });
        const bytes = message.recipients.length * STATUS_RECIPIENT_BYTES + headerBytes(message.headers);
        connections.notify(connection, { method: "status", params }, bytes);
      }
      if (change === latest) break;
    }
    watch.change = latest;
  }

  private cursorOf(change: number): string {
    return `${this.runKey}.${change}`;
  }

  private storeRun(): void {
    if (this.isRunStored) return;
    this.isRunStored = true;
    this.runs.put("", [...(this.runs.get("") ?? []).slice(-MAX_RUNS), [this.run, this.firstChange]]);
  }

  /** A restored store numbers its changes again, so a cursor counts only as far as this store followed its run. */
  private changeAt(cursor: string): number {
    if (cursor === "0") return 0;
    const parts = /^([0-9a-f]{12})\.(\d{1,15})$/.exec(cursor);
    if (!parts) throw new Refusal("invalid_params", '`after` must be a cursor from an earlier watch, or "0".');
    const runs = this.runs.get("") ?? [];
    const at = runs.findIndex(([run]) => run === numberOf(parts[1]!));
    if (at < 0) return 0;
    const end = runs[at + 1]?.[1] ?? (runs[at]![0] === this.run ? this.storage.counters.nextChange : this.firstChange);
    return Math.min(Number(parts[2]), end - 1);
  }
}
