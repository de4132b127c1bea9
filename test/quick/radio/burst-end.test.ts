import { expect, test } from "vitest";
import { MINUTE, SECOND, simulate } from "../../../src/sim/index.js";

// A carrier would hold the answer back by itself. In a fade only the frames' own word on the burst's length does.
test.each(["kiss", "transparent"])("on %s an answer waits for the end of a burst that has faded", async (profile) => {
  const { hq, alpha, air, time, world } = simulate(["hq", "alpha"], { radio: { profile } });
  alpha.consume();
  await time.runFor(10 * MINUTE);
  const [sender, recipient] = [air.port(hq).counters, air.port(alpha).counters];
  const before = { airtimeMs: sender.airtimeMs, received: recipient.received, bursts: recipient.bursts };
  const id = await hq.send(alpha, world.random.bytes(8000));
  await time.runUntil(() => recipient.received >= before.received + 2);

  air.cut();
  const fadedAtMs = time.nowMs();
  // Airtime is counted when the transmitter is unkeyed.
  await time.runUntil(() => sender.airtimeMs > before.airtimeMs);
  expect(time.nowMs() - fadedAtMs).toBeGreaterThan(4 * SECOND);
  expect(recipient.bursts).toBe(before.bursts);

  air.mend();
  await time.runUntil(() => recipient.bursts > before.bursts, SECOND);
  expect(await hq.settled(id)).toMatchObject({ recipients: [{ status: "pass" }] });
});
