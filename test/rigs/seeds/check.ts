import fc from "fast-check";

/** The same cases on every run, unless WILCO_SEED names others. */
export function check<T>(property: fc.IRawProperty<T>, numRuns = 200): void {
  fc.assert(property, { seed: Number(process.env.WILCO_SEED ?? 1), numRuns });
}
