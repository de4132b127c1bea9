import { expect, test } from "vitest";
import { followRoutes } from "../../rigs/exercise/route-loops.js";

test("following routes finds a loop, and the stations whose routes give out", () => {
  const toD = (via: string) => new Map([["d", via]]);
  const { loops, stranded } = followRoutes(
    new Map(Object.entries({ a: toD("b"), b: toD("c"), c: toD("b"), d: new Map(), e: toD("d") })),
  );
  expect(loops).toEqual(["the route to d loops: b > c > b"]);
  expect(stranded.filter(([, to]) => to === "d").map(([from]) => from)).toEqual(["a", "b", "c"]);
});
