import { expect } from "vitest";
import type { Amendment } from "../../../protocol/authority.js";
import { MINUTE, simulate, type Simulation, type SimulationOptions, type Station } from "../../../src/sim/index.js";

export const MEDIA = ["air", "lan"] as const;

/** Stations that have had time to meet. With `chain`, each hears only those listed next to it. */
export async function netOf<const Name extends string>(
  names: readonly Name[],
  { on = "air", chain = false, ...options }: SimulationOptions & { on?: "air" | "lan"; chain?: boolean } = {},
) {
  const sim = simulate(names, { ...options, ...(on === "lan" && { ip: options.ip ?? {} }) });
  const medium = sim[on];
  if (chain) medium.setRange(names.slice(1).map((name, at) => [names[at], name]));
  await sim.time.runFor(2 * MINUTE);
  return { ...sim, medium, amend: (at: Station, amendment: Amendment) => amend(sim, at, amendment) };
}

/** The authority signs a change, and an operator applies it at one station. Gives the new boxes' fills. */
async function amend({ world }: Pick<Simulation<never>, "world">, at: Station, amendment: Amendment) {
  const { update, fills } = world.amend(amendment);
  await at.call("apply", { update });
  return fills;
}

export const versionsOf = (...stations: Station[]): number[] => stations.map(({ fill }) => fill.roster.version);

/** Runs until those stations have the roster that the first has. */
export async function spread(first: Station, ...others: Station[]): Promise<void> {
  const wanted = others.map(() => first.fill.roster.version);
  await first.time.runAtMost(30 * MINUTE, () => versionsOf(...others).every((version) => version === wanted[0]));
  expect(versionsOf(...others), "roster versions").toEqual(wanted);
}

export async function expectPass(sender: Station, id: string, withinMs = 30 * MINUTE): Promise<void> {
  const { recipients } = await sender.settled(id, withinMs);
  expect(new Set(recipients.map(({ status }) => status))).toEqual(new Set(["pass"]));
}
