import { expect, test } from "vitest";
import { packetMs } from "../../../firmware-bridge/lora/lora-airtime.js";
import { airtimeLine, rnodeFrameMs, rnodeWaveform } from "../../../firmware-bridge/rnode/rnode-airtime.js";
import { frameAirMs, type LinkTraits } from "../../../protocol/airtime.js";

const at125 = (spreadingFactor: number) => rnodeWaveform({ bandwidthHz: 125_000, spreadingFactor, codingRate: 5 });

test.each([
  { factor: 7, bytes: 20, usualMs: 56.576, rnodeMs: 72.96, preamble: 24 },
  { factor: 9, bytes: 51, usualMs: 328.704, rnodeMs: 369.664, preamble: 18 },
  { factor: 12, bytes: 51, usualMs: 2465.792, rnodeMs: 2793.472, preamble: 18 },
])("a packet of $bytes bytes at SF$factor takes $rnodeMs ms", ({ factor, bytes, usualMs, rnodeMs, preamble }) => {
  expect(packetMs({ ...at125(factor), preambleSymbols: 8 }, bytes)).toBeCloseTo(usualMs, 6);
  expect(at125(factor).preambleSymbols).toBe(preamble);
  expect(rnodeFrameMs(at125(factor), bytes - 1)).toBeCloseTo(rnodeMs, 6);
});

test("an RNode does not treat the 16.384 ms symbols of SF11 as long", () => {
  // 408 bits are 10 blocks of 44, where they would be 12 of 36.
  expect(packetMs(at125(11), 51)).toBeCloseTo((18 + 12.25 + 10 * 5) * 16.384, 6);
});

test("a frame of more than 254 bytes is two packets, each with its header byte", () => {
  expect(rnodeFrameMs(at125(9), 254)).toBe(packetMs(at125(9), 255));
  expect(rnodeFrameMs(at125(9), 255)).toBe(packetMs(at125(9), 255) + packetMs(at125(9), 2));
});

test.each([
  { mtu: 64, mostRatio: 1.13 },
  { mtu: 254, mostRatio: 1.13 },
  { mtu: 255, mostRatio: 1.26 },
  { mtu: 507, mostRatio: 1.26 },
])(
  "with mtu $mtu the engine never reckons less than the true airtime, nor $mostRatio times it",
  ({ mtu, mostRatio }) => {
    const ratios: number[] = [];
    for (const bandwidthHz of [7800, 10_400, 15_600, 20_800, 31_250, 41_700, 62_500, 125_000, 250_000, 500_000]) {
      for (let spreadingFactor = 7; spreadingFactor <= 12; spreadingFactor++) {
        for (let codingRate = 5; codingRate <= 8; codingRate++) {
          const modulation = { bandwidthHz, spreadingFactor, codingRate };
          const traits = airtimeLine(modulation, mtu) as LinkTraits;
          const all = Array.from(
            { length: mtu },
            (_, at) => frameAirMs(traits, at + 1) / rnodeFrameMs(modulation, at + 1),
          );
          expect(Math.min(...all), JSON.stringify(modulation)).toBeGreaterThanOrEqual(1 - 1e-12);
          // No frame is shorter than its seal of 18 bytes, and no link is slower than 75 bit/s.
          if (traits.bitRate >= 75) ratios.push(Math.max(...all.slice(18)));
        }
      }
    }
    expect(Math.max(...ratios)).toBeLessThan(mostRatio);
  },
);
