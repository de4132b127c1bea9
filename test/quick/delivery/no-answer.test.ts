import { expect, test } from "vitest";
import { HOUR, simulate } from "../../../src/sim/index.js";

test.each([
  ["is switched off", 0],
  ["passed it but cannot be heard", 1],
])("a message stays pending while its recipient %s, and resends hand it over once", async (_, handOvers) => {
  const { hq, alpha, air, time } = simulate(["hq", "alpha"]);
  const clerk = alpha.consume();
  const { updates } = hq.watch();
  const hearAgain = air.dropWhen(({ from }) => from === "alpha");
  if (handOvers === 0) alpha.powerOff();

  const id = await hq.send(alpha, "bridge is out");
  for (let round = 0; round < 3; round++) {
    await time.runFor(3 * HOUR);
    expect(await hq.statusOf(id)).toMatchObject({ status: "pending", reason: expect.any(String) });
    // Restarts end both sides' memory of the frames, so only the store can know a copy.
    if (alpha.powered) await alpha.powerCycle();
    await hq.powerCycle();
    expect(await hq.call("resend", { id })).toMatchObject({ id });
  }
  await time.runFor(HOUR);
  expect(clerk.seen).toHaveLength(handOvers);

  hearAgain();
  alpha.powerOn();
  expect(await hq.settled(id)).toMatchObject({ recipients: [{ status: "pass" }] });
  expect(clerk.seen).toMatchObject([{ id, redelivered: false }]);
  expect(updates.filter(({ recipients }) => recipients[0]!.status === "fail")).toEqual([]);
});
