import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { createStations } from "../../rigs/gateways/gateways.js";

test("orders that a stopped gateway reads after their deadline do nothing", async () => {
  const { hq } = await createStations(["hq", "alpha"]);
  await hq.start();
  const [admin, hurried] = [await hq.connect({ admin: true }), await hq.connect({ admin: true })];
  await admin.deadline(3_600_000);
  await admin.emcon({ on: true });
  const { id } = await admin.send({ to: "alpha", topic: "orders", body: "" });

  await hurried.deadline(200);
  hq.signal("SIGSTOP");
  const orders = Promise.allSettled([hurried.emcon({ on: false }), hurried.cancel(id), hurried.reload()]);
  await sleep(300);
  hq.signal("SIGCONT");
  expect(await orders).toMatchObject(Array(3).fill({ reason: { code: "too_late" } }));
  expect((await admin.info()).emcon).toBe(true);
  expect((await admin.status(id)).recipients).toMatchObject([{ status: "pending" }]);
});
