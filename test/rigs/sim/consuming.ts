import { MINUTE, simulate, TOPIC } from "../../../src/sim/index.js";

/** Four messages wait at alpha, whose application takes them and answers by hand. */
export async function fourWaiting(window: number) {
  const sim = simulate(["hq", "alpha"]);
  const ids = await Promise.all(["1", "2", "3", "4"].map((text) => sim.hq.send(sim.alpha, text)));
  await sim.time.runFor(MINUTE);
  const app = sim.alpha.connect();
  await app.call("consume", { topic: TOPIC, window });
  const handed = async () => {
    await sim.time.runFor(MINUTE);
    return app.heard("message").map(({ seq }) => seq);
  };
  return { ...sim, ids, app, handed };
}
