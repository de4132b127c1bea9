import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { KnownDevice } from "../../../firmware-bridge/link/known-device.js";
import { Rigctld } from "../../../firmware-bridge/rig/rigctld.js";
import { Tuner } from "../../../firmware-bridge/rig/tuner.js";
import { withRig } from "../../../firmware-bridge/stream/with-rig.js";
import { traitsOf } from "../../../firmware-bridge/families.js";
import { resolveSettings } from "../../../firmware-bridge/profiles/resolve.js";
import { FakeCable } from "../../rigs/drivers/fake-cable.js";
import { FakeRigctld } from "../../rigs/drivers/fake-rigctld.js";
import { createRadioLink, watch } from "../../rigs/drivers/links.js";
import { eventually } from "../../rigs/system/waiting.js";

const UP = /^up$/;
const TUNED = { frequencyHz: 7_100_000, mode: "pktusb", passbandHz: 2700 };
/** Keeps the radio keyed for longer than any test lasts. */
const LONG = { keyUpMs: 60_000 };

class Modem extends FakeCable {
  pttAtWrites: number[] = [];
  constructor(private readonly radio: FakeRigctld) {
    super();
  }
  protected override receive() {
    this.pttAtWrites.push(this.radio.ptt);
  }
}

function station(radio: FakeRigctld, rig = {}, settings = {}, profile = "transparent") {
  const [modem, warnings] = [new Modem(radio), [] as string[]];
  const all = resolveSettings(profile, {
    keyUpMs: 0,
    bitRate: 9600,
    ...settings,
    rig: { address: radio.address, ...rig },
  });
  const link = createRadioLink(all, modem.open, (text) => warnings.push(text));
  return { link, modem, warnings };
}

async function started(...args: Parameters<typeof station>) {
  const made = station(...args);
  const watched = watch(made.link);
  await watched.until(/./);
  return { ...watched, ...made };
}

async function inMidBurst() {
  const radio = await FakeRigctld.start();
  const made = await started(radio, {}, LONG);
  made.link.transmit([randomBytes(20)]);
  await eventually(() => expect(made.modem.pttAtWrites).toEqual([1]));
  return { radio, ...made };
}

const unkeyed = (radio: FakeRigctld) => eventually(() => expect(radio.ptt).toBe(0));

test.each([false, true])(
  "a radio that was left keyed is unkeyed, tuned, and keyed for a burst (--vfo: %s)",
  async (wantsVfo) => {
    const radio = await FakeRigctld.start({ ptt: 1, wantsVfo });
    const { link, modem, states, warnings } = await started(radio, { ...TUNED, audio: "data" });
    expect(radio).toMatchObject({ ptt: 0, frequencyHz: 7_100_000, mode: "PKTUSB", passbandHz: 2700 });
    link.transmit([randomBytes(20)]);
    await eventually(() => expect(modem.pttAtWrites).toEqual([3]));
    await unkeyed(radio);
    expect([states(), warnings, modem.rts]).toEqual([["up"], [], false]);
  },
);

test("the radio stays keyed for the modem's preamble and its data", async () => {
  const radio = await FakeRigctld.start();
  const { link, modem } = await started(radio, { leadMs: 200 }, { keyUpMs: 500, bitRate: 1200 });
  const keyedAtMs = performance.now();
  link.transmit([randomBytes(38)]);
  await eventually(() => expect(modem.pttAtWrites).toEqual([1]));
  expect(performance.now() - keyedAtMs).toBeGreaterThan(199);
  await unkeyed(radio);
  expect(performance.now() - keyedAtMs).toBeGreaterThan(200 + 500 + 300);
  expect(link.traits.keyUpMs).toBe(700);
});

test("a TNC's radio is only tuned, and not again if it is tuned already", async () => {
  const radio = await FakeRigctld.start({ ptt: 1, frequencyHz: 144_800_004, mode: "PKTFM" });
  const { states } = await started(radio, { frequencyHz: 144_800_000, mode: "PKTFM" }, {}, "kiss");
  expect(states()).toEqual(["up"]);
  expect(radio.commands.filter((line) => /^[A-Z]/.test(line))).toEqual([]);
});

