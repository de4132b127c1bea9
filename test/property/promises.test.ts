import { expect, test } from "vitest";
import { lineOf } from "../../src/sim/index.js";
import { exercise, type Mishap } from "./exercise.js";
import { forSeeds, timeout, trace } from "./seeds.js";

test.for<[string, Mishap[], number]>([
  ["intact stores", [], 40],
  ["wiped stores", ["wipe"], 15],
  ["restored stores", ["restore"], 15],
  ["cloned stores", ["clone"], 15],
  ["every mishap", ["wipe", "restore", "clone"], 15],
])("the promises hold through loss and power cuts, with %s", { timeout }, async ([, mishaps, seeds]) => {
  await forSeeds(seeds, async (seed) => (await exercise({ seed, mishaps, trace })).breaches);
});

test.for<[string, Mishap[], number]>([
  ["intact stores", [], 16],
  ["wiped and restored stores", ["wipe", "restore"], 8],
  ["a relay destroyed", ["destroy"], 8],
])("the promises hold across relays, couriers and absences, with %s", { timeout }, async ([, mishaps, seeds]) => {
  await forSeeds(seeds, async (seed) => (await exercise({ seed, mishaps, relayed: true, trace })).breaches);
});

test("the wall clock changes no frame and nothing that an application sees, but for dates", { timeout }, async () => {
  const run = async (seed: number, wallSeed: number) => {
    const { history, frames } = await exercise({ seed, wallSeed, mishaps: seed % 2 ? [] : ["restore"], trace });
    return [...history.map((entry) => lineOf(entry).replace(/"(sentAt|lastAttemptAt)":"[^"]*"/g, "")), frames];
  };
  await forSeeds(5, async (seed) => {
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

test("the random work reaches the states that the oracle is there to check", async () => {
  const lines: string[] = [];
  for (let seed = 1; seed <= 12; seed++)
    lines.push(...(await exercise({ seed, mishaps: ["wipe"] })).history.map(lineOf));
  const states = [
    /"cause":"rejected"/,
    /"cause":"expired"/,
    /"cause":"cancelled"/,
    /"stage":"held"/,
    /"redelivered":true/,
    /"method":"withdrawn"/,
    /"method":"reset"/,
    /"method":"message".*\(\d{5} B\)/,
    /"count":[1-9]/,
    /could not be saved/,
  ];
  expect(states.filter((state) => !lines.some((line) => state.test(line)))).toEqual([]);
});
