import { fork, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { tookTooLong, Unavailable, type Applier, type ApplyLimits, type Failure, type Incoming } from "../database.js";

export type Outcome = { failure?: Failure } | { unavailable: string };

/**
 * Runs statements in a process of their own, since nothing else can stop one: this binding has no interrupt. That
 * process ends itself on a statement that takes too long, and SQLite undoes the transaction as after any crash.
 */
export class SqliteApplier implements Applier {
  private child: ChildProcess | undefined;
  private answer: (outcome: Outcome) => void = () => {};
  private closed = false;

  constructor(
    private readonly path: string,
    private readonly limits: ApplyLimits,
    /** Gives a file that has been replaced its tables. */
    private readonly prepare: () => Promise<unknown>,
  ) {}

  async apply(records: Incoming[]): Promise<Failure | undefined> {
    if (this.closed) throw new Unavailable("The adapter is stopping.");
    await this.prepare();
    const outcome = await new Promise<Outcome>((resolve) => {
      this.answer = resolve;
      // A process that has died is answered for when it closes.
      (this.child ??= this.start()).send(records, () => {});
    });
    if ("unavailable" in outcome) throw new Unavailable(outcome.unavailable);
    return outcome.failure;
  }

  async close(): Promise<void> {
    this.closed = true;
    if (this.child?.kill("SIGKILL")) await once(this.child, "close");
  }

  private start(): ChildProcess {
    const child = fork(new URL("./apply-process.js", import.meta.url), [this.path, JSON.stringify(this.limits)], {
      serialization: "advanced",
      stdio: ["ignore", "pipe", "inherit", "ipc"],
    });
    let overdue = "";
    child.stdout!.on("data", (chunk: Buffer) => (overdue += chunk.toString()));
    child.on("message", (outcome) => this.answer(outcome as Outcome));
    child.on("error", (error) => this.answer({ unavailable: error.message }));
    child.on("close", (code, signal) => {
      this.child = undefined;
      if (overdue !== "") this.answer({ failure: { index: Number(overdue), reason: tookTooLong(this.limits) } });
      else this.answer({ unavailable: `The process that applies statements ended with ${signal ?? code}.` });
    });
    return child;
  }
}
