import { expect, test } from "vitest";
import { CUT_POINTS, HOUR, MINUTE, SECOND, simulate, type SimulationOptions } from "../../../src/sim/index.js";
import { forSeeds, timeout, trace } from "../../rigs/seeds/seeds.js";
import { Roamer } from "../../rigs/sim/roamer.js";

const NAMES = ["a", "b", "c", "d"] as const;

/** Promise 9, from what the applications did and saw. */
async function judge(listener: Roamer, sources: Roamer[]): Promise<string[]> {
  const complaints = listener.judge(sources);
  for (const { station, id, text } of sources.flatMap(({ sent }) => sent)) {
    const status = await station.statusOf(id);
    if (status.status !== "pass") complaints.push(`${text} from ${station.name} is ${JSON.stringify(status)}`);
  }
  return complaints;
}

test(
  "events reach a moving listener once and in order, from moving sources, through cuts and partitions",
  { timeout },
  () =>
    forSeeds(200, async (seed) => {
      const faults = { loss: 0.15, duplication: 0.05 };
      const options: SimulationOptions = seed % 3 === 0 ? { radio: faults } : { ip: { ...faults, replay: 0.02 } };
      const { world, time, air, lan, a, b, c } = simulate(NAMES, { seed, trace, ...options });
      const medium = options.radio ? air : lan;
      const random = world.random.fork("story");
      const stations = [...world.stations.values()];
      if (random.chance(0.3))
        medium.setRange([
          ["a", "b"],
          ["b", "c"],
          ["c", "d"],
        ]);
      const listener = new Roamer("sentinel", world, a, random, random.pick([1, 8]));
      const sources = [new Roamer("boss", world, b, random), new Roamer("clerk", world, c, random)];
      for (let step = 0; step < 50; step++) {
        const station = random.pick(stations);
        const deeds = [
          ...Array.from({ length: 8 }, () => () => random.pick(sources).emit(listener.name)),
          ...Array.from({ length: 3 }, () => () => listener.move(station)),
          ...Array.from({ length: 2 }, () => () => sources[0]!.move(station)),
          () =>
            station.cutPowerAt(undefined, {
              skip: random.integer(0, 12),
              then: () => time.after(random.between(0, 5000), () => station.powerOn()),
            }),
          () => station.failCommits(),
          () => random.pick([listener, ...sources]).crash(),
          () => medium.partition(stations.filter(() => random.chance(0.5))),
          () => medium.mend(),
          () => medium.mend(),
        ];
        random.pick(deeds)();
        await time.runFor(random.between(0, options.radio ? 8000 : 1500));
      }
      for (const station of stations) station.disarm();
      medium.mend();
      await time.runFor(MINUTE);
      const done = (): boolean =>
        [listener, ...sources].every(({ idle }) => idle) &&
        new Set(listener.sightings.map(({ text }) => text)).size === sources[0]!.sent.length + sources[1]!.sent.length;
      if (!(await time.runAtMost(2 * HOUR, done))) listener.complaints.push("it did not settle");
      for (const { station, id } of sources.flatMap(({ sent }) => sent.slice(-6)))
        await station.settled(id, HOUR).catch(() => undefined);
      await time.runFor(MINUTE);
      return judge(listener, sources);
    }),
);

test.each(CUT_POINTS.flatMap((point) => (["a", "b", "c"] as const).map((victim) => [victim, point] as const)))(
  "a hand-off survives a power cut at %s at every %s",
  async (victim, point) => {
    let cuts = 0;
    for (let skip = 0; cuts === skip; skip++) {
      const { world, time, a, b, c } = simulate(["a", "b", "c"], { ip: {} });
      const random = world.random.fork("story");
      const [listener, source] = [new Roamer("sentinel", world, a, random), new Roamer("boss", world, c, random)];
      source.emit("sentinel");
      await time.runFor(15 * SECOND);
      const station = world.station(victim);
      station.cutPowerAt(point, { skip, then: () => time.after(SECOND, () => (cuts++, station.powerOn())) });
      for (let count = 0; count < 3; count++) source.emit("sentinel");
      await time.runFor(50);
      listener.move(b);
      source.emit("sentinel");
      await time.runFor(3 * SECOND);
      station.disarm();
      await time.runFor(2 * MINUTE);
      expect(await judge(listener, [source]), `cut ${skip}`).toEqual([]);
      expect([listener.station.name, listener.moves]).toEqual(["b", 1]);
      expect(await a.call("locate", { listener: "sentinel" })).toEqual({ station: "b", moving: false });
    }
    expect(cuts).toBeGreaterThan(3);
  },
);
