import { expect, test } from "vitest";
import { bodyOf, CUT_POINTS, MINUTE, SECOND, simulate, textOf } from "../../../src/sim/index.js";
import { briefsOf, entriesOf } from "../../rigs/sim/journal.js";
import { ask, serve } from "../../rigs/sim/requests.js";
import { auditOf } from "../../rigs/sim/routine.js";

const net = () => simulate(["hq", "alpha", "bravo"], { ip: {} });

test("both ends record a message and each verdict, with no consumer needed for its arrival", async () => {
  const { hq, alpha, bravo, time } = net();
  const headers = JSON.parse('{"__proto__": "x", "grid": "NK"}');
  const id = await hq.send([alpha, bravo], "move", { subject: "Move", precedence: "flash", headers });
  await time.runFor(5 * SECOND);
  const common = { id, topic: "orders", from: "hq", precedence: "flash" };
  const message = { ...common, subject: "Move", bytes: 4, body: bodyOf("move") };
  const [received] = await entriesOf(alpha);
  expect(received).toMatchObject({ ...message, kind: "received", to: ["alpha"], seq: 1 });
  expect(Object.entries(received!.headers!)).toEqual(Object.entries(headers));

  const consumer = alpha.consume({ decide: () => ({ note: "moving" }) });
  await time.runFor(MINUTE);
  bravo.consume({ decide: () => ({ fail: "no fuel" }) });
  await hq.settled(id);
  const sent = await entriesOf(hq);
  expect(sent).toMatchObject([
    { ...message, kind: "sent", to: ["alpha", "bravo"] },
    { ...common, kind: "verdict", side: "sender", to: ["alpha"], status: "pass", note: "moving" },
    { ...common, kind: "verdict", side: "sender", to: ["bravo"], status: "fail", cause: "rejected", reason: "no fuel" },
  ]);
  expect(Math.round((Date.parse(sent[2]!.at) - Date.parse(sent[1]!.at)) / MINUTE)).toBe(1);
  expect(received!.stream).toBe(consumer.seen[0]!.stream);
  expect((await entriesOf(alpha))[1]).toMatchObject({ ...common, side: "recipient", status: "pass", note: "moving" });
  expect([hq, alpha].flatMap(auditOf)).toEqual([]);
});

test.for([false, true])("a refused request has one verdict at each end (ordered: %s)", async (ordered) => {
  const { hq, alpha, time } = net();
  serve(alpha, ({ id }, connection) => connection.request("fail", { id, reason: "no" }));
  await ask(hq.connect(), "alpha", "fuel?", { ordered });
  await time.runFor(15 * MINUTE);
  expect(await briefsOf(hq)).toEqual(["sent fuel?", "verdict rejected"]);
  expect(await briefsOf(alpha)).toEqual(["received fuel?", "verdict rejected"]);
});

test("a correction, a cancel and an expiry are recorded at both ends, and a refused or repeated call is not", async () => {
  const { hq, alpha, time } = net();
  const consumer = alpha.consume({ decide: ({ text }) => (text === "wrong" ? { fail: "no" } : "pass") });
  const id = await hq.send(alpha, "wrong", { key: "k" });
  await hq.send(alpha, "wrong", { key: "k" });
  await hq.settled(id);
  await hq.call("resend", { id, body: bodyOf("right") });
  await hq.settled(id);
  await expect(hq.call("resend", { id })).rejects.toMatchObject({ code: "already_settled" });
  consumer.stop();
  const cancelled = await hq.send(alpha, "cancelled");
  await time.runFor(5 * SECOND);
  await hq.call("cancel", { id: cancelled });
  await time.runFor(5 * SECOND);
  await hq.send(alpha, "late", { ttlMs: 10 * SECOND, holdOnExpiry: true });
  await time.runFor(10 * MINUTE);
  const story = (kind: string) => [
    ...[`${kind} wrong`, "verdict rejected", `${kind} right`, "verdict pass"],
    ...[`${kind} cancelled`, "verdict cancelled", `${kind} late`, "verdict expired"],
  ];
  expect((await briefsOf(hq)).filter((line) => !line.startsWith("operator"))).toEqual(story("sent"));
  expect(await briefsOf(alpha)).toEqual(story("received"));
  expect(await entriesOf(hq, { kind: "operator" })).toMatchObject([
    { action: "resend", id, topic: "orders", socket: "wilco.sock", details: { corrected: true } },
    { action: "cancel", id: cancelled },
  ]);
  expect((await entriesOf(alpha, { id, kind: "received" })).map(({ again }) => again)).toEqual([undefined, "resend"]);
});

