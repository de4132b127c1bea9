import { test } from "vitest";
import { audit } from "../../../src/engine/recovery/audit.js";
import { MINUTE, simulate, type Station } from "../../../src/sim/index.js";
import { Roamer } from "../../rigs/sim/roamer.js";
import { forSeeds, timeout, trace } from "../../rigs/seeds/seeds.js";
import { finish, recoverWithout, remainsOf } from "../../rigs/sim/remains.js";

test("stores that are damaged while listeners move can be run on, and no event passes falsely", { timeout }, () =>
  forSeeds(10, async (seed) => {
    const { world, time, a, b } = simulate(["a", "b", "c"], { seed, trace, ip: { loss: 0.1 } });
    const random = world.random.fork("story");
    const stations = [...world.stations.values()];
    const [listener, source] = [new Roamer("sentinel", world, a, random), new Roamer("boss", world, b, random)];
    const complaints: string[] = [];
    const check = ({ name, store, fill }: Station) =>
      complaints.push(...finish(audit(remainsOf(store.snapshot()), fill.station)).map((table) => `${name}: ${table}`));
    for (let step = 1; step <= 40; step++) {
      const station = random.pick(stations);
      if (random.chance(0.7)) source.emit(listener.name);
      else random.pick([listener, source]).move(station);
      await time.runFor(random.pick([1, 10, 800]));
      check(station);
      if (step % 13 > 0) continue;
      recoverWithout(station, () => random.chance(0.2));
    }
    await time.runFor(5 * MINUTE);
    stations.forEach(check);
    for (const { station, id, text } of source.sent) {
      const status = await station.statusOf(id).catch(() => undefined);
      if (status?.status === "pass" && !listener.sightings.some((seen) => seen.text === text))
        complaints.push(`${text} passed unseen`);
    }
    return complaints;
  }),
);
