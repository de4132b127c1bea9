import { MINUTE, simulate, type SimulationOptions, type Station } from "../../../src/sim/index.js";

/** Stations on one radio channel, each in range of the next only. */
export function chain<const Name extends string>(names: readonly Name[], options: SimulationOptions = {}) {
  const sim = simulate(names, options);
  const pairs = names.slice(1).map((name, at) => [names[at]!, name] as const);
  (options.ip && !options.radio ? sim.lan : sim.air).setRange(pairs);
  return sim;
}

export async function settledChain<const Name extends string>(names: readonly Name[], options?: SimulationOptions) {
  const sim = chain(names, options);
  await sim.time.runFor(10 * MINUTE);
  return sim;
}

export async function routeTo(from: Station, to: Station) {
  return (await from.call("info", {})).routes.find((route) => route.to === to.name);
}

export async function passes(from: Station, id: string, withinMs?: number): Promise<boolean> {
  return (await from.settled(id, withinMs)).recipients.every(({ status }) => status === "pass");
}
