import { MINUTE, type SeededRandom } from "../../../src/sim/index.js";
import type { Medium } from "../../../src/sim/medium.js";
import type { Formation } from "./layout.js";

/** Plans moves, partitions and losses that are all over within `withinMs`. Returns the stations to be destroyed. */
export function planUpheaval(formation: Formation, random: SeededRandom, withinMs: number): Set<string> {
  const { world, corps, divisions, brigades, commands, radios, trunk, stations } = formation;
  const spell = (begin: () => void, end: () => void): void => {
    const lengthMs = random.between(MINUTE / 2, withinMs / 3);
    const startMs = random.between(0, withinMs - lengthMs);
    world.time.after(startMs, begin);
    world.time.after(startMs + lengthMs, end);
  };
  const some = <T>(items: T[], count: number): T[] =>
    items
      .map((item) => ({ item, rank: random.fraction() }))
      .sort((a, b) => a.rank - b.rank)
      .slice(0, Math.ceil(count))
      .map(({ item }) => item);

  // The first two battalions of a brigade stay, since one behind a hill may depend on them.
  const mobile = brigades.flatMap((home) => home.subordinates.slice(2).map((name) => ({ name, home })));
  for (const { name, home } of some(mobile, stations.length / 16)) {
    const host = random.pick(brigades.filter((brigade) => brigade !== home));
    spell(
      () => radios.get(home)!.place(name, []),
      () => {
        world.station(name).move(home.name, radios.get(host)!);
        radios.get(host)!.place(name, [...host.headquarters, ...host.subordinates]);
      },
    );
  }

  const split = (medium: Medium, side: string[]): void =>
    spell(
      () => medium.partition(side),
      () => medium.mend(),
    );
  split(trunk, corps.headquarters);
  for (const command of some(commands, commands.length / 4)) split(radios.get(command)!, command.headquarters);

  const stricken = [...some(divisions, divisions.length / 3), ...some(brigades, brigades.length / 4)];
  const destroyed = new Set(stricken.map(({ headquarters }) => random.pick(headquarters)));
  for (const name of destroyed) world.time.after(random.between(0, withinMs), () => world.station(name).powerOff());
  return destroyed;
}
