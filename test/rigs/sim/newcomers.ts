import { expectPass, netOf } from "./members.js";

export const JOINING = { groups: { coy: ["alpha", "bravo"] } };

/** Hq has sent the group `count` retained messages, and some that a newcomer must not get. */
export async function netWithHistory(count: number) {
  const net = await netOf(["hq", "alpha", "bravo"], { on: "lan", groups: { coy: ["alpha"] } });
  const { hq, alpha } = net;
  alpha.consume();
  const history = Array.from({ length: count }, (_, at) => `standing order ${at}`);
  for (const text of history) await hq.send("coy", text, { retain: true });
  await hq.send(alpha, "for alpha alone", { retain: true });
  await expectPass(hq, await hq.send("coy", "not retained"));
  return { ...net, history };
}
