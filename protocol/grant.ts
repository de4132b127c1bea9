import type { Precedence } from "./api/types.js";

/** What wilco.yaml lets one application do. Each list has names, and patterns that end in `*`. */
export interface Grant {
  /** `read` is for the journal. */
  topics: { send: string[]; consume: string[]; read: string[] };
  /**
   * `be` has its own sources and listeners. `read` has the other sources whose multicast events and values it sees, and
   * `send` has the listeners of other applications that it may send to.
   */
  events: { be: string[]; read: string[]; send: string[] };
  /** Its highest. */
  precedence: Precedence;
  /** Its fraction of the store. Applications that have none divide what is left equally. */
  storeShare?: number;
}

/** Each application's grant, by its name. */
export type GrantTable = ReadonlyMap<string, Grant>;

const matches = (pattern: string, name: string): boolean =>
  pattern.endsWith("*") ? name.startsWith(pattern.slice(0, -1)) : name === pattern;

export const covers = (patterns: readonly string[], name: string): boolean =>
  patterns.some((pattern) => matches(pattern, name));

/** Whether the pattern matches some name that starts with `prefix`. */
export const startsLike = (pattern: string, prefix: string): boolean =>
  pattern.startsWith(prefix) || matches(pattern, prefix);

/** Whether some name matches both patterns. */
export const overlap = (one: string, other: string): boolean =>
  matches(one, other.replace(/\*$/, "")) || matches(other, one.replace(/\*$/, ""));
