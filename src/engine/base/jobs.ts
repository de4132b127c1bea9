import { Refusal } from "../../../protocol/api/errors.js";
import type { Results } from "../../../protocol/api/types.js";
import type { Context } from "./context.js";
import type { Caller, Input } from "./io.js";

/** How many messages a job goes through in one step. */
export const JOB_CHUNK = 512;

/** Work on a whole history. It pauses at each `yield`, so it must not hold a record across one. */
export type Work = Generator<void, Results["replay"], void>;

interface Job {
  /** Undefined for every topic. */
  topic: string | undefined;
  caller: Caller | undefined;
  work: Work;
}

/** Spreads long work over many steps. Calls that must come after it wait, and nothing else does. */
export class Jobs {
  private readonly jobs: Job[] = [];
  private waiting: Input[] = [];
  private readonly blocked = new Set<number>();

  constructor(private readonly context: Context) {}

  add(topic: string | undefined, caller: Caller | undefined, work: Work): void {
    this.jobs.push({ topic, caller, work });
    if (caller) this.blocked.add(caller.connection);
  }

  /** True if the input has to wait. A connection's calls take effect in order, so those behind it wait too. */
  defers(input: Input): boolean {
    if (this.jobs.length === 0 || (input.kind !== "call" && input.kind !== "closed")) return false;
    const connection = input.kind === "call" ? input.caller.connection : input.connection;
    const topic = input.kind === "call" && input.call.method === "send" ? input.call.params.topic : undefined;
    const behind = topic !== undefined && this.jobs.some((job) => (job.topic ?? topic) === topic);
    if (!behind && !this.blocked.has(connection)) return false;
    this.blocked.add(connection);
    this.waiting.push(input);
    return true;
  }

  /** Does one step's worth. Returns the inputs that no longer wait. */
  advance(): Input[] {
    const [job] = this.jobs;
    if (!job) return [];
    if (this.finishes(job)) this.jobs.shift();
    this.context.wake(this.context.nowMs);
    if (this.jobs.length > 0) return [];
    const released = this.waiting;
    this.waiting = [];
    this.blocked.clear();
    return released;
  }

  private finishes({ caller, work }: Job): boolean {
    const { context } = this;
    try {
      const { done, value } = work.next();
      if (done && caller) context.output({ kind: "reply", caller, result: value });
      return done === true;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      context.output(caller ? { kind: "refusal", caller, refusal: error } : { kind: "warn", text: error.message });
      return true;
    }
  }
}
