import { expect, test } from "vitest";
import { MINUTE, simulate } from "../../src/sim/index.js";

test("a wiped recipient gets the messages that it had stored, though new ones never stop coming", async () => {
  const { hq, alpha, time } = simulate(["hq", "alpha"], { ip: {} });
  await hq.send(alpha, "first");
  await time.runFor(MINUTE);
  alpha.wipe();
  const clerk = alpha.consume();
  for (let n = 0; n < 120; n++) {
    await hq.send(alpha, "next");
    await time.runFor(500);
  }
  expect(clerk.consumed().slice(0, 2)).toEqual(["first", "next"]);
});
