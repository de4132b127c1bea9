export { Connections } from "./connections.js";
export { Context, FRESH, type Counters } from "./context.js";
export { dropOldest } from "./drop-oldest.js";
export type { Caller, EngineCall, EngineSettings, Input, Output, Random, Step } from "./io.js";
export { JOB_CHUNK, Jobs, type Work } from "./jobs.js";
export { Pacer } from "./pacer.js";
export { withoutSpan, withSpan, type Span } from "./spans.js";
export { wellFormed } from "./well-formed.js";
export { WorkQueue } from "./work-queue.js";
