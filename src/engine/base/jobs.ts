import { Refusal, refusalOr } from "../../../protocol/api/errors.js";
import type { Caller, EngineCall, Input } from "./io.js";
import type { Outputs } from "./outputs.js";
import type { Timers } from "./timers.js";

/** How many messages a job goes through in one step. */
export const JOB_CHUNK = 512;

/** Work that takes many steps. Other code runs at each `yield`, so the work must not keep a record across one. */
export type Work<Result = void> = Generator<void, Result, void>;

interface Job {
  work: Work<{ count: number }>;
  caller?: Caller;
  /** Whether a call must wait for the job. */
  blocks?(call: EngineCall, caller: Caller): boolean;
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
    const isBehindJob = input.kind === "call" && this.jobs.some((job) => job.blocks?.(input.call, input.caller));
    if (!isBehindJob && !this.blocked.has(connection)) return false;
    this.blocked.add(connection);
    this.deferred.push(input);
    return true;
  }

  /** Does one step's worth of each application's first job. Returns the inputs that may no longer have to wait. */
  advance(): Input[] {
    const { jobs } = this;
    if (jobs.length === 0) return [];
    const firsts = new Map(jobs.toReversed().map((job) => [job.caller?.application, job]));
    for (const job of firsts.values()) this.resume(job);
    this.timers.wakeNow();
    const isBusy = (application: string | undefined): boolean =>
      jobs.some(({ caller }) => caller?.application === application);
    if ([...firsts.keys()].every(isBusy)) return [];
    this.blocked.clear();
    for (const { caller } of jobs) if (caller) this.blocked.add(caller.connection);
    return this.deferred.splice(0);
  }

  private resume(job: Job): void {
    const { caller, work } = job;
    const next = refusalOr(() => work.next());
    if (!(next instanceof Refusal) && !next.done) return;
    this.jobs.splice(this.jobs.indexOf(job), 1);
    if (caller) this.outputs.reply(caller, next instanceof Refusal ? next : next.value);
    else if (next instanceof Refusal) this.outputs.warn(next.message);
  }
}
