import { MissingRecord, type Tx } from "../engine/storage/index.js";

/** JavaScript throws these at code that is wrong. No disk causes one. */
const MISTAKES = [TypeError, RangeError, ReferenceError];

/** Tells a failed store from a fault in the program, by whose code was running when a transaction threw. */
export class Blame {
  private inEngine = false;

  engine<T>(tx: Tx, step: (tx: Tx) => T): T {
    this.inEngine = true;
    const result = step({
      get: (key) => this.store(() => tx.get(key)),
      put: (key, value) => this.store(() => tx.put(key, value)),
      delete: (key) => this.store(() => tx.delete(key)),
      keys: (start, end, limit, backwards) => this.store(() => tx.keys(start, end, limit, backwards)),
    });
    this.inEngine = false;
    return result;
  }

  /** For what the engine asks of the store in the middle of a step. */
  store<T>(use: () => T): T {
    this.inEngine = false;
    const result = use();
    this.inEngine = true;
    return result;
  }

  /** Ask once for each failed transaction. */
  isProgramFault(error: unknown): boolean {
    const { inEngine } = this;
    this.inEngine = false;
    // The engine notices a missing record, but it is the store that has lost it, and that recovers.
    return (inEngine && !(error instanceof MissingRecord)) || MISTAKES.some((kind) => error instanceof kind);
  }
}
