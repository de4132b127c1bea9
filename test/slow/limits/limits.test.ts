import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { resolveSettings } from "../../../firmware-bridge/profiles/resolve.js";
import { createNet } from "../../../protocol/authority.js";
import { formatFill, parseFill } from "../../../protocol/fill.js";
import { World } from "../../../src/sim/index.js";
import { startNet } from "../../rigs/gateways/gateways.js";
import { nested, text } from "../../rigs/gateways/sized-values.js";
import { until } from "../../rigs/system/waiting.js";

test("a net of 1,000 stations carries a message for all of them, and takes no more stations", async () => {
  const stations = Array.from({ length: 1001 }, (_, n) => `unit-${n}`);
  expect(() => createNet({ stations, groups: {} }, randomBytes)).toThrow(/1000 stations/);
  const world = new World(stations.slice(0, -1), {});
  expect(() => world.amend({ add: ["unit-1000"] })).toThrow(/1000 stations/);

  const [first, last] = [world.station("unit-0"), world.station("unit-999")];
  expect(parseFill(formatFill(last.fill)).roster.members).toHaveLength(1000);
  world.addIp("lan", [first.name, last.name], resolveSettings("udp", {}), {});
  for (const station of [first, last]) station.powerOn();
  const clerk = last.consume();
  const id = await first.send("all", "stand to");
  await world.time.runUntil(() => clerk.applied.length > 0);
  let steps = 0;
  const stage = first.store.stage.bind(first.store);
  first.store.stage = (work) => (steps++, stage(work));
  await world.time.runFor(3000);
  expect(steps, "the absentees' retries must share steps").toBeLessThan(500);
  const { recipients } = await first.call("status", { id });
  expect(recipients).toHaveLength(999);
  expect(recipients.filter(({ status }) => status !== "pending")).toMatchObject([{ name: last.name, status: "pass" }]);
});

test("a message, an event and a move with every field at its limit arrive whole", async () => {
  const net = await startNet(["hq", "alpha"]);
  const [hq, alpha] = [await net.hq.connect(), await net.alpha.connect()];
  const [name, remark] = [text(128), text(256)];
  const message = { topic: name, subject: remark, body: nested(64) };
  const { id } = await hq.send({ ...message, to: "alpha", key: name });
  const messages = alpha.consume(name)[Symbol.asyncIterator]();
  const { value } = await messages.next();
  expect(value).toMatchObject(message);
  await value.fail(remark);
  expect((await hq.settled(id)).recipients).toMatchObject([{ status: "fail", reason: remark }]);
  await hq.resend(id);
  await (await messages.next()).value.pass(remark);
  expect((await hq.settled(id)).recipients).toMatchObject([{ status: "pass", note: remark }]);

  const state = randomBytes(32_767).toString("hex");
  const listener = hq.listen(name, { unicastFrom: [name] });
  await listener.ready;
  await listener.migrate("alpha", state);
  const moved = alpha.listen(name, { unicastFrom: [name], types: [name] });
  await moved.ready;
  expect(moved.state).toBe(state);

  const events = moved[Symbol.asyncIterator]();
  await until(async () => (await hq.info()).routes.length > 0);
  for (const address of [{ to: name }, { replaces: name }]) {
    const event = { source: name, type: name, body: randomBytes(32_768).toString("hex") };
    await hq.emit({ ...event, ...address, key: name });
    const { value } = await events.next();
    expect(value).toMatchObject(event);
    await value.pass();
  }
});
