import { Exercise } from "../rigs/exercise/exercise.js";
import { mixOf } from "../rigs/soak/mix.js";
import type { Outcome } from "../rigs/soak/report.js";
import { tallyOf } from "../rigs/soak/tally.js";

/** One seed of the soak. A fault that the engine throws counts as a breach. */
export async function soak(seed: number, trace?: (line: string) => void): Promise<Outcome> {
  const exercise = new Exercise({ ...mixOf(seed), trace });
  const breaches = await exercise.run().then(
    ({ breaches }) => breaches,
    (error: Error) => [((error.cause as Error) ?? error).stack!],
  );
  return { seed, breaches, tally: tallyOf(exercise) };
}
