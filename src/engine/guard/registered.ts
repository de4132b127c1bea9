import { Refusal } from "../../../protocol/api/errors.js";
import { LIMITS } from "../../../protocol/api/limits.js";
import { ensureIn, type Grants } from "../base/index.js";
import type { Listeners } from "../listeners/index.js";
import type { Budget } from "../storage/index.js";

/** An application may register one name for so much of its share of the store. A name takes a fraction of it. */
const SHARE_BYTES_A_NAME = 16 * 1024;
const MIN_NAMES = 4;

/** Limits the unicast listeners of each application, since they are stored and outlive its connections. */
export class Registered {
  /** Each set may still have names that have been freed, or have moved away. */
  private readonly names = new Map<string, Set<string>>();

  constructor(
    private readonly grants: Grants,
    private readonly budget: Budget,
    private readonly listeners: Listeners,
  ) {}

  /** Refuses a new name past the application's limit. */
  admit(application: string, listener: string): void {
    const { grants, listeners } = this;
    const stored = (): Set<string> => new Set(listeners.names.filter((name) => grants.mayBe(application, name)));
    const names = ensureIn(this.names, application, stored);
    const byStore = Math.floor((grants.storeShare(application) * this.budget.maxBytes) / SHARE_BYTES_A_NAME);
    const limit = Math.min(grants.partOf(LIMITS.listeners), Math.max(byStore, MIN_NAMES));
    if (names.size >= limit && !listeners.livesHere(listener)) {
      for (const name of names) if (!listeners.livesHere(name)) names.delete(name);
      if (names.size >= limit)
        throw new Refusal(
          "busy",
          `"${application}" can have ${limit} unicast listeners here. Free some with unlisten.`,
        );
    }
    names.add(listener);
  }

  /** The grants have changed, and with them whose each name is. */
  forget(): void {
    this.names.clear();
  }
}
