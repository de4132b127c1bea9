import { expect, test } from "vitest";
import { reader, refusal } from "../../rigs/gateways/clients.js";
import { startNet } from "../../rigs/gateways/gateways.js";
import { until } from "../../rigs/system/waiting.js";

test("one unit passes, another rejects, and a corrected resend releases what was held", async () => {
  const net = await startNet(["hq", "alpha", "bravo"], ["coy=hq,alpha,bravo"]);
  const [hq, alpha, bravo] = [await net.hq.connect(), await net.alpha.connect(), await net.bravo.connect()];
  const [atAlpha, atBravo] = [reader(alpha, "sql"), reader(bravo, "sql", { window: 4 })];
  const { id } = await hq.send({ to: "coy", topic: "sql", subject: "Structure change", body: "ALTER" });
  const { id: behind } = await hq.send({ to: "bravo", topic: "sql", body: "INSERT" });

  const first = await atAlpha();
  expect(first).toMatchObject({ id, from: "hq", subject: "Structure change", body: "ALTER", redelivered: false });
  await first.pass("1 row");
  const rejected = await atBravo();
  await rejected.fail("no such table: units");
  expect((await hq.settled(id)).recipients).toMatchObject([
    { name: "alpha", status: "pass", note: "1 row" },
    { name: "bravo", status: "fail", cause: "rejected", reason: "no such table: units" },
  ]);
  expect((await hq.status(behind)).recipients).toMatchObject([{ stage: "held", heldBy: id }]);
  expect((await hq.outbox({ status: "fail" })).messages).toMatchObject([{ id }]);
  expect((await hq.outbox({ status: "fail", to: "alpha" })).messages).toEqual([]);
  await until(async () => (await bravo.inbox()).messages.length === 2);
  expect((await bravo.inbox({ topic: "sql" })).messages).toMatchObject([
    { id, state: "rejected" },
    { id: behind, state: "held", heldBy: id },
  ]);

  await hq.resend(id, { body: "CREATE" });
  const [corrected, released] = [await atBravo(), await atBravo()];
  expect(corrected).toMatchObject({ id, body: "CREATE", stream: rejected.stream, seq: rejected.seq });
  await Promise.all([corrected.pass(), released.pass()]);
  expect((await hq.settled(behind)).recipients).toMatchObject([{ status: "pass" }]);
  expect((await hq.settled(id)).recipients).toMatchObject([{ status: "pass" }, { status: "pass" }]);
  expect(await refusal(hq.resend(id))).toBe("already_settled");
});
