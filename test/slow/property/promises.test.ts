import { expect, test } from "vitest";
import { lineOf } from "../../../src/sim/index.js";
import { exercise } from "../../rigs/exercise/exercise.js";
import { forSeeds, timeout, trace } from "../../rigs/seeds/seeds.js";

// The soak covers mishaps. These seeds are longer, have large bodies, follow parcels' trails and watch the net at rest.
test.for([false, true])("the promises hold and the net comes to rest, relayed: %s", { timeout }, async (relayed) => {
  await forSeeds(8, async (seed) => (await exercise({ seed, relayed, trace })).breaches);
});

test("the wall clock changes no frame and nothing that an application sees, but for dates", { timeout }, async () => {
  const run = async (seed: number, wallSeed: number) => {
    const { history, frames } = await exercise({ seed, wallSeed, mishaps: seed % 2 ? [] : ["restore"], trace });
    return [...history.map((entry) => lineOf(entry).replace(/"(sentAt|lastAttemptAt)":"[^"]*"/g, "")), frames];
  };
  await forSeeds(3, async (seed) => {
    const [one, other] = [await run(seed, 1), await run(seed, 2)];
    const parting = one.findIndex((line, index) => line !== other[index]);
    return parting < 0 ? [] : [one[parting]!, other[parting]!];
  });
});

test("a disk that lies about what it has synced is caught, as sender and as recipient", async () => {
  const breaches: string[] = [];
  for (let seed = 1; seed <= 10; seed++) breaches.push(...(await exercise({ seed, lyingDisk: true })).breaches);
  expect(breaches).toContainEqual(expect.stringMatching(/promise 1.*was accepted and is (now|no longer)/));
  expect(breaches).toContainEqual(expect.stringMatching(/promise 4.*(again after its pass|seen before)/));
});
