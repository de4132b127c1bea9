import { simulate, type Station } from "../../../src/sim/index.js";

export const MIB = 2 ** 20;
export const net = (maxStoreBytes: number) => simulate(["hq", "alpha", "bravo"], { ip: {}, maxStoreBytes });

/** Sends until the store refuses, and gives the ids and the refusal. */
export async function fill(from: Station, ...args: Parameters<Station["send"]>) {
  const ids: string[] = [];
  for (;;) {
    const result = await from.send(...args).catch((error) => error);
    if (typeof result !== "string") return { ids, refusal: result };
    ids.push(result);
  }
}
