import { expect, test } from "vitest";
import { readHopHeader } from "../../../protocol/hop-seal.js";
import { MINUTE, simulate, type Station } from "../../../src/sim/index.js";

test("no frame's nonce repeats: on two links, or after a restart, a failed commit, a restore, a wipe or a cloning", async () => {
  const { hq, alpha, air, lan, time } = simulate(["hq", "alpha"], { radio: {}, ip: {} });
  alpha.consume();
  const framesByNonce = new Map<string, Set<string>>();
  for (const medium of [air, lan]) {
    medium.capture(({ bytes }) => {
      const { station, generation, counter } = readHopHeader(bytes)!;
      const nonce = `${station} ${generation} ${counter}`;
      // One sealed frame may go to several peers.
      framesByNonce.set(nonce, (framesByNonce.get(nonce) ?? new Set()).add(Buffer.from(bytes).toString("hex")));
    });
  }
  const talk = async (station: Station) => {
    await station.send(alpha, "radio check");
    await time.runFor(MINUTE);
  };

  await talk(hq);
  const [backup, twin] = [hq.backup(), hq.clone()];
  await hq.powerCycle();
  await talk(hq);
  hq.failCommits();
  await expect(hq.send(alpha, "refused")).rejects.toMatchObject({ code: "store_failed" });
  await talk(hq);
  for (const image of [backup, undefined]) {
    hq.restore(image);
    await talk(hq);
  }
  hq.powerOff();
  twin.powerOn();
  await talk(twin);

  expect(framesByNonce.size).toBeGreaterThan(50);
  expect([...framesByNonce].filter(([, frames]) => frames.size > 1).map(([nonce]) => nonce)).toEqual([]);
});
