import { createNet } from "../../protocol/authority.js";
import { Keyring } from "../../src/engine/net/keyring.js";
import { SeededRandom } from "../../src/sim/seeded-random.js";

const PLAN = { stations: ["hq", "alpha", "bravo", "charlie", "delta"], groups: { coy: ["alpha", "bravo"] } };

/** Stations 1 to 5, with keys that follow from the seed. */
export function seededNet(seed: string) {
  const random = new SeededRandom(seed);
  const { authority, fills } = createNet(PLAN, (length) => random.bytes(length));
  const keyrings = [...fills.values()].map((fill) => new Keyring(fill));
  return { authority, fills: [...fills.values()], keysOf: (station: number) => keyrings[station - 1] };
}
