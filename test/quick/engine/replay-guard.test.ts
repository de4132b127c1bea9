import fc from "fast-check";
import { expect, test } from "vitest";
import { ReplayGuard } from "../../../src/engine/membership/replay-guard.js";
import { check } from "../../rigs/seeds/check.js";

const WINDOW = 1024;
const SERIES_KEPT = 16;

test("a counter is admitted once, unless it is a window behind, even as the counter wraps", () => {
  const start = fc.oneof(fc.bigInt(0n, 2n ** 64n - 1n), fc.constantFrom(0n, 2n ** 64n - 5n));
  const edge = fc.constantFrom(-WINDOW - 1, -WINDOW, 1 - WINDOW, WINDOW - 1, WINDOW, WINDOW + 1);
  const jump = fc.oneof(fc.integer({ min: -4, max: 4 }), fc.integer({ min: -1500, max: 1500 }), edge);
  check(
    fc.property(start, fc.array(jump, { maxLength: 80, size: "max" }), (start, jumps) => {
      const guard = new ReplayGuard();
      expect(guard.admit(1, start)).toEqual({ missed: 0, late: false, newRun: true });
      const heard = new Set([0]);
      let offset = 0;
      for (const jump of jumps) {
        offset += jump;
        const ahead = offset - Math.max(...heard);
        const fresh = !heard.has(offset) && ahead > -WINDOW;
        expect(guard.admit(1, BigInt.asUintN(64, start + BigInt(offset)))).toEqual(
          fresh ? { missed: Math.max(ahead - 1, 0), late: ahead < 0, newRun: false } : undefined,
        );
        heard.add(offset);
      }
    }),
  );
});

test("stations are kept apart", () => {
  const guard = new ReplayGuard();
  expect([1, 2, 1, 2].map((station) => guard.admit(station, 7n)?.newRun)).toEqual([true, true, undefined, undefined]);
});

test("a station's series are kept apart, and the one unheard for longest is forgotten", () => {
  const guard = new ReplayGuard();
  const starts = Array.from({ length: SERIES_KEPT }, (_, series) => BigInt(series) << 50n);
  for (const start of starts) expect(guard.admit(1, start)).toMatchObject({ newRun: true });
  for (const start of starts) expect(guard.admit(1, start)).toBeUndefined();

  guard.admit(1, starts[0] + 1n);
  guard.admit(1, 1n << 63n);
  expect(guard.admit(1, starts[0])).toBeUndefined();
  expect(guard.admit(1, starts[1])).toMatchObject({ newRun: true });
});
