export { ORDINARY_FAILURES, pauseMs, seemsAbsent } from "./backoff.js";
export { Links, LinkView } from "./links.js";
export { Neighbour } from "./neighbour.js";
export { Report } from "./report.js";
export { ReturnDetector } from "./return-detector.js";
export { framesLimitMs, timingOf, type Timing } from "./timing.js";
