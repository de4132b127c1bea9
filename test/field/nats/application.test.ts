import { expect, test } from "vitest";
import { granted } from "../../rigs/gateways/adapter-grants.js";
import { until } from "../../rigs/system/waiting.js";
import { collect, kill, rig, startBridge, textsOf } from "./nats-rig.js";

const OPTIONS = ["--topic", "reports", "--events", "position"];
const OUT = "wilco.hq.out.alpha";

test("a bridge that becomes an application goes on with its messages, keys and statuses, and carries events", async () => {
  const { hq, app, unit, run, report, verdict, reports } = await rig();
  const earlier = await run(OPTIONS);
  await app.publish(`${OUT}.orders`, "one", { "Nats-Msg-Id": "1" });
  await until(() => app.statusAt("ref.1"));
  await kill(earlier);
  const waiting = await report("before");

  await run([...OPTIONS, ...(await granted(hq, "nats", ["nats", ...OPTIONS]))]);
  await app.publish(`${OUT}.orders`, "one", { "Nats-Msg-Id": "1" });
  await app.publish(`${OUT}.orders`, "two", { "Nats-Msg-Id": "2" });
  await app.publish(`${OUT}.alarms`, "now", { "Nats-Msg-Id": "3", "Wilco-Precedence": "flash" });
  const [orders, alarms] = [collect(unit, "orders"), collect(unit, "alarms")];
  for (const name of ["ref.1", "ref.2", "ref.3"]) await app.passedAt(name);
  expect([textsOf(orders), textsOf(alarms), alarms[0]!.application]).toEqual([["one", "two"], ["now"], "nats"]);

  for (const id of [waiting, await report("after")]) expect((await verdict(id)).status).toBe("pass");
  expect(await reports()).toEqual(["before", "after"]);
  const events = app.nats.subscribe("wilco.hq.event.>");
  await app.nats.flush();
  await unit.emit({ source: "truck-7", type: "position", body: "NK 123 456" });
  await until(() => events.getReceived() === 1);
});

test("what a narrow grant forbids is refused with the cause, and holds nothing up", async () => {
  const { cluster, hq, app, unit, run } = await rig();
  hq.settings.applications = { nats: { topics: { send: ["orders"], consume: ["reports"] } } };
  hq.writeConfig();
  await hq.output(["reload"]);
  const own = ["--application", "nats"];
  expect(await startBridge(hq, cluster.urls, [...OPTIONS, ...own]).exited).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("may not be nats-bridge/wilco@*. Put this"),
  });

  await run(["--topic", "reports", ...own]);
  const orders = collect(unit, "orders");
  await app.publish(`${OUT}.fires`, "no", { "Nats-Msg-Id": "1" });
  await app.publish(`${OUT}.orders`, "no", { "Nats-Msg-Id": "2", "Wilco-Precedence": "flash" });
  await app.publish(`${OUT}.orders`, "yes", { "Nats-Msg-Id": "3" });
  await app.passedAt("ref.3");
  expect(textsOf(orders)).toEqual(["yes"]);
  expect([(await app.statusAt("ref.1"))!.refused, (await app.statusAt("ref.2"))!.refused]).toEqual([
    { code: "forbidden", reason: expect.stringContaining("applications.nats.topics") },
    { code: "forbidden", reason: expect.stringContaining("applications.nats.precedence") },
  ]);
});
