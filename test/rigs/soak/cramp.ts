import type { Exercise, Strand } from "../exercise/exercise.js";

/** Other files fill a disk, so that its store is full or nearly so, until somebody deletes them. */
export class Cramp implements Strand {
  constructor(private readonly exercise: Exercise) {
    const { random, crews } = exercise;
    for (let left = random.integer(0, 2); left > 0; left--) {
      const crew = random.pick([crews[0]!, crews[1]!, ...crews]);
      crew.repeatsSends = false;
      exercise.scatter(1, 1, () => {
        crew.station.squeeze(Math.round(1024 * 2 ** random.between(2, 6)));
        if (random.chance(0.5)) exercise.later(() => crew.station.squeeze());
      });
    }
  }

  heal(): void {
    for (const station of this.exercise.live()) station.squeeze();
  }
}
