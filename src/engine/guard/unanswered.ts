import type { Caller, Output } from "../base/index.js";

/** The methods whose answers wait for another station. */
export type Waits = "ping" | "locate";

/** The calls of applications that wait for another station. They count until they end, even if the caller has left. */
export class Unanswered {
  private readonly calls = new Map<Caller, Waits>();

  add(caller: Caller, method: Waits): void {
    this.calls.set(caller, method);
  }

  count(application: string, method: Waits): number {
    return [...this.calls].filter(([caller, each]) => caller.application === application && each === method).length;
  }

  /** Forgets the calls that these outputs answer. */
  note(outputs: readonly Output[]): void {
    if (this.calls.size === 0) return;
    for (const output of outputs) if ("caller" in output) this.calls.delete(output.caller);
  }
}
