import { expect, test } from "vitest";
import { METHODS, type ApplicationMethod, type Method } from "../../../protocol/api/methods.js";
import type { Given } from "../../../src/sim/calls.js";
import { bodyOf, SECOND } from "../../../src/sim/index.js";
import { codeOf, emit, VENDORS, vendors } from "../../rigs/sim/vendors.js";

const body = bodyOf("mine");
/** Every body, subject and name of the victim's has one of these. */
const TRACES = /fires|SECRET/;
const SHARED = { topics: { send: ["chat", "supply"], consume: ["supply"] }, events: ["supply/*"] };

/** At hq, "fires" has one of everything, and "supply" may send on one topic with it. */
async function scene() {
  const grants = { fires: { ...VENDORS.fires, topics: ["fires", "fires.*", "chat"] }, supply: SHARED };
  const { hq, alpha, time } = vendors(grants);
  const [owner, far, intruder] = [hq.connect("fires"), alpha.connect("fires"), hq.connect("supply")];
  const secret = { body: bodyOf("SECRET"), subject: "SECRET" };
  const send = async (from = owner, more = {}) =>
    (await from.call("send", { to: [from === owner ? "alpha" : "hq"], topic: "fires", ...secret, ...more })).id;
  await owner.call("watch", {});
  await owner.call("consume", { topic: "fires" });
  await owner.call("listen", { listener: "fires/gun", unicastFrom: ["*"], types: ["*"] });
  await far.call("listen", { listener: "fires/rover", unicastFrom: ["*"] });
  const passed = await send(far);
  const sent = [
    await send(owner, { retain: true, key: "k" }),
    await send(owner, { topic: "chat", retain: true, key: "k" }),
    (await emit(owner, "fires/gun", "SECRET", { to: "fires/absent" })).id,
    (await owner.call("request", { to: ["alpha"], topic: "chat", key: "k", ...secret })).id,
  ];
  const received = [
    passed,
    await send(far),
    await send(far, { topic: "fires.waiting" }),
    (await emit(far, "fires/radar", "SECRET", { to: "fires/gun" })).id,
  ];
  await emit(owner, "fires/radar", "SECRET", { replaces: "track" });
  await emit(far, "fires/radar", "SECRET", { replaces: "track" });
  await far.call("consume", { topic: "chat" });
  await time.runFor(10 * SECOND);
  received.push((await far.call("reply", { id: sent[3]!, ...secret })).id);
  await owner.call("pass", { id: passed });
  await time.runFor(10 * SECOND);

  const state = async () => ({
    outbox: (await owner.call("outbox", {})).messages.map(({ id, retained, recipients }) => {
      return { id, retained, recipients: recipients.map(({ status, stage }) => [status, stage]) };
    }),
    inbox: (await owner.call("inbox", {})).messages.map(({ id, state }) => [id, state]),
    values: (await owner.call("picture", {})).values.map(({ id }) => id),
    listener: await owner.call("locate", { listener: "fires/gun" }),
    heard: owner.notifications.length,
  });
  /** The victim goes on working, in every way that notifies somebody. */
  const work = async () => {
    await send();
    await far.call("cancel", { id: received[1]! });
    await emit(owner, "fires/radar", "SECRET", { replaces: "track" });
    await emit(far, "fires/radar", "SECRET");
    await far.call("migrate", { listener: "fires/rover", to: "hq" });
    await time.runFor(10 * SECOND);
  };
  return { ids: [...sent, ...received], owner, intruder, state, work, time };
}

/** What to try, and the refusal to expect or else what the result has. */
type Attempts<M extends Method> = (ids: string[]) => [params: Given<M>, expected: string | object][];

const eachId =
  (more = {}) =>
  (ids: string[]) =>
    ids.map((id) => [{ id, ...more }, "unknown_message"] as [never, string]);

