import { expect, test, vi } from "vitest";
import { traitsOf } from "../../../firmware-bridge/families.js";
import { resolveSettings } from "../../../firmware-bridge/profiles/resolve.js";
import { encodeCobsFrame } from "../../../firmware-bridge/transparent/cobs-framing.js";
import { burstAirMs, frameAirMs, framesWithinMs } from "../../../protocol/airtime.js";
import { attach, FakeCable } from "../../rigs/drivers/fake-cable.js";
import { pass, useVirtualTime } from "../../rigs/drivers/virtual-time.js";
import { unhex } from "../../rigs/protocol/hex.js";

useVirtualTime();

/** 1200 bit/s at 10 bits a byte, with a buffer of 50. It loses bytes that come too early, too fast or unkeyed. */
class KeyedRadio extends FakeCable {
  keyUpMs = 300;
  raisesCts = true;
  keyDownsMs: number[] = [];
  private bytes: { value: number; doneAtMs: number }[] = [];
  private keyedAtMs = 0;
  private ctsTimer: NodeJS.Timeout | undefined;

  get onAir() {
    return Buffer.from(this.bytes.map(({ value }) => value));
  }

  protected override rtsChanged() {
    const nowMs = performance.now();
    clearTimeout(this.ctsTimer);
    this.cts = false;
    if (this.rts) {
      this.keyedAtMs = nowMs;
      this.ctsTimer = setTimeout(() => (this.cts = this.raisesCts), this.keyUpMs);
    } else if (nowMs > this.keyedAtMs) this.keyDownsMs.push(nowMs - this.keyedAtMs);
    this.bytes = this.bytes.filter(({ doneAtMs }) => doneAtMs <= nowMs);
  }

  protected override receive(data: Uint8Array) {
    const nowMs = performance.now();
    if (!this.rts || nowMs < this.keyedAtMs + this.keyUpMs) return;
    for (const value of data) {
      const doneAtMs = Math.max(this.bytes.at(-1)?.doneAtMs ?? 0, nowMs) + 25 / 3;
      if (doneAtMs - nowMs <= 50 * (25 / 3)) this.bytes.push({ value, doneAtMs });
    }
  }
}

/** Keyed by data: a gap of 3 bytes unkeys it, and an overflow empties its buffer. */
class DataKeyedRadio extends FakeCable {
  keyDownsMs: number[] = [];
  overflows = 0;
  private keyedAtMs = 0;
  private dryAtMs = -Infinity;

  protected override receive(data: Uint8Array) {
    const [nowMs, byteMs] = [performance.now(), 20 / 3];
    if (nowMs > this.dryAtMs + 3 * byteMs) [this.keyedAtMs, this.dryAtMs] = [nowMs, nowMs + 300];
    else this.keyDownsMs.pop();
    this.dryAtMs += data.length * byteMs;
    if (this.dryAtMs - Math.max(nowMs, this.keyedAtMs + 300) > 64.01 * byteMs) this.overflows++;
    this.keyDownsMs.push(this.dryAtMs - this.keyedAtMs);
  }
}

const burst = (count: number, length = 113) => Array.from({ length: count }, (_, n) => Buffer.alloc(length, n + 1));
const encoded = (frames: Uint8Array[]) => Buffer.concat(frames.map(encodeCobsFrame));
const LEAD_IN = unhex("55555555");
const withoutLeadIns = (air: Buffer) => Buffer.from(air.toString("latin1").replaceAll("UUUU", ""), "latin1");

test.each(["rts", "rts-cts"])("%s: key, wait, lead in, feed, hold the tail, unkey", async (keying) => {
  const radio = new KeyedRadio();
  const { link } = await attach(radio, "vhf-rts", { keying });
  expect(radio.rts).toBe(false);
  link.transmit(burst(2));
  await pass(1500);
  link.transmit(burst(1));
  await pass(10_000);
  expect(radio.onAir).toEqual(Buffer.concat([LEAD_IN, encoded(burst(2)), encoded(burst(1))]));
  const airMs = 300 + (4 + 360) * (25 / 3) + 50;
  expect(radio.keyDownsMs).toHaveLength(1);
  expect(radio.keyDownsMs[0]).toBeGreaterThanOrEqual(airMs);
  expect(radio.keyDownsMs[0]).toBeLessThan(airMs + 40);
});