test("a passband that the radio lacks is a warning, and a dial that is turned is set again", async () => {
  const radio = await FakeRigctld.start();
  const { warnings, states } = await started(radio, { ...TUNED, passbandHz: 3200 });
  expect(warnings).toEqual([expect.stringContaining("passband of 3000 Hz, and not 3200")]);
  radio.frequencyHz = 7_200_000;
  await eventually(() => expect(states()).toEqual(["up", expect.stringContaining("is on 7200000 Hz"), "up"]));
  expect(radio.frequencyHz).toBe(7_100_000);
});

test("a radio that cannot be tuned does not have its port opened again, since each opening keys it by RTS", async () => {
  const radio = await FakeRigctld.start({ answers: { F: "RPRT -9" } });
  const { modem, until } = await started(radio, { ...TUNED, keying: false }, { keying: "rts" });
  await eventually(() => expect(radio.commands.filter((line) => line.startsWith("F")).length).toBeGreaterThan(2));
  expect(modem.attempts).toBe(1);
  delete radio.answers.F;
  await until(UP);
});

test("no question about the tuning follows an order to key, since some radios then answer nothing", async () => {
  const radio = await FakeRigctld.start();
  const server = await Rigctld.connect(radio.address, new AbortController().signal, () => {});
  const tuner = new Tuner(server, { address: radio.address, frequencyHz: radio.frequencyHz, mode: "fm" });
  await Promise.all([tuner.check(""), server.order("key the radio", "T", 1)]);
  expect(radio.commands).toEqual(["f", "m", "T 1"]);
});

test("an open squelch is a carrier", async () => {
  const radio = await FakeRigctld.start();
  const { events } = await started(radio, { dcd: true });
  for (const busy of [true, false]) {
    radio.dcd = Number(busy);
    await eventually(() => expect(events.at(-1)).toEqual({ kind: "carrier", busy }));
  }
});

test.each<[Record<string, string>, string, RegExp]>([
  [{ "\\chk_vfo": "HTTP/1.1 400 Bad Request" }, "garbled", /does not speak as rigctld/],
  [{ "\\chk_vfo": "RPRT -1", T: "?" }, "garbled", /does not speak as rigctld/],
  [{ T: "RPRT -1" }, "refused", /would not unkey the radio .*--ptt-type/],
  [{ t: "1" }, "stalled", /goes on transmitting/],
  [{ F: "RPRT -9" }, "refused", /would not tune to 7100000 Hz/],
  [{ F: "RPRT 0" }, "refused", /is on 145000000 Hz, and not 7100000 Hz/],
  [{ M: "RPRT 0" }, "refused", /is on fm, and not pktusb/],
  [{ f: "RPRT -5" }, "mute", /radio does not answer rigctld/],
  [{ "\\get_dcd": "RPRT -11" }, "refused", /no carrier detect/],
])("a rigctld that answers %j is %s", async (answers, fault, reason) => {
  const radio = await FakeRigctld.start({ answers });
  const { events, modem } = await started(radio, { ...TUNED, dcd: true });
  expect(events).toEqual([{ kind: "down", fault, reason: expect.stringMatching(reason) }]);
  expect(events[0]).toMatchObject({ reason: expect.stringContaining(radio.address) });
  expect([radio.commands.includes("T 1"), modem.written.length]).toEqual([false, 0]);
});

test("a radio that cannot tell what it does is taken at its word", async () => {
  const radio = await FakeRigctld.start({ answers: { t: "RPRT -11", f: "RPRT -4", m: "RPRT -11" } });
  const { link, states } = await started(radio, TUNED);
  await link.silence(true);
  expect([states(), link.notSilent(), radio.frequencyHz]).toEqual([["up"], undefined, 7_100_000]);
});

test("a link whose guard cannot start is down, and keys nothing", async () => {
  const { execPath } = process;
  onTestFinished(() => void (process.execPath = execPath));
  process.execPath = "/nowhere/node";
  const radio = await FakeRigctld.start();
  const { events, link } = await started(radio);
  link.transmit([randomBytes(20)]);
  await link.close();
  expect(events).toEqual([{ kind: "down", fault: "stalled", reason: expect.stringContaining("did not start") }]);
  expect(radio.commands).not.toContain("T 1");
});

