import { expect, test } from "vitest";
import { traitsOf } from "../../../firmware-bridge/families.js";
import { resolveSettings } from "../../../firmware-bridge/profiles/resolve.js";

const traits = (profile: string, overrides = {}) => traitsOf(resolveSettings(profile, overrides));

test("the kiss profile describes a 1200 bit/s TNC", () => {
  expect(traits("kiss")).toEqual({
    medium: "radio",
    mtu: 256,
    bitRate: 1200,
    bitsPerByte: 8,
    framingBytes: 4,
    keyUpMs: 300,
    tailMs: 0,
    blockMs: 0,
    carrierSense: true,
    accessMs: 60,
    cableMs: expect.closeTo(269.8, 1),
  });
});

test("a serial port slower than the air sets the rate, and TCP does not", () => {
  expect(traits("kiss", { bitRate: 19_200, baud: 9600 }).bitRate).toBe(7680);
  expect(traits("transparent", { bitRate: 9600, baud: 9600, bitsPerByte: 10 }).bitRate).toBe(9600);
  expect(traits("kiss", { bitRate: 19_200, tcp: "modem:8001" })).toMatchObject({ bitRate: 19_200, cableMs: 0 });
});

test("a transparent radio counts our framing and has no carrier sense", () => {
  const hf = traits("transparent", { mtu: 200, blockMs: 4800, maxBurstMs: 30_000 });
  expect(hf).toMatchObject({ framingBytes: 7, blockMs: 4800, carrierSense: false, maxBurstMs: 30_000 });
});

test("a duty cycle is per hour unless it says otherwise", () => {
  expect(traits("kiss", { dutyCycle: { percent: 1 } }).dutyCycle).toMatchObject({ share: 0.01, windowMs: 3_600_000 });
  expect(traits("kiss", { dutyCycle: { percent: 50, windowMs: 9000 } }).dutyCycle?.windowMs).toBe(9000);
});

test("udp is an IP link", () => {
  expect(traits("udp")).toMatchObject({ medium: "ip", mtu: 1200, bitRate: 100_000_000, keyUpMs: 0 });
});
