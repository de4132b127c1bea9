import { MissingRecord, type Tx } from "../engine/storage/index.js";

/** The errors that JavaScript throws for wrong code. A disk never causes one. */
const PROGRAM_ERRORS = [TypeError, RangeError, ReferenceError];

/** Notes whose code is running in a transaction, to tell a failed store from a fault in the program. */
export class FaultSource {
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

  /** Runs a call that the engine makes to the store during a step. */
  store<T>(use: () => T): T {
    this.inEngine = false;
    const result = use();
    this.inEngine = true;
    return result;
  }

  /** Whether the program caused a transaction's error. Also resets the note for the next transaction. */
  isProgramFault(error: unknown): boolean {
    const { inEngine } = this;
    this.inEngine = false;
    // A missing record is the store's fault, although the engine throws the error.
    return (inEngine && !(error instanceof MissingRecord)) || PROGRAM_ERRORS.some((kind) => error instanceof kind);
  }
}
