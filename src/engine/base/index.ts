// What every module uses: time, outputs, the inputs of a step, long jobs, and small collections.
export { Connections } from "./connections.js";
export { ensureIn } from "./ensure.js";
export { forbidden, Grants } from "./grants.js";
export { countIn, numbersIn, withInterval, withoutInterval, type Interval } from "./intervals.js";
export type {
  Action,
  JournalSettings,
  Caller,
  EngineCall,
  EngineOptions,
  EngineSettings,
  Input,
  Output,
  Random,
  Step,
} from "./io.js";
export { JOB_CHUNK, Jobs, type Work } from "./jobs.js";
export { sample, type Context, type Handlers, type Module } from "./module.js";
export { Outputs } from "./outputs.js";
export { Pacer } from "./pacer.js";
export { RoundRobin } from "./round-robin.js";
export { socketOf } from "./sockets.js";
export { sum } from "./sum.js";
export { takeAll } from "./take-all.js";
export { Deadlines, Timers } from "./timers.js";
export { wellFormed } from "./well-formed.js";
export { PRECEDENCE_RANKS, ROUTINE, URGENT_RANKS, WorkQueue } from "./work-queue.js";
