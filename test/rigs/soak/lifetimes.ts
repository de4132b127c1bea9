import { SECOND } from "../../../src/sim/index.js";
import type { Exercise, Strand } from "../exercise/exercise.js";

/** Nobody consumes it, so its messages wait until their lifetime ends. */
const TOPIC = "sightings";
const TTL_MS = 3 * SECOND;

/** A retained message is replayed to all before or after its lifetime ends, and its status is read soon after that end. */
export class Lifetimes implements Strand {
  constructor(exercise: Exercise) {
    const { random, sim } = exercise;
    exercise.scatter(0, 1, (crew) => {
      const { station } = crew;
      const at = (lifetimes: number, act: () => void) =>
        sim.time.after(lifetimes * TTL_MS, () => station.powered && act());
      crew.sendOne({ to: [station.name], topic: TOPIC, retain: true, ttlMs: TTL_MS, holdOnExpiry: false });
      at(random.between(0.5, 1.3), () =>
        station.connection.request("replay", { topic: TOPIC, to: ["all"], anyRecipient: true }),
      );
      at(1.4, () => station.connection.request("outbox", { topic: TOPIC }));
    });
  }
}
