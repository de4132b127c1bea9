import { Refusal } from "../../../protocol/api/errors.js";
import type { Method, Results } from "../../../protocol/api/methods.js";
import type { Caller, Output } from "./io.js";

/** Collects a step's outputs. None of them leaves the gateway until the step is committed. */
export class Outputs {
  private readonly outputs: Output[] = [];

  add(output: Output): void {
    this.outputs.push(output);
  }

  /** Answers a call with its result or a refusal. */
  reply(caller: Caller, result: Results[Method] | Refusal): void {
    this.add(
      result instanceof Refusal ? { kind: "refusal", caller, refusal: result } : { kind: "reply", caller, result },
    );
  }

  warn(text: string): void {
    this.add({ kind: "warn", text });
  }

  /** What the step has put out so far. */
  get pending(): readonly Output[] {
    return this.outputs;
  }

  take(): Output[] {
    return this.outputs.splice(0);
  }
}
