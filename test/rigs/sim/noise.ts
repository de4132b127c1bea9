import { SeededRandom } from "../../../src/sim/index.js";

/** A body that does not compress. */
export const noise = (bytes: number) => new SeededRandom(bytes).bytes(Math.floor(bytes));
