import { expect } from "vitest";

const { WILCO_SEED, WILCO_SEEDS, WILCO_FIRST_SEED = "1", WILCO_TRACE } = process.env;
const MAX_FAILURES_SHOWN = 8;

export const trace = WILCO_TRACE ? (line: string) => void process.stdout.write(`${line}\n`) : undefined;

/** A long run must not meet the timeout that is meant for a hung test. */
export const timeout = WILCO_SEEDS ? 0 : undefined;

/** Runs `check` on each seed, and fails with the seeds for which it threw or gave complaints. */
export async function forSeeds(usualCount: number, check: (seed: number) => Promise<string[]>): Promise<void> {
  const first = Number(WILCO_SEED ?? WILCO_FIRST_SEED);
  const count = WILCO_SEED ? 1 : Number(WILCO_SEEDS ?? usualCount);
  expect(first + count, "the WILCO_ seed variables must be whole numbers").toSatisfy(Number.isInteger);
  const failures: string[] = [];
  for (let seed = first; seed < first + count && failures.length < MAX_FAILURES_SHOWN; seed++) {
    const complaints = await check(seed).catch((error: Error) => [((error.cause as Error) ?? error).stack!]);
    if (complaints.length > 0) failures.push(`WILCO_SEED=${seed}\n  ${complaints.slice(0, 3).join("\n  ")}`);
  }
  if (failures.length > 0) expect.fail(`Replay one with WILCO_TRACE=1 and:\n${failures.join("\n")}`);
}
