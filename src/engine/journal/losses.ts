import type { Table } from "../storage/index.js";
import type { Chunk, Loss, Scope } from "./tables.js";

const MAX_SCOPES = 64;
const OTHERS = "";

const keyOfScope = (scope: Scope | undefined): string =>
  scope ? JSON.stringify([scope.kind, scope.isIncoming, scope.topic, scope.source, scope.owner]) : OTHERS;

/** Remembers what was evicted, so that a reader is told only if it missed something that it asked for. */
export class Losses {
  /** The least recent is first. */
  private readonly byScope: Map<string, Loss>;
  /** How many chunks have been evicted. */
  evictions: number;
  private isSaved = true;

  constructor(private readonly table: Table<Loss[]>) {
    const losses = table.get("") ?? [];
    this.byScope = new Map(losses.map((loss) => [keyOfScope(loss.scope), loss]));
    this.evictions = Math.max(0, ...losses.map(({ eviction }) => eviction));
  }

  /** The highest number that was evicted. */
  get last(): number {
    return Math.max(0, ...[...this.byScope.values()].map(({ last }) => last));
  }

  add({ traits }: Chunk): void {
    const eviction = ++this.evictions;
    this.isSaved = false;
    for (const { kind, isIncoming, topic, source, owner, last = 0 } of traits)
      this.merge({ scope: { kind, isIncoming, topic, source, owner }, last, eviction });
    for (const [key, loss] of this.byScope) {
      if (this.byScope.size <= MAX_SCOPES) break;
      if (key === OTHERS) continue;
      this.byScope.delete(key);
      this.merge({ last: loss.last, eviction: loss.eviction });
    }
  }

  /** Any entry up to that one may have been lost to damage. */
  addUnknown(last: number): void {
    this.isSaved = false;
    this.merge({ last, eviction: ++this.evictions });
  }

  /** Whether a wanted entry after that one may have been evicted, since there had been so many `evictions`. */
  hasAny(after: number, evictions: number, wants: (scope: Scope) => boolean): boolean {
    if (evictions >= this.evictions) return false;
    return [...this.byScope.values()].some(
      ({ scope, last, eviction }) => last > after && eviction > evictions && (!scope || wants(scope)),
    );
  }

  save(): void {
    if (!this.isSaved) this.table.put("", [...this.byScope.values()]);
    this.isSaved = true;
  }

  private merge({ scope, last, eviction }: Loss): void {
    const key = keyOfScope(scope);
    const old = this.byScope.get(key);
    this.byScope.delete(key);
    this.byScope.set(key, {
      scope,
      last: Math.max(last, old?.last ?? 0),
      eviction: Math.max(eviction, old?.eviction ?? 0),
    });
  }
}
