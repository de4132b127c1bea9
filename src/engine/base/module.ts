import type { EngineMethod, Params, Results } from "../../../protocol/api/methods.js";
import type { Grants } from "./grants.js";
import type { Caller, Random } from "./io.js";
import type { Work } from "./jobs.js";
import type { Outputs } from "./outputs.js";
import type { Timers } from "./timers.js";

/** What the step gives to every module. A part of a module takes only the members that it uses. */
export interface Context {
  timers: Timers;
  outputs: Outputs;
  random: Random;
  grants: Grants;
  /** Identifies this start of the gateway. The number is random. */
  run: number;
}

/** A handler throws a `Refusal` before it writes anything. If it returns nothing, it replies later by `Outputs`. */
export type Handlers = { [M in EngineMethod]: (params: Params[M], caller: Caller) => Results[M] | void };

/** The calls that the step makes on every module in turn. */
export interface Module {
  readonly methods?: Partial<Handlers>;
  /** An application's connection has ended. */
  closed?(connection: number): void;
  /** Ends a step: evicts what no longer fits, and writes what has changed. */
  finish?(): void;
  /** Puts each record that can be evicted in its queue, for a store that is old or recovered. */
  queueAll?(): Work;
  /** Throws if an invariant is broken. The simulator calls this after each step. */
  check?(): void;
}

/** Yields the first few things. Checking all of them in every step would make a long simulation quadratic. */
export function* sample<Thing>(things: Iterable<Thing>): Generator<Thing> {
  let count = 0;
  for (const thing of things) {
    yield thing;
    count++;
    if (count === 32) return;
  }
}
