import { expect, test, vi } from "vitest";
import { traitsOf, whyNeverSilent } from "../../../firmware-bridge/families.js";
import { resolveSettings } from "../../../firmware-bridge/profiles/resolve.js";
import { encodeCobsFrame } from "../../../firmware-bridge/transparent/cobs-framing.js";
import { attach, FakeCable } from "../../rigs/drivers/fake-cable.js";
import { FakeSik } from "../../rigs/drivers/fake-sik.js";
import { pass, useVirtualTime } from "../../rigs/drivers/virtual-time.js";
import { unhex } from "../../rigs/protocol/hex.js";

useVirtualTime();
const SET_UP_MS = 20_000;
const frame = encodeCobsFrame(unhex("aa00bb"));
const orders = (radio: FakeSik) => radio.commands.filter((command) => !command.startsWith("ATI"));

test("only registers that differ are written, then saved and read back after a restart", async () => {
  const radio = new FakeSik();
  const { link, story } = await attach(radio, "sik", { netId: 7, txPowerDbm: 20, registers: { min_freq: 916000 } });
  await pass(SET_UP_MS);
  expect(orders(radio)).toEqual(["ATS6=0", "ATS3=7", "ATS7=916000", "AT&W", "ATZ", "ATO"]);
  expect(radio.saved).toMatchObject({ MAVLINK: 0, NETID: 7, MIN_FREQ: 916000 });
  expect([story(), radio.inCommandMode, radio.onAir.toString()]).toEqual([["up"], false, "++++++"]);
  expect(link.device()).toMatchObject({ model: "SiK 2.2 on HM-TRP", rssiDbm: -47, noiseDbm: -107, bytesUnframed: 0 });
});

test("registers are found by name, and a radio that is already right is not written to", async () => {
  const radio = new FakeSik({ FORMAT: 1, MAVLINK: 1, "GPI1_1R/CIN": 0, AIR_SPEED: 64 });
  radio.rssi = 0;
  const { link, story } = await attach(radio, "rfd900");
  await pass(SET_UP_MS);
  radio.unplug();
  radio.pluggedIn = true;
  await pass(SET_UP_MS);
  expect(orders(radio)).toEqual(["ATS1=0", "AT&W", "ATZ", "ATO", "ATO"]);
  expect(story()).toEqual(["up", "absent", "up"]);
  expect(link.device().rssiDbm).toBeUndefined();
});

test("the far radio's traffic does not disturb the set-up, and its plus signs are not noise", async () => {
  const radio = new FakeSik();
  const { link, story, frames } = await attach(radio, "sik");
  for (let ms = 0; ms < SET_UP_MS; ms += 70) await pass(70).then(() => radio.fromAir(frame));
  radio.fromAir("+++");
  await pass(5000);
  expect([story(), frames().at(-1), link.device().bytesUnframed]).toEqual([["up"], "aa00bb", 0]);
});

test.each([
  [{ netId: 600 }, /refuses NETID=600/],
  [{ txPowerDbm: 30 }, /has TXPOWER=20 after being set to 30/],
  [{ registers: { MINFREQ: 1 } }, /has no register MINFREQ. It has .*MIN_FREQ/],
])("%o is refused by name, nothing is saved, and retries slow down", async (overrides, sentence) => {
  const radio = new FakeSik();
  const { story, states } = await attach(radio, "sik", overrides);
  await pass(600_000);
  expect([story(), states()]).toEqual([["refused"], [expect.stringMatching(sentence)]]);
  expect(radio.commands).not.toContain("AT&W");
  expect(radio.attempts).toBeLessThan(25);
});

test.each([
  [{ airSpeed: 56 }, /has AIR_SPEED=64 after being set to 56.*Give the link 64/],
  [{ registers: { MIN_FREQ: 433_050 } }, /has MIN_FREQ=868000 after being set to 433050/],
  [{ registers: { NUM_CHANNELS: 80 } }, /has NUM_CHANNELS=50 after being set to 80/],
])("%o is rounded when the radio starts, so it is refused by name and saved only once", async (overrides, sentence) => {
  const radio = new FakeSik();
  const { states } = await attach(radio, "sik", overrides);
  await pass(3_600_000);
  expect(states()).toEqual([expect.stringMatching(sentence)]);
  expect(radio.commands.filter((command) => command === "AT&W")).toHaveLength(1);
});

test.each(["sik", "rfd900"])("%s is never called silent, because it beacons", (profile) => {
  expect(whyNeverSilent(resolveSettings(profile, {}))).toMatch(/transmits by itself.*Switch it off/);
});