const ATTEMPTS: { [M in ApplicationMethod]: Attempts<M> } = {
  send: (ids) => [
    [{ to: ["alpha"], topic: "fires", body }, "forbidden"],
    [{ to: ["hq"], topic: "fires.waiting", body }, "forbidden"],
    [{ to: ["alpha"], topic: "supply", body, precedence: "flash" }, "forbidden"],
    [{ to: ["alpha"], topic: "chat", body, afterKey: "k" }, "out_of_order"],
    [{ to: ["alpha"], topic: "chat", body, key: "k" }, {}],
    ...ids.map((replyTo) => [{ to: ["alpha"], topic: "supply", body, replyTo }, "unknown_message"] as [never, string]),
  ],
  request: (ids) => [
    [{ to: ["alpha"], topic: "fires", body }, "forbidden"],
    [{ to: ["alpha"], topic: "supply", body, precedence: "flash" }, "forbidden"],
    [{ to: ["alpha"], topic: "chat", body, key: "k" }, {}],
    ...ids.map((replyTo) => [{ to: ["alpha"], topic: "supply", body, replyTo }, "unknown_message"] as [never, string]),
  ],
  reply: eachId({ body }),
  abandon: eachId(),
  status: eachId(),
  cancel: eachId(),
  retained: eachId(),
  resend: (ids) => [...eachId()(ids), ...eachId({ body })(ids)],
  pass: eachId(),
  fail: eachId({ reason: "no" }),
  outbox: () => [{}, { topic: "fires" }, { topic: "chat" }, { limit: 1 }].map((each) => [each, { messages: [] }]),
  inbox: () => [{}, { topic: "fires" }, { topic: "fires/gun" }, { limit: 1 }].map((each) => [each, { messages: [] }]),
  watch: () => [{ after: "0" }, { topic: "fires", after: "0" }].map((each) => [each, {}]),
  journal: (ids) => [
    ...["fires", "fires/gun"].map((topic) => [{ topic }, "forbidden"] as [never, string]),
    ...[{}, { topic: "chat" }, { kind: "verdict" }, { station: "alpha" }, { newestFirst: true }, { follow: true }]
      .concat(ids.map((id) => ({ id })))
      .map((each) => [each, { entries: [] }] as [never, object]),
  ],
  replay: () => [
    [{ topic: "fires", to: ["hq"], anyRecipient: true }, "forbidden"],
    [{ topic: "chat", to: ["hq"], anyRecipient: true }, { count: 0 }],
  ],
  forget: () => [
    [{ topic: "fires" }, "forbidden"],
    [{ topic: "chat" }, { count: 0 }],
  ],
  consume: () => ["fires", "fires.waiting", "chat"].map((topic) => [{ topic }, "forbidden"]),
  listen: () => [
    [{ listener: "fires/gun", unicastFrom: ["*"] }, "forbidden"],
    [{ listener: "fires/gun", unicastFrom: ["*"], takeover: true }, "forbidden"],
    [{ listener: "fires/absent", unicastFrom: ["*"] }, "forbidden"],
    [{ listener: "fires/gun", takeover: true }, "forbidden"],
    [{ listener: "supply/ear", sources: ["fires/radar"] }, "forbidden"],
    [{ listener: "supply/ear", sources: ["*"], types: ["*"], unicastFrom: ["*"], current: true }, {}],
  ],
  unlisten: () => [[{ listener: "fires/gun" }, "forbidden"]],
  migrate: () => [[{ listener: "fires/gun", to: "alpha" }, "forbidden"]],
  host: () => [
    [{ prefix: "fires/" }, "forbidden"],
    [{ prefix: "" }, {}],
  ],
  locate: () => ["fires/gun", "fires/rover"].map((listener) => [{ listener }, "forbidden"]),
  emit: () => [
    [{ source: "fires/radar", type: "report", body }, "forbidden"],
    [{ source: "fires/radar", type: "report", body, replaces: "track" }, "forbidden"],
    [{ source: "fires/radar", type: "report", body, to: "supply/ear" }, "forbidden"],
    [{ source: "supply/truck", type: "report", body, to: "fires/gun" }, "forbidden"],
    [{ source: "supply/truck", type: "report", body, precedence: "flash" }, "forbidden"],
    [{ source: "supply/truck", type: "report", body, replaces: "track", key: "k" }, {}],
  ],
  retract: () => [
    [{ source: "fires/radar", replaces: "track" }, "forbidden"],
    [{ source: "supply/truck", replaces: "track" }, {}],
  ],
  picture: () => [
    [{}, { values: [] }],
    [{ types: ["report"], sources: ["*"] }, { values: [] }],
    [{ sources: ["fires/radar"] }, "forbidden"],
  ],
  info: () => [[{}, { queues: { outbox: 0, inbox: 0 }, store: { usedBytes: 0 } }]],
  roster: () => [[{}, { version: 1 }]],
  ping: () => [[{ to: "alpha" }, { path: ["hq", "alpha"] }]],
};

const readable = (value: unknown) =>
  JSON.stringify(value, (_, each) => (each?.bytes instanceof Uint8Array ? Buffer.from(each.bytes).toString() : each));

// The operator's methods are tried on a real socket, in test/slow/e2e/applications.test.ts.
const methods = (Object.keys(METHODS) as Method[]).filter((method) => !METHODS[method].admin) as ApplicationMethod[];

test.for(methods)("%s neither shows nor changes another application's work", async (method) => {
  const { ids, owner, intruder, state, work, time } = await scene();
  const before = await state();
  expect([before.outbox.length, before.inbox.length, before.values.length]).toEqual([4, 4, 2]);
  const seen: unknown[] = [];
  for (const [params, expected] of ATTEMPTS[method](ids)) {
    const call = intruder.call(method, params as never);
    expect(await codeOf(call), readable(params)).toBe(typeof expected === "string" ? expected : "ok");
    if (typeof expected === "string") continue;
    expect(await call).toMatchObject(expected);
    expect(await call).not.toMatchObject({ next: expect.anything() });
    seen.push(await call);
  }
  await time.runFor(10 * SECOND);
  expect(await state()).toEqual(before);
  await work();
  expect(owner.open).toBe(true);
  expect(owner.notifications.length).toBeGreaterThan(before.heard);
  const shown = readable([seen, intruder.notifications]);
  expect(shown).not.toMatch(TRACES);
  for (const id of ids) expect(shown).not.toContain(id);
});

test("another's message is refused in the same words as one that never was", async () => {
  const { ids, intruder } = await scene();
  const calls = {
    status: (id: string) => intruder.call("status", { id }),
    pass: (id: string) => intruder.call("pass", { id }),
    reply: (replyTo: string) => intruder.call("send", { to: ["alpha"], topic: "supply", body, replyTo }),
  };
  for (const call of Object.values(calls)) {
    const words = new Set();
    for (const id of [...ids, "none"]) words.add(await call(id).catch(({ message }) => message));
    expect(words.size).toBe(1);
  }
});