test("a CTS that comes late is waited for", async () => {
  const radio = Object.assign(new KeyedRadio(), { keyUpMs: 1700 });
  const { link } = await attach(radio, "vhf-rts", { keying: "rts-cts" });
  link.transmit(burst(2));
  await pass(10_000);
  expect(withoutLeadIns(radio.onAir)).toEqual(encoded(burst(2)));
});

test("a CTS that never comes unkeys the radio, says so, and is tried ever more rarely", async () => {
  const radio = Object.assign(new KeyedRadio(), { raisesCts: false });
  const { link, states } = await attach(radio, "vhf-rts", { keying: "rts-cts" });
  for (let second = 0; second < 300; second++) {
    link.transmit(burst(1));
    await pass(1000);
  }
  expect(states()[1]).toMatch(/did not raise CTS/);
  expect(radio.written).toHaveLength(0);
  expect(Math.max(...radio.keyDownsMs)).toBeLessThan(2320);
  expect(radio.keyDownsMs.length).toBeLessThan(16);
});

test("a caller that ignores the key-down limit gets several key-ups, and loses nothing", async () => {
  const radio = new KeyedRadio();
  const { link } = await attach(radio, "vhf-rts", { maxKeyDownMs: 4000 });
  link.transmit(burst(10));
  await pass(30_000);
  expect(withoutLeadIns(radio.onAir)).toEqual(encoded(burst(10)));
  expect(radio.keyDownsMs).toHaveLength(4);
  expect(Math.max(...radio.keyDownsMs)).toBeLessThanOrEqual(4000);
});

test("the longest burst that the engine plans fits one key-up", async () => {
  const radio = new KeyedRadio();
  const overrides = { maxKeyDownMs: 5000, maxBurstMs: 60_000, mtu: 64 };
  const traits = traitsOf(resolveSettings("vhf-rts", overrides));
  const { link } = await attach(radio, "vhf-rts", overrides);
  link.transmit(burst(Math.floor(framesWithinMs(traits, traits.maxBurstMs!) / frameAirMs(traits, 64)), 64));
  await pass(30_000);
  expect(radio.keyDownsMs).toEqual([expect.toSatisfy((ms: number) => ms > 4000 && ms <= 5000)]);
  expect(traitsOf(resolveSettings("transparent", { maxKeyDownMs: 600_000 })).maxBurstMs).toBeLessThan(20_000);
});

test("a radio keyed by data is fed with no gap and no overflow, and rests at its key-down limit", async () => {
  const radio = new DataKeyedRadio();
  const { link } = await attach(radio, "transparent", { bufferBytes: 64, maxKeyDownMs: 4000 });
  link.transmit(burst(8));
  await pass(30_000);
  expect([radio.written, radio.overflows]).toEqual([encoded(burst(8)), 0]);
  expect(radio.keyDownsMs.map(Math.round)).toEqual([3500, 3500]);
});

type Link = Awaited<ReturnType<typeof attach>>["link"];
test.each<[string, (radio: KeyedRadio, link: Link) => unknown, number]>([
  ["closing", (_, link) => link.close(), 0],
  ["unplugging", (radio) => radio.unplug(), 0],
  ["EMCON", (_, link) => link.silence(true), 500],
  ["a stalled write", (radio) => (radio.stalled = true), 3700],
  ["a failing line", (radio) => (radio.readLines = () => Promise.reject(new Error("EIO"))), 3700],
  ["a hanging line", (radio) => (radio.readLines = () => new Promise(() => {})), 5200],
])("%s, at any moment of a burst, leaves the radio unkeyed", async (_, mishap, withinMs) => {
  for (const atMs of [0, 1, 150, 299, 305, 1000, 3300, 3390]) {
    const radio = new KeyedRadio();
    const { link } = await attach(radio, "vhf-rts", { keying: "rts-cts", maxKeyDownMs: 5000 });
    link.transmit(burst(3));
    await pass(atMs);
    expect(radio.rts).toBe(true);
    void mishap(radio, link);
    await pass(withinMs);
    expect(radio.rts).toBe(false);
    await link.close();
  }
});