test("a radio that forgets what it saved is not called up", async () => {
  const radio = Object.assign(new FakeSik(), { forgetsAtBoot: true });
  const { states } = await attach(radio, "sik");
  await pass(600_000);
  expect(states()).toEqual([expect.stringContaining("has MAVLINK=1 after being set to 0")]);
  expect(radio.commands.filter((command) => command === "AT&W")).toHaveLength(1);
});

test("a restart in mid-dialogue puts no command on the air, and the next try succeeds", async () => {
  const radio = Object.assign(new FakeSik(), { diesAt: "AT&W" as string | undefined });
  const { story } = await attach(radio, "sik");
  await pass(7000);
  radio.diesAt = undefined;
  await pass(SET_UP_MS);
  expect([story(), radio.saved.MAVLINK]).toEqual([["mute", "up"], 0]);
  expect(radio.onAir.toString()).toMatch(/^\++$/);
});

test("a radio left in command mode with unsaved changes is restarted first", async () => {
  const radio = Object.assign(new FakeSik(), { inCommandMode: true });
  radio.live.MAVLINK = 0;
  const { story } = await attach(radio, "sik");
  await pass(SET_UP_MS);
  expect([story(), radio.saved.MAVLINK]).toEqual([["up"], 0]);
});

test("no answer is mute, and an answer at another baud is garbled", async () => {
  const cable = new FakeCable();
  const { story } = await attach(cable, "sik");
  await pass(7000);
  cable.say(unhex("f8 80 78"));
  await pass(3000);
  expect(story()).toEqual(["mute", "garbled"]);
});

test("under EMCON it writes nothing, receives, and is set up before the first frame after", async () => {
  const radio = new FakeSik();
  const { link, frames } = await attach(radio, "sik", {}, { silent: true });
  link.transmit([unhex("01")]);
  radio.fromAir(frame);
  await pass(60_000);
  expect([radio.written.length, frames()]).toEqual([0, ["aa00bb"]]);
  await link.silence(false);
  link.transmit([unhex("aa00bb")]);
  await pass(SET_UP_MS);
  expect(radio.onAir).toEqual(Buffer.concat([Buffer.from("++++++"), frame]));
});

test("EMCON at any moment of the set-up puts nothing more on air, and leaves the radio receiving", async () => {
  for (let atMs = 0; atMs < 11_000; atMs += 450) {
    const radio = new FakeSik();
    const { link, frames } = await attach(radio, "sik");
    await pass(atMs);
    const before = radio.onAir.length;
    const quiet = vi.fn();
    void link.silence(true).then(quiet);
    await pass(SET_UP_MS);
    radio.fromAir(frame);
    expect([radio.onAir.length, frames(), quiet.mock.calls.length]).toEqual([before, ["aa00bb"], 1]);
    await link.close();
  }
});

test("closing in mid-dialogue does not wait for the radio", async () => {
  const { link } = await attach(new FakeCable(), "sik");
  await pass(1500);
  await link.close();
  expect(vi.getTimerCount()).toBe(0);
});

test("a burst far larger than the buffer is fed without overflow, and never interrupted for a report", async () => {
  const radio = new FakeSik();
  const { link } = await attach(radio, "sik", { airSpeed: 8 });
  await pass(SET_UP_MS);
  const burst = Array.from({ length: 40 }, (_, n) => Buffer.alloc(240, n));
  link.transmit(burst);
  await pass(600_000);
  expect(radio.onAir.subarray(6)).toEqual(Buffer.concat(burst.map(encodeCobsFrame)));
  expect(radio.overflowed).toBe(0);
});

test("the rate stays below half of the air's, and impossible settings say why", () => {
  const rate = (overrides: object) => traitsOf(resolveSettings("sik", overrides)).bitRate;
  expect([{}, { ecc: true }, { registers: { DUTY_CYCLE: 10 } }].map(rate)).toEqual([25_600, 12_800, 2560]);
  expect(() => rate({ bitRate: 32_000 })).toThrow(/must be below 32000/);
  expect(() => rate({ registers: { mavlink: 1 } })).toThrow(/must be 0/);
  expect(() => rate({ registers: { SERIAL_SPEED: 9 } })).toThrow(/cut the radio off/);
  expect(() => rate({ registers: { DUTY_CYCLE: 0 } })).toThrow(/Raise DUTY_CYCLE/);
  expect(() => rate({ registers: { NETID2: "1\rAT&UPDATE" } })).toThrow(/plain number/);
});
