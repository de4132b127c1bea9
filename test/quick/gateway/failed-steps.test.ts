import { join } from "node:path";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import type { Link } from "../../../firmware-bridge/link/link.js";
import type { Input } from "../../../src/engine/base/io.js";
import { Engine } from "../../../src/engine/engine.js";
import type { Tx } from "../../../src/engine/storage/store.js";
import { readFill } from "../../../src/home/fill-file.js";
import { Loop } from "../../../src/gateway/loop.js";
import { systemRandom } from "../../../src/gateway/system-random.js";
import { BoxClock } from "../../../src/sim/box-clock.js";
import { bodyOf, callOf } from "../../../src/sim/calls.js";
import { Disk } from "../../../src/sim/disk.js";
import { VirtualTime } from "../../../src/sim/virtual-time.js";
import { MemoryStore } from "../../../src/store/memory-store.js";
import { createStations } from "../../rigs/gateways/gateways.js";

afterEach(() => void vi.restoreAllMocks());

/** A real loop in virtual time, whose engine throws at inputs that `isBad` picks, and whose store can fail. */
async function rig() {
  const { hq } = await createStations(["hq", "alpha"]);
  const time = new VirtualTime();
  const faults = { isBad: (() => false) as (input: Input) => boolean, everyStep: false, commit: false, put: false };
  const { up, down } = Engine.prototype;
  vi.spyOn(Engine.prototype, "up").mockImplementation(function (this: Engine, input) {
    if (faults.isBad(input)) throw new Error("planted");
    if (input.kind !== "link") up.call(this, input);
  });
  vi.spyOn(Engine.prototype, "down").mockImplementation(function (this: Engine) {
    if (faults.everyStep) throw new Error("planted");
    down.call(this);
  });
  const events = { beforeCommit() {}, afterCommit() {}, commitFails: () => faults.commit };
  const disk = new Disk(new MemoryStore(), time, () => 1, events);
  const full = (): never => {
    throw new Error("No space left on device");
  };
  const failing = (tx: Tx): Tx => Object.create(tx, { put: { value: full } });
  let hear: Parameters<Link["start"]>[0];
  const link = { start: (report) => (hear = report), transmit() {}, silence: async () => {}, close: async () => {} };
  const errors: string[] = [];
  const loop = new Loop({
    fill: readFill(join(hq.home, "fill")),
    store: { transact: (work) => disk.transact((tx) => work(faults.put ? failing(tx) : tx)) },
    maxStoreBytes: 2 ** 30,
    relay: true,
    saveFill() {},
    zeroize: async () => {},
    links: new Map([["vhf", link]]),
    emcon: { read: () => ({ station: false, links: [] }), write() {} },
    clock: new BoxClock(time),
    random: systemRandom,
    log: { info() {}, warn() {}, error: (_, text) => errors.push(text) },
    version: "test",
  });
  onTestFinished(() => void loop.stop());
  loop.start();
  await time.runFor(100);
  const connect = () => {
    const answers: string[] = [];
    const session = loop.open({ notify() {}, whenDrained: (done) => done(), hangUp: () => answers.push("hung up") });
    const call = (method, params) =>
      session.call(callOf(method, params), (answer) => answers.push("result" in answer ? "ok" : answer.refusal.code));
    return { answers, call, send: (topic: string) => call("send", { to: ["alpha"], topic, body: bodyOf("x") }) };
  };
  const watchdog = () => {
    const state = { fed: false };
    void loop.turn().then(() => (state.fed = true));
    return state;
  };
  const hearFrame = () => hear({ kind: "frame", bytes: new Uint8Array(20) });
  return { time, faults, errors, connect, watchdog, hearFrame };
}

const isBadCall = (input: Input) => input.kind === "call" && (input.call.params as { topic?: string }).topic === "bad";

test.each(["commit", "put"] as const)("a disk that fails each %s is named, and the watchdog is fed", async (where) => {
  const { time, faults, errors, connect, watchdog } = await rig();
  faults[where] = true;
  const { send, answers } = connect();
  for (let round = 0; round < 6; round++) {
    send("t");
    const state = watchdog();
    await time.runFor(6000);
    expect(state.fed).toBe(true);
  }
  expect(answers).toEqual(Array(6).fill("store_failed"));
  expect(errors.join()).not.toContain("program");
});

test("while every step throws, calls are told of the program and the watchdog waits", async () => {
  const { time, faults, errors, connect, watchdog } = await rig();
  faults.everyStep = true;
  const { send, answers } = connect();
  const state = watchdog();
  send("t");
  await time.runFor(120_000);
  expect([answers, state.fed]).toEqual([["internal"], false]);
  expect(new Set(errors)).toEqual(new Set([expect.stringContaining("fault in the Wilco program")]));
  faults.everyStep = false;
  await time.runFor(15_000);
  expect(state.fed).toBe(true);
});

test("only the call that causes a fault is refused, and the watchdog is still fed", async () => {
  const { time, faults, connect, watchdog } = await rig();
  faults.isBad = isBadCall;
  const [good, bad, consumer] = [connect(), connect(), connect()];
  good.send("t");
  bad.send("bad");
  good.send("t");
  consumer.call("consume", { topic: "t" });
  const state = watchdog();
  await time.runFor(1000);
  expect([good.answers, bad.answers, consumer.answers]).toEqual([["ok", "ok"], ["internal"], ["hung up"]]);
  expect(state.fed).toBe(true);
});

test("a subscriber that repeats a bad call is refused, so that it stops", async () => {
  const { time, faults, connect } = await rig();
  faults.isBad = isBadCall;
  const heard = [];
  for (const { call, answers } of [connect(), connect()]) {
    call("watch", {});
    call("consume", { topic: "bad" });
    await time.runFor(1000);
    heard.push(answers);
  }
  expect(heard).toEqual([["hung up"], ["ok", "internal", "hung up"]]);
});

test("a bad frame that keeps coming starves the watchdog, and no call", async () => {
  const { time, faults, connect, watchdog, hearFrame } = await rig();
  faults.isBad = (input) => input.kind === "link" && input.event.kind === "frame";
  const { send, answers } = connect();
  let state;
  for (let round = 0; round < 300; round++) {
    hearFrame();
    send("t");
    if (round === 20) state = watchdog();
    await time.runFor(200);
  }
  await time.runFor(2000);
  expect([answers, state!.fed]).toEqual([Array(300).fill("ok"), false]);
  await time.runFor(10_000);
  expect(state!.fed).toBe(true);
});

test.each([
  ["consume", { topic: "t" }],
  ["watch", { after: "no cursor" }],
  ["listen", { listener: "taken" }],
])("a connection whose %s was refused is no subscriber, and outlasts a failed step", async (method, params) => {
  const { time, faults, connect } = await rig();
  const [subscriber, refused] = [connect(), connect()];
  subscriber.call("consume", { topic: "t" });
  subscriber.call("listen", { listener: "taken" });
  subscriber.call(method, params);
  refused.call(method, params);
  await time.runFor(100);
  expect(refused.answers).toEqual([expect.not.stringMatching(/^ok$/)]);
  faults.commit = true;
  refused.send("t");
  await time.runFor(100);
  expect(refused.answers.slice(1)).toEqual(["store_failed"]);
  expect(subscriber.answers.at(-1)).toBe("hung up");
});