test("EMCON writes no more, is confirmed only when unkeyed, and what it dropped never comes back", async () => {
  const radio = new KeyedRadio();
  const { link } = await attach(radio, "vhf-rts");
  link.transmit(burst(3));
  await pass(1000);
  const written = radio.written.length;
  const keyedWhenQuiet = link.silence(true).then(() => radio.rts);
  await pass(10_000);
  await link.silence(false);
  await pass(10_000);
  expect([await keyedWhenQuiet, radio.written.length, radio.keyDownsMs.length]).toEqual([false, written, 1]);
});

test.each([
  ["hf-110-short", 600, 2, 1200],
  ["hf-110-short", 1200, 100, 1800],
  ["hf-110-long", 1200, 100, 9600],
  ["hf-110-short", 1200, 68, 1200],
  ["hf-110-short", 1200, 69, 1800],
])("%s at %i bit/s is keyed as the waveform needs for %i bytes", async (profile, bitRate, wireBytes, airMs) => {
  const radio = new KeyedRadio();
  const overrides = { bitRate, keying: "rts", mtu: 200 };
  const frame = Buffer.alloc(Math.max(wireBytes - 7, 1), 1);
  const { link } = await attach(radio, profile, overrides);
  link.transmit([frame]);
  await pass(30_000);
  expect(radio.keyDownsMs).toEqual([expect.toSatisfy((ms: number) => ms >= airMs && ms < airMs + 30)]);
  const traits = traitsOf(resolveSettings(profile, overrides));
  expect(burstAirMs(traits, frameAirMs(traits, frame.length))).toBe(airMs);
});

test("DCD is a carrier, but not our own, and not for ever; it is polled at a fixed pace", async () => {
  const radio = new KeyedRadio();
  const { link, carriers } = await attach(radio, "vhf-rts", { dcd: true });
  const dcdFor = async (ms: number) => {
    radio.dcd = true;
    await pass(ms);
    radio.dcd = false;
    await pass(1000);
  };
  await dcdFor(2000);
  expect(carriers()).toEqual([true, false]);
  link.transmit(burst(1));
  await dcdFor(1300);
  expect(carriers()).toHaveLength(2);
  radio.dcd = true;
  await pass(20_000);
  expect(carriers()).toEqual([true, false, true, false]);
  expect(radio.lineReads).toBeLessThan(26 * 70);
  await link.close();
  await pass(1000);
  expect(vi.getTimerCount()).toBe(0);
});

test("a lead-in, whole or clipped, is not noise, and dribble is", async () => {
  const cable = new FakeCable();
  const { link, frames } = await attach(cable, "transparent");
  cable.say(Buffer.concat([LEAD_IN, encoded(burst(1)), LEAD_IN.subarray(3), encoded(burst(1))]));
  expect([frames().length, link.device().bytesUnframed]).toEqual([2, 0]);
  cable.say(unhex("9c"));
  await pass(2000);
  expect(link.device().bytesUnframed).toBe(1);
});

test.each([
  [{ tcp: "modem:4001" }, /TCP has no RTS line/],
  [{ tcp: "modem:4001", keying: "data", dcd: true }, /TCP has no DCD line/],
  [{ maxKeyDownMs: 2000 }, /keyed for \d+ ms, so maxKeyDownMs must be at least/],
  [{ blockMs: 600 }, /buffer of under 144 bytes would run dry/],
  [{ keying: "dtr" }, /one of: data, rts, rts-cts/],
])("%o says why it cannot work", (overrides, sentence) => {
  expect(() => resolveSettings("vhf-rts", overrides)).toThrow(sentence);
});

test("a last frame that is waited for goes out whole before EMCON", async () => {
  const radio = new KeyedRadio();
  const { link } = await attach(radio, "vhf-rts");
  link.transmit(burst(1));
  void link.handedOver().then(() => link.silence(true));
  await pass(10_000);
  expect([withoutLeadIns(radio.onAir), radio.rts]).toEqual([encoded(burst(1)), false]);
});
