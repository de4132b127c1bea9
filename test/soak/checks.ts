import { checkRefusals } from "../rigs/harmless/blundering.js";
import { checkReading } from "../rigs/harmless/reading.js";
import { soak } from "./soak.js";

/** The seeded checks that a planted bug can be put to. Each gives one seed's complaints. */
export const CHECKS = {
  soak: { mostSeeds: 300, run: async (seed: number) => (await soak(seed)).breaches },
  reading: { mostSeeds: 20, run: checkReading },
  refusals: { mostSeeds: 20, run: checkRefusals },
};

export type Check = keyof typeof CHECKS;