describe("the radio is unkeyed in mid-burst", () => {
  test("when the link closes", async () => {
    const { radio, link } = await inMidBurst();
    await link.close();
    expect(radio.ptt).toBe(0);
  });

  test("when the modem is unplugged", async () => {
    const { radio, modem } = await inMidBurst();
    modem.unplug();
    await unkeyed(radio);
  });

  test("when rigctld comes back, even with the modem gone, and until then the link is not silent", async () => {
    const { radio, link, modem, until } = await inMidBurst();
    await radio.stop();
    await until(/No rigctld answers/);
    modem.unplug();
    expect(link.notSilent()).toMatch(/has not confirmed that its radio is unkeyed/);
    await radio.listen();
    await until(/the fake is not there/);
    expect(radio.ptt).toBe(0);
    expect(link.notSilent() ?? "").not.toMatch(/unkeyed/);
  });

  test("when a rigctld that hung comes to an old order to key", async () => {
    const radio = await FakeRigctld.start();
    const { link, modem, until } = await started(radio);
    radio.hang();
    link.transmit([randomBytes(20)]);
    await until(/does not answer/);
    await sleep(1000);
    radio.resume();
    expect([radio.commands.includes("T 1"), radio.ptt, modem.written.length]).toEqual([true, 0, 0]);
    await until(UP);
  });

  test("when the gateway hangs, which is then the fault that it names", async () => {
    const { radio, events, until } = await inMidBurst();
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5000);
    await until(/rigctld|server/);
    expect(events[1]).toMatchObject({ fault: "stalled", reason: expect.stringContaining("gateway hung") });
    await unkeyed(radio);
  });

  test("when a modem that times its own keying never asks for that", async () => {
    const radio = await FakeRigctld.start();
    const [settings, traits] = [{ address: radio.address, keying: true }, traitsOf(resolveSettings("transparent"))];
    const open = withRig(new FakeCable().open, { settings, traits, known: new KnownDevice("", ""), warn() {} });
    const over = new AbortController();
    const port = await open({ lost: (error) => over.abort(error), delayed() {}, signal: over.signal }, () => false);
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    onTestFinished(() => void vi.useRealTimers());
    await port.lines!.key(true);
    vi.advanceTimersByTime(180_000);
    expect(over.signal.reason).toMatchObject({ fault: "stalled", message: expect.stringContaining("keyed for 180 s") });
    await port.close();
    expect(radio.ptt).toBe(0);
  });
});

describe("under EMCON", () => {
  test("a radio that will not unkey is named, until it does", async () => {
    const radio = await FakeRigctld.start();
    const { link, until } = await started(radio);
    radio.answers["T 0"] = "RPRT 0";
    link.transmit([randomBytes(20)]);
    await until(/goes on transmitting/);
    await link.silence(true);
    expect(link.notSilent()).toMatch(/has not confirmed/);
    delete radio.answers["T 0"];
    await eventually(() => expect([link.notSilent(), radio.ptt]).toEqual([undefined, 0]));
  });

  test("an unknown server is not written to, and one that was known before a restart is", async () => {
    const radio = await FakeRigctld.start({ ptt: 1 });
    const first = station(radio, TUNED);
    void first.link.silence(true);
    const { until } = watch(first.link);
    await until(/is not known to be rigctld/);
    expect(radio.commands).toEqual([]);
    await first.link.silence(false);
    await until(UP);
    expect(first.link.known.isKnown).toBe(false);
    await first.link.close();

    radio.ptt = 1;
    const { link } = station(radio, TUNED);
    link.known.recall([first.link.known.proof!]);
    const silent = link.silence(true);
    await watch(link).until(UP);
    await silent;
    expect([radio.ptt, link.notSilent(), link.known.isKnown]).toEqual([0, undefined, false]);
  });

  test("a modem that asks to be keyed is not", async () => {
    const radio = await FakeRigctld.start();
    const [known, traits] = [new KnownDevice("", ""), traitsOf(resolveSettings("transparent"))];
    known.assume();
    const open = withRig(new FakeCable().open, {
      settings: { address: radio.address, keying: true },
      traits,
      known,
      warn() {},
    });
    const over = new AbortController();
    const port = await open({ lost() {}, delayed() {}, signal: over.signal }, () => true);
    await port.lines!.key(true);
    over.abort();
    await port.close();
    expect(radio.commands).toEqual(["\\chk_vfo", "T 0", "t"]);
  });
});
