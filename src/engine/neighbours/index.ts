// Who is heard on each link, how well, and when to stop calling a station that does not answer.
export { ORDINARY_FAILURES, pauseMs, seemsAbsent } from "./backoff.js";
export { Links, LinkView } from "./links.js";
export { Neighbour } from "./neighbour.js";
export { Report } from "./report.js";
export { ReturnDetector } from "./return-detector.js";
export { framesLimitMs, timingOf, type Timing } from "./timing.js";
