import { Refusal, refusalOr } from "../../../protocol/api/errors.js";
import type { Caller, Input } from "./io.js";
import type { Outputs } from "./outputs.js";
import type { Timers } from "./timers.js";

/** How many messages a job goes through in one step. */
export const JOB_CHUNK = 512;

/** Work that takes many steps. Other code runs at each `yield`, so the work must not keep a record across one. */
export type Work<Result = void> = Generator<void, Result, void>;

interface Job {
  work: Work<{ count: number }>;
  caller?: Caller;
  /** Whether a `send` on that topic must wait for the job. */
  blocks?(topic: string): boolean;
}

/** Spreads long work over many steps. Only the calls that must come after a job wait for it. */
export class Jobs {
  private readonly jobs: Job[] = [];
  private readonly deferred: Input[] = [];
  private readonly blocked = new Set<number>();

  constructor(
    private readonly timers: Timers,
    private readonly outputs: Outputs,
  ) {}

  add(job: Job): void {
    this.jobs.push(job);
    if (job.caller) this.blocked.add(job.caller.connection);
  }

  /** Keeps an input that must wait, and returns whether it did. The connection's later calls then wait too. */
  deferIfBlocked(input: Input): boolean {
    if (this.jobs.length === 0 || (input.kind !== "call" && input.kind !== "closed")) return false;
    const connection = input.kind === "call" ? input.caller.connection : input.connection;
    const topic = input.kind === "call" && input.call.method === "send" ? input.call.params.topic : undefined;
    const isBehindJob = topic !== undefined && this.jobs.some((job) => job.blocks?.(topic));
    if (!isBehindJob && !this.blocked.has(connection)) return false;
    this.blocked.add(connection);
    this.deferred.push(input);
    return true;
  }

  /** Does one step's worth of the first job. Returns the inputs that no longer wait. */
  advance(): Input[] {
    const [job] = this.jobs;
    if (!job) return [];
    this.resume(job);
    this.timers.wakeNow();
    if (this.jobs.length > 0) return [];
    this.blocked.clear();
    return this.deferred.splice(0);
  }

  private resume({ caller, work }: Job): void {
    const next = refusalOr(() => work.next());
    if (!(next instanceof Refusal) && !next.done) return;
    this.jobs.shift();
    if (caller) this.outputs.reply(caller, next instanceof Refusal ? next : next.value);
    else if (next instanceof Refusal) this.outputs.warn(next.message);
  }
}
