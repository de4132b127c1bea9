import { SeededRandom } from "../../../src/sim/index.js";
import type { Mishap, Orders } from "../exercise/exercise.js";
import { Broadcasts } from "./broadcasts.js";
import { Churn } from "./churn.js";
import { Cramp } from "./cramp.js";
import { Lifetimes } from "./lifetimes.js";
import { Reports } from "./reports.js";
import { Rosters } from "./rosters.js";
import { Seals } from "./seals.js";
import { Silence } from "./silence.js";
import { Takeovers } from "./takeovers.js";
import { Travels } from "./travels.js";

/** Watching a settled net at rest costs more than all that comes before, so few seeds do. */
const RESTING_ONE_IN = 25;
/** These seeds have enough streams and runs to make stores give up old memories, which also costs more. */
const SMALL_STORES = { oneIn: 16, remainder: 7 };
/** In these seeds the crews move onto applications' sockets, some at once and some with work under way. */
const APPLICATIONS = { oneIn: 4, remainder: 1, mostSends: 9 };

/** What one seed of the soak mixes. */
export function mixOf(seed: number): Orders {
  const random = new SeededRandom(`soak ${seed}`);
  const relayed = random.chance(0.25);
  const mishaps = random.pick<Mishap[]>([[], ["wipe"], ["restore"], ["wipe", "restore"]]);
  // A twin has no place in a layout's ranges, and only a relay can be done without.
  if (mishaps.length > 0 && random.chance(relayed ? 0.6 : 0.25)) mishaps.push(relayed ? "destroy" : "clone");
  const strands = [Travels, Takeovers, Broadcasts, Silence, Cramp, Rosters, Lifetimes, Reports, Seals];
  const orders = { seed, keySeed: 1, relayed, mishaps, strands, brisk: seed % RESTING_ONE_IN !== 0 };
  // A twin would go back to wilco.sock, whose messages need not follow an application's.
  if (seed % APPLICATIONS.oneIn === APPLICATIONS.remainder && !mishaps.includes("clone"))
    return { ...orders, habits: { movesAfter: seed % APPLICATIONS.mostSends } };
  if (seed % SMALL_STORES.oneIn !== SMALL_STORES.remainder) return orders;
  const topics = Array.from({ length: 8 }, (_, number) => `topic-${number}`);
  const habits = { topics, variety: 0.9, large: 0, rejecting: 0.05, paceMs: 5000 };
  return {
    ...orders,
    mishaps: [...new Set([...mishaps, "restore" as const])],
    strands: [...strands, Churn],
    maxStoreBytes: 256 * 1024,
    habits,
  };
}
