import type { Client } from "../client/index.js";

export interface Log {
  info(fields: object, text: string): void;
  warn(fields: object, text: string): void;
  error(fields: object, text: string): void;
}

/** What every adapter is given. It runs until `signal` aborts, and throws one line if it cannot go on. */
export interface Surroundings {
  /** Waits for a gateway that is not running yet. Rejects if `signal` aborts first. */
  connect(): Promise<Client>;
  /** Never given a body or a subject. */
  log: Log;
  signal: AbortSignal;
}