test("a pass that comes after an expiry follows it", async () => {
  const { hq, alpha, time } = net();
  alpha.consume({ thinkMs: () => MINUTE });
  await hq.send(alpha, "slow", { ttlMs: 10 * SECOND });
  await time.runFor(10 * MINUTE);
  expect(await briefsOf(hq)).toEqual(["sent slow", "verdict expired", "verdict pass"]);
  expect(await briefsOf(alpha)).toEqual(["received slow", "verdict pass"]);
});

test("replays, unicast events and operators' calls are recorded, and multicast is not", async () => {
  const { hq, alpha, bravo, time } = net();
  alpha.consume();
  await hq.settled(await hq.send(alpha, "row", { retain: true }));
  await hq.call("replay", { topic: "orders", to: ["bravo"], anyRecipient: true });
  await hq.call("forget", { topic: "orders" });
  await alpha.call("listen", { listener: "duty", unicastFrom: ["*"] });
  await hq.call("emit", { source: "ops", type: "command", to: "duty", body: bodyOf("go") });
  await hq.call("emit", { source: "ops", type: "position", replaces: "here", body: bodyOf("NK") });
  await hq.call("emit", { source: "ops", type: "news", body: bodyOf("rain") });
  await time.runFor(MINUTE);
  await hq.call("away", { forMs: MINUTE });
  await hq.call("emcon", { on: true });
  const [waiting] = (await bravo.call("inbox", {})).messages;
  await bravo.call("discard", { id: waiting!.id });

  const entries = await entriesOf(hq);
  expect(await briefsOf(hq)).toEqual([
    ...["sent row", "verdict pass", "sent row", "operator replay", "operator forget", "sent go"],
    ...["operator away", "operator emcon"],
  ]);
  expect(entries[2]).toMatchObject({ again: "replay", to: ["bravo"] });
  expect(entries[3]).toMatchObject({ topic: "orders", details: { count: 1 } });
  expect(entries.at(-1)).toMatchObject({ details: { on: true } });
  const event = { topic: "duty", source: "ops", subject: "command", from: "hq", to: ["duty"] };
  expect([entries[5], (await entriesOf(alpha)).at(-1)]).toMatchObject([event, event]);
  expect(await briefsOf(bravo)).toEqual(["received row", "verdict discarded", "operator discard"]);
});

test("EMCON is answered while the store fails, and is recorded once it works again", async () => {
  const { hq, time } = net();
  await time.runFor(SECOND);
  hq.failCommits(1000);
  expect((await hq.call("emcon", { on: true })).silent).toEqual(["lan"]);
  await time.runFor(MINUTE);
  expect((await hq.call("info", {})).links[0]!.emcon).toBe(true);
  hq.disarm();
  await hq.send("alpha", "next");
  const [sent, order] = await entriesOf(hq);
  expect([order!.action, order!.at < sent!.at]).toEqual(["emcon", true]);
});

test("a long body is kept whole, and one past the limit by its size", async () => {
  const { hq, alpha } = net();
  alpha.consume();
  const [long, tooLong] = ["0123456789".repeat(10_000), "x".repeat(2 ** 20 + 1)];
  for (const body of [long, tooLong]) await hq.settled(await hq.send(alpha, body));
  for (const station of [hq, alpha]) {
    const [first, , second] = await entriesOf(station);
    expect(textOf(first!.body!) === long).toBe(true);
    expect([second!.body, second!.bodyOmitted, second!.bytes]).toEqual([undefined, true, tooLong.length]);
  }
});

test.each(CUT_POINTS)(
  "with power cuts %s at each step of both ends, each message and verdict is there once",
  async (point) => {
    const texts = ["one", "rejected", "three", "long".repeat(10_000)];
    for (let skip = 0, cuts = 1; cuts > 0; skip++) {
      const { hq, alpha, time } = simulate(["hq", "alpha"], { ip: {} });
      cuts = 0;
      for (const box of [hq, alpha]) box.cutPowerAt(point, { skip, then: () => (cuts++, box.powerOn()) });
      alpha.consume({ decide: ({ text }) => (text === "rejected" ? { fail: "no" } : "pass") });
      const ids: string[] = [];
      for (const [at, text] of texts.entries()) {
        while (!ids[at]) {
          ids[at] = await hq.send(alpha, text, { key: `${at}`, ordered: text !== "rejected" }).catch(() => "");
          await time.runFor(SECOND);
        }
      }
      await time.runFor(10 * MINUTE);
      for (const box of [hq, alpha]) box.disarm();
      for (const [box, kind] of [[hq, "sent"] as const, [alpha, "received"] as const]) {
        expect(await entriesOf(box)).toHaveLength(2 * texts.length);
        for (const [at, text] of texts.entries()) {
          const wanted = [`${kind} ${text}`, `verdict ${text === "rejected" ? text : "pass"}`];
          expect(await briefsOf(box, { id: ids[at] }), `${box.name}, cut ${skip}`).toEqual(wanted);
        }
      }
    }
  },
);
