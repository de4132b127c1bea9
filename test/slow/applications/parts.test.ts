import { expect, test } from "vitest";
import type { Method } from "../../../protocol/api/methods.js";
import type { Given } from "../../../src/sim/calls.js";
import { bodyOf, MINUTE, SECOND, SeededRandom, textOf, type Connection } from "../../../src/sim/index.js";
import { codeOf, emit, VENDORS, vendors } from "../../rigs/sim/vendors.js";

const body = bodyOf("text");

/** Pipelines calls, and counts their answers by code. */
function flood<M extends Method>(connection: Connection, count: number, method: M, params: (at: number) => Given<M>) {
  const codes: Record<string, number> = {};
  for (let at = 0; at < count; at++)
    connection.request(method, params(at), ({ refusal }) => {
      const code = refusal?.code ?? "ok";
      codes[code] = (codes[code] ?? 0) + 1;
    });
  return codes;
}

function alone(grants: Record<string, object> = VENDORS) {
  const { hq, alpha, time } = vendors(grants);
  alpha.powerOff();
  return { hq, time, fires: hq.connect("fires"), supply: hq.connect("supply") };
}

test("an application has its part of the current values, and may replace and retract them when that is full", async () => {
  const { hq, time, fires, supply } = alone();
  const value = { source: "supply/truck", type: "report", body };
  const values = flood(supply, 2100, "emit", (at) => ({ ...value, replaces: `${at}` }));
  const retractions = flood(supply, 100, "retract", (at) => ({ source: value.source, replaces: `never ${at}` }));
  await time.runFor(5 * SECOND);
  expect([values, retractions]).toEqual([{ ok: 682, picture_full: 1418 }, { picture_full: 100 }]);
  expect(await codeOf(emit(supply, value.source, "a longer text", { replaces: "0" }))).toBe("ok");
  expect(await codeOf(supply.call("retract", { source: value.source, replaces: "1" }))).toBe("ok");
  for (const other of [fires, hq.connect()])
    expect(await codeOf(emit(other, "fires/radar", "text", { replaces: "track" }))).toBe("ok");
});

test("an application has its part of the values' bytes", async () => {
  const { time, fires, supply } = alone();
  const large = { type: "report", body: bodyOf("x".repeat(65_536)), stations: [] };
  const floods = [
    flood(supply, 70, "emit", (at) => ({ ...large, source: "supply/truck", replaces: `${at}` })),
    flood(fires, 70, "emit", (at) => ({ ...large, source: "fires/radar", replaces: `${at}` })),
  ];
  await time.runFor(5 * SECOND);
  for (const codes of floods) expect(codes).toEqual({ ok: 21, picture_full: 49 });
});

test("an application has its part of the listeners, the pings and the searches", async () => {
  const { time, fires, supply } = alone();
  const listeners = flood(supply, 1400, "listen", (at) => ({ listener: `supply/${at}` }));
  await time.runFor(5 * SECOND);
  const pings = flood(supply, 300, "ping", () => ({ to: "alpha", timeoutMs: 5 * SECOND }));
  await time.runFor(SECOND);
  expect([listeners, pings]).toEqual([{ ok: 1365, busy: 35 }, { busy: 215 }]);
  expect(await codeOf(fires.call("listen", { listener: "fires/gun" }))).toBe("ok");
  expect(await codeOf(fires.call("ping", { to: "alpha", timeoutMs: 10 * SECOND }))).toBe("no_answer");
  expect(await codeOf(supply.call("ping", { to: "alpha", timeoutMs: SECOND }))).toBe("no_answer");
  const searches = flood(supply, 300, "locate", (at) => ({ listener: `absent ${at}` }));
  expect(await codeOf(fires.call("locate", { listener: "absent" }))).toBe("unknown_listener");
  await time.runFor(MINUTE);
  expect(searches).toEqual({ busy: 215, unknown_listener: 85 });
});

test("registered names are limited by the share of the store, across a restart, until some are freed", async () => {
  const { hq, time } = alone();
  hq.maxStoreBytes = 2 ** 20;
  const register = (listener: string) => hq.connect("supply").call("listen", { listener, unicastFrom: ["*"] });
  await hq.powerCycle();
  const codes = flood(hq.connect("supply"), 40, "listen", (at) => ({ listener: `supply/${at}`, unicastFrom: ["*"] }));
  await time.runFor(5 * SECOND);
  expect(codes).toEqual({ ok: 31, store_full: 9 });
  await hq.powerCycle();
  expect([await codeOf(register("supply/new")), await codeOf(register("supply/0"))]).toEqual(["store_full", "ok"]);
  await hq.connect("supply").call("unlisten", { listener: "supply/1" });
  expect(await codeOf(register("supply/new"))).toBe("ok");
});

