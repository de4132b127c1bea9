import { describe, expect, test } from "vitest";
import { encodeKiss } from "../../../firmware-bridge/kiss/kiss-framing.js";
import { encodeCobsFrame } from "../../../firmware-bridge/transparent/cobs-framing.js";
import { attach, FakeCable } from "../../rigs/drivers/fake-cable.js";
import { FakeSik } from "../../rigs/drivers/fake-sik.js";
import { pass, useVirtualTime } from "../../rigs/drivers/virtual-time.js";
import { unhex } from "../../rigs/protocol/hex.js";

useVirtualTime();

describe.each(["kiss", "transparent", "vhf-rts", "hf-110-short", "sik"])("%s", (profile) => {
  const encode = (frame: Uint8Array) => Buffer.from(profile === "kiss" ? encodeKiss(0, frame) : encodeCobsFrame(frame));
  const device = () => (profile === "sik" ? new FakeSik() : new FakeCable());

  test("absent at start, then unplugged in mid-transfer: it comes back, at two tries a second, with nothing stale", async () => {
    const cable = Object.assign(device(), { pluggedIn: false });
    const { link, story, frames } = await attach(cable, profile);
    await pass(60_000);
    expect(cable.attempts).toBeLessThanOrEqual(121);
    cable.pluggedIn = true;
    await pass(15_000);
    link.transmit(Array.from({ length: 20 }, () => Buffer.alloc(200, 0xee)));
    cable.say(encode(unhex("010203")).subarray(0, 4));
    await pass(400);
    cable.unplug();
    await pass(5000);
    const { bytesRead } = link.device();
    [cable.pluggedIn, cable.written] = [true, Buffer.alloc(0)];
    await pass(15_000);
    link.transmit([unhex("aa")]);
    cable.say(encode(unhex("bb")));
    await pass(5000);
    expect([story(), frames()]).toEqual([["absent", "up", "absent", "up"], ["bb"]]);
    expect([cable.written.includes(encode(unhex("aa"))), cable.written.includes(unhex("eeee"))]).toEqual([true, false]);
    expect(link.device().bytesRead).toBeGreaterThan(bytesRead);
    expect(link.device().bytesUnframed).toBe(3);
  });

  test("a device that restarts in mid-frame costs that frame only", async () => {
    const cable = device();
    const { frames, story } = await attach(cable, profile);
    await pass(15_000);
    cable.say(Buffer.concat([encode(unhex("c0c0")).subarray(0, 3), unhex("ff fe"), encode(unhex("bb"))]));
    expect([story(), frames()]).toEqual([["up"], ["bb"]]);
  });

  test.each([
    ["no delimiter", "f8"],
    ["only zeros", "00"],
    ["only FENDs", "c0"],
  ])("bytes at a wrong baud show as unframed: %s", async (_, byte) => {
    const cable = device();
    const { link } = await attach(cable, profile);
    await pass(15_000);
    cable.say(unhex(byte.repeat(40)));
    await pass(3000);
    expect(link.device().bytesUnframed).toBeGreaterThanOrEqual(36);
    cable.say(unhex(byte.repeat(2000)));
    expect(link.device().bytesUnframed).toBeGreaterThanOrEqual(2036);
  });

  test("a frame on its way is never unframed", async () => {
    const cable = device();
    const { link } = await attach(cable, profile);
    await pass(15_000);
    for (const byte of Buffer.concat([encode(Buffer.alloc(200, 7)), encode(Buffer.alloc(200, 9))])) {
      cable.say(Uint8Array.of(byte));
      await pass(profile === "sik" ? 1 : 9);
      expect(link.device().bytesUnframed).toBe(0);
    }
  });
});
