import fc from "fast-check";
import { expect, test } from "vitest";
import { SYMBOLS } from "../../../protocol/erasure.js";
import { blockSizes, cutSlice, slicing, symbolCount } from "../../../protocol/slicing.js";
import { Assembly } from "../../../src/engine/link/assembly.js";
import { SeededRandom } from "../../../src/sim/seeded-random.js";
import { check } from "../../rigs/seeds/check.js";
import { hex } from "../../rigs/protocol/hex.js";

const size = fc.integer({ min: 200, max: 3000 });
const sliceBytes = fc.oneof(fc.integer({ min: 8, max: 12 }), fc.integer({ min: 8, max: 200 }));

test("a parcel completes with exactly k slices of each block, whichever they are", () => {
  check(
    fc.property(size, sliceBytes, fc.nat(), (size, sliceBytes, seed) => {
      const random = new SeededRandom(seed);
      const [parcel, cut, assembly] = [random.bytes(size), slicing(size, sliceBytes), new Assembly(size)];
      const indexes = blockSizes(cut).flatMap((sources, block) => {
        const symbols = new Set<number>();
        while (symbols.size < sources) symbols.add(random.integer(0, SYMBOLS - 1));
        return [...symbols].map((symbol) => symbol * cut.blocks + block);
      });
      for (const index of indexes) {
        expect(assembly.isComplete).toBe(false);
        const slice = cutSlice(parcel, cut, index);
        expect([assembly.add(index, slice), assembly.add(index, slice)]).toEqual([true, false]);
      }
      expect([assembly.isComplete, hex(assembly.bytes)]).toEqual([true, hex(parcel)]);
    }),
    60,
  );
});

test("after slices of mixed sizes, what it says it needs is enough", () => {
  const earlier = fc.array(sliceBytes, { minLength: 1, maxLength: 3 });
  check(
    fc.property(size, earlier, sliceBytes, fc.nat(), (size, earlierSizes, lastSize, seed) => {
      const random = new SeededRandom(seed);
      const [parcel, assembly] = [random.bytes(size), new Assembly(size)];
      for (const cut of earlierSizes.map((sliceBytes) => slicing(size, sliceBytes))) {
        for (let sent = 0; sent < cut.sources / 2; sent++) {
          const index = random.integer(0, (random.chance(0.7) ? cut.sources : symbolCount(cut)) - 1);
          assembly.add(index, cutSlice(parcel, cut, index));
        }
      }
      const cut = slicing(size, lastSize);
      assembly.need(lastSize).forEach((count, block) => {
        for (let index = symbolCount(cut) - cut.blocks + block; count > 0; index -= cut.blocks) {
          if (assembly.add(index, cutSlice(parcel, cut, index))) count--;
        }
      });
      expect([assembly.isComplete, hex(assembly.bytes)]).toEqual([true, hex(parcel)]);
    }),
    100,
  );
});

test("bytes that came in one size are not asked for in another", () => {
  const [parcel, assembly] = [new SeededRandom(1).bytes(1000), new Assembly(1000)];
  for (const index of [0, 1, 2]) assembly.add(index, cutSlice(parcel, slicing(1000, 250), index));
  expect([assembly.need(250), assembly.need(100), assembly.need(10)]).toEqual([[1], [3], [25]]);
});