test.for(["moves", "takeovers", "standbys"])(
  "%s that wait for an absent station leave another its share of the store",
  async (kind) => {
    const { hq } = alone();
    hq.maxStoreBytes = 4 * 2 ** 20;
    await hq.powerCycle();
    const [fires, supply] = [hq.connect("fires"), hq.connect("supply")];
    const state = JSON.stringify("x".repeat(20_000));
    let refused: string | undefined;
    for (let at = 0; at < 2000 && !refused; at++) {
      const listener = `supply/${kind === "standbys" ? 0 : at}`;
      const more = kind === "standbys" ? { standby: at % 2 ? ["alpha"] : [] } : { takeover: kind === "takeovers" };
      const code = await codeOf(supply.call("listen", { listener, unicastFrom: ["*"], ...more }));
      if (code !== "ok") refused = code;
      else if (kind === "takeovers") await supply.call("unlisten", { listener });
      else if (kind === "moves")
        supply.request("migrate", { listener, to: "alpha", state }, ({ refusal }) => (refused ??= refusal?.code));
    }
    expect(refused).toBe("store_full");
    expect((await hq.call("info", {})).store.usedBytes).toBeLessThan(2 ** 19);
    expect(await codeOf(fires.call("listen", { listener: "fires/gun", unicastFrom: ["*"], takeover: true }))).toBe(
      "ok",
    );
  },
);

test("a flood of multicast keys leaves another's keys in force", async () => {
  const { time, fires, supply } = alone();
  const once = () => emit(fires, "fires/radar", "text", { key: "k", stations: [] });
  const first = await once();
  flood(supply, 17_000, "emit", (at) => ({ source: "supply/truck", type: "t", body, key: `${at}`, stations: [] }));
  await time.runFor(MINUTE);
  expect(await once()).toEqual(first);
});

test("a call is answered ahead of another application's flood, which keeps its own order", async () => {
  const { time, fires, supply } = alone();
  const answered: number[] = [];
  for (let at = 0; at < 20_000; at++) supply.request("status", { id: "none" }, () => answered.push(at));
  await fires.call("send", { to: ["alpha"], topic: "fires", body });
  expect(answered.length).toBeLessThanOrEqual(2048);
  await time.runUntil(() => answered.length === 20_000);
  expect(answered.every((each, at) => each === at)).toBe(true);
});

test("connections that flood and close leave a bounded backlog, and a few calls before a close still take effect", async () => {
  const { hq, supply } = alone();
  const sendAndLeave = (count: number) => {
    const connection = hq.connect("supply");
    flood(connection, count, "send", () => ({ to: ["alpha"], topic: "supply", body }));
    connection.close();
  };
  const unsettled = async () => (await supply.call("info", {})).queues.outbox;
  sendAndLeave(2000);
  expect(await unsettled()).toBe(2000);
  for (let round = 0; round < 30; round++) sendAndLeave(1000);
  expect(await unsettled()).toBeLessThan(12_000);
});

test("one application's long jobs hold up neither another's jobs nor its sends on a shared topic", async () => {
  const shared = { topics: { send: ["chat"] } };
  const { hq, time, fires, supply } = alone({ fires: shared, supply: shared });
  flood(supply, 1100, "send", () => ({ to: ["alpha"], topic: "chat", body, retain: true }));
  await time.runFor(5 * SECOND);
  const replays = Array.from({ length: 20 }, () =>
    flood(hq.connect("supply"), 1, "replay", () => ({ topic: "chat", to: ["alpha"] })),
  );
  await fires.call("forget", { topic: "chat" });
  await fires.call("send", { to: ["alpha"], topic: "chat", body });
  expect(replays.filter(({ ok }) => ok).length).toBeLessThan(10);
});

test("a flood of multicast events on a radio leaves room for another's events, values and messages", async () => {
  const { hq, alpha, time } = vendors(VENDORS, {});
  const [fires, supply, ear] = [hq.connect("fires"), hq.connect("supply"), alpha.connect("fires")];
  await ear.call("listen", { listener: "fires/ear", types: ["*"] });
  const consumer = alpha.consume({ application: "fires", topic: "fires" });
  await time.runFor(MINUTE);
  const random = new SeededRandom(1);
  const pour = () =>
    flood(supply, 1500, "emit", () => ({ source: "supply/truck", type: "t", body: bodyOf(random.bytes(400)) }));
  pour();
  await time.runFor(SECOND);
  await emit(fires, "fires/radar", "event");
  await emit(fires, "fires/gun", "value", { replaces: "state" });
  await fires.call("send", { to: ["alpha"], topic: "fires", body });
  pour();
  await time.runFor(30 * SECOND);
  expect(
    ear
      .heard("event")
      .map(({ body }) => textOf(body))
      .sort(),
  ).toEqual(["event", "value"]);
  expect(consumer.consumed()).toEqual(["text"]);
});
