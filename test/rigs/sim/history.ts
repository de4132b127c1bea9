import { MINUTE, TOPIC, type Station } from "../../../src/sim/index.js";
import { netOf } from "./members.js";

export const net = () => netOf(["hq", "alpha", "bravo"], { on: "lan", groups: { coy: ["alpha"], guns: ["bravo"] } });

export async function replay(hq: Station, to: string[], more = {}) {
  const { count } = await hq.call("replay", { topic: TOPIC, to, ...more });
  await hq.time.runFor(MINUTE);
  return count;
}
