import { expect, test } from "vitest";
import { bodyOf, MINUTE, SECOND, SeededRandom, simulate } from "../../../src/sim/index.js";

/** Hq relays between a radio and IP, and has messages for a station that is off and one that nobody has heard of. */
async function framesSent(seed: number, reads: boolean) {
  const sim = simulate(["hq", "alpha", "bravo", "far", "unheard"], { seed, radio: { loss: 0.1 }, ip: {} });
  const { hq, alpha, bravo, far, unheard, air, lan, time } = sim;
  unheard.powerOff();
  air.partition([hq, alpha, bravo], [far]);
  lan.setRange([[hq, far]]);
  alpha.consume();
  const frames: string[] = [];
  air.capture(({ from, bytes }) => frames.push(`${from} ${Buffer.from(bytes).toString("hex", 0, 18)}`));
  await time.runFor(MINUTE);
  bravo.powerOff();
  const random = new SeededRandom(seed);
  const id = await hq.send([alpha, bravo, unheard], random.bytes(3000));
  far.connection.request("send", { to: ["alpha", "bravo"], topic: "orders", body: bodyOf(random.bytes(3000)) });
  await time.runFor(30 * SECOND);
  for (let turn = 0; turn < 40; turn++) {
    for (const station of reads ? [hq, alpha] : []) {
      if (station === hq) station.connection.request("status", { id });
      for (const method of ["outbox", "inbox", "info", "roster"] as const) station.connection.request(method, {});
      station.connection.request("monitor", { link: "air" });
    }
    await time.runFor(7 * SECOND);
  }
  return frames;
}

test.each([1, 2, 3])("reading changes no frame, not even by the step that it takes (seed %i)", async (seed) => {
  expect(await framesSent(seed, true)).toEqual(await framesSent(seed, false));
});
