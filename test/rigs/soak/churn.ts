import { bodyOf } from "../../../src/sim/index.js";
import type { Exercise, Strand } from "../exercise/exercise.js";

/**
 * Many streams and many runs, so that small stores give up their memory of the first. Then the first are asked about
 * again, by replays and by a sender that comes back from an early backup.
 */
export class Churn implements Strand {
  constructor(exercise: Exercise) {
    const { random, sim, crews, busyMs, sheltered, orders } = exercise;
    for (const crew of crews) crew.repeatsSends = false;
    exercise.scatter(70, 80, (crew) => {
      if (!crew.station.powered) return;
      crew.station.powerOff();
      crew.station.powerOn();
      crew.sendOne({ to: ["all"], body: bodyOf("all well") });
    });
    exercise.scatter(2, 6, (crew) => crew.replay());
    // A full disk moves even the latest ids among the older verdicts.
    sim.time.after(0.95 * busyMs, () => exercise.live().forEach((station) => station.squeeze(4096)));
    const crew = crews.find(({ station }) => !sheltered.has(station.name));
    if (!crew || !orders.mishaps?.includes("restore")) return;
    sim.time.after(random.between(0, busyMs / 20), () => {
      for (let left = 4; left > 0; left--) crew.sendOne({ to: ["all"] });
      sim.time.after(100, () => {
        const image = crew.station.backup();
        sim.time.alarm(busyMs - 1, () => exercise.replaceStore(crew, image));
      });
    });
  }
}
