import type { Client } from "../client/index.js";
import type { Log } from "../common/log.js";

/**
 * What every adapter is given. It runs until `signal` aborts, and throws one line if it cannot go on. A throw
 * aborts `signal` too.
 */
export interface Surroundings {
  /** Waits for a gateway that is not running yet. Rejects if `signal` aborts first. */
  connect(): Promise<Client>;
  /** Never given a body or a subject. */
  log: Log;
  signal: AbortSignal;
}
