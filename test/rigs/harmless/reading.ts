import type { Method } from "../../../protocol/api/methods.js";
import { bodyOf, MINUTE } from "../../../src/sim/index.js";
import { Broadcasts } from "../soak/broadcasts.js";
import { Silence } from "../soak/silence.js";
import { mixOf } from "../soak/mix.js";
import { TOPICS } from "../exercise/crew.js";
import { hubLayout } from "../exercise/layouts.js";
import { compare, type Visit } from "./compare.js";

const READS: Method[] = ["status", "outbox", "inbox", "info", "roster", "monitor", "watch"];

/** Nobody else reads a status here, so a fault in reading one is not in both runs. */
const HUB = {
  layout: hubLayout,
  relayed: true,
  warmUpMs: 3 * MINUTE,
  habits: { watching: false, expiring: 0, paceMs: 500 },
  strands: [Broadcasts, Silence],
};

/** One seed of the soak, or of a station with radio and IP neighbours, with and without extra reading. */
export function checkReading(seed: number): Promise<string[]> {
  return compare({
    orders: { ...(seed % 2 ? HUB : mixOf(seed)), seed, brisk: true },
    visits: 60,
    visit: read,
    // The first watch of a run notes the run in the store, for the sake of its cursors, and so waits for the disk.
    leavesOut: (method, { result }, tookMs) =>
      READS.includes(method) && result !== undefined && (method !== "watch" || tookMs === 0),
  });
}

/** Reads all that an operator's screens read. Some traffic of its own gives a status more to say, and a change more to show in. */
async function read({ station, random, call }: Visit): Promise<void> {
  if (random.chance(0.15)) await call("send", { to: ["all"], topic: "notices", body: bodyOf("read me") });
  if (random.chance(0.3)) await call("emit", { source: station.label, type: "notice", body: bodyOf("hear me") });
  const topic = random.pick([undefined, ...TOPICS]);
  const { result } = await call("outbox", { topic, newestFirst: random.chance(0.5) });
  for (const { id } of result?.messages.slice(0, 3) ?? []) await call("status", { id });
  await call("inbox", { topic });
  await call("info", {});
  await call("roster", {});
  for (const link of station.links.keys()) await call("monitor", { link });
  if (random.chance(0.2)) await call("watch", { topic, after: random.pick([undefined, "0"]) });
}
