import { simulate } from "../../../src/sim/index.js";

const SMALL = 2 ** 18;

export async function smallRecipient() {
  const sim = simulate(["hq", "alpha"], { ip: {} });
  sim.alpha.maxStoreBytes = SMALL;
  await sim.alpha.powerCycle();
  return sim;
}

export async function slowAndSmall(maxStoreBytes: number) {
  const sim = simulate(["hq", "alpha"], { radio: { settings: { bitRate: 1200 } } });
  sim.alpha.maxStoreBytes = maxStoreBytes;
  await sim.alpha.powerCycle();
  return sim;
}
