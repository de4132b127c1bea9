// Follows every call between the engine's classes, to check the rules of docs/architecture.md that imports cannot show.
import { createRequire } from "node:module";
import { afterAll, beforeAll, expect, test } from "vitest";
import { SeededRandom, simulate } from "../../../src/sim/index.js";
import { soak } from "../../soak/soak.js";

const FILES = import.meta.glob<Record<string, unknown>>("../../../src/engine/**/*.ts", { eager: true });
const { forbidden } = createRequire(import.meta.url)("../../../.dependency-cruiser.cjs");
/** The engine's folders, lowest first. */
const ORDER: string[] = forbidden.flatMap(({ name }) => /^engine-(\w+)-uses-only-its-list$/.exec(name)?.[1] ?? []);
/** These two only run a function that their caller passes in, as an array's `filter` does. */
const LIBRARIES = ["base", "storage"];

const QUESTION = /^(get |(is|has|may|can|needs|owns|knows|covers|allows|of|about|find|at)([A-Z]|$)|\w+(AtMs|For)$)/;
const EFFECT = /^(Timers\.wake|Outputs\.add$|(Numbered)?Table\.(put|delete)$|SeededRandom\.)/;

const stack: { folder: string; name: string; isQuestion: boolean }[] = [];
const seen = {
  folders: new Set<string>(),
  pulls: new Set<string>(),
  upward: new Set<string>(),
  effects: new Set<string>(),
};
const undo: (() => void)[] = [];

function note(folder: string, name: string): void {
  const caller = stack.findLast((frame) => !LIBRARIES.includes(frame.folder));
  const question = stack.findLast(({ isQuestion }) => isQuestion);
  seen.folders.add(folder);
  if (question && EFFECT.test(name)) seen.effects.add(`${question.name} > ${name}`);
  if (!caller || ORDER.indexOf(folder) <= ORDER.indexOf(caller.folder)) return;
  const isPull = stack.some((frame) => frame.name === "LinkLayer.pull") && /^(Pull|Broadcaster)\.|\.write$/.test(name);
  if (isPull) seen.pulls.add(name);
  else seen.upward.add(`${caller.name} > ${name}`);
}

function follow(folder: string, { name: owner, prototype }: { name: string; prototype: object }): void {
  for (const [key, descriptor] of Object.entries(Object.getOwnPropertyDescriptors(prototype))) {
    const kind = descriptor.get ? "get" : "value";
    const original = descriptor[kind];
    if (key === "constructor" || typeof original !== "function") continue;
    const frame = { folder, name: `${owner}.${key}`, isQuestion: QUESTION.test(descriptor.get ? `get ${key}` : key) };
    function traced(this: unknown, ...parameters: unknown[]) {
      note(folder, frame.name);
      stack.push(frame);
      try {
        return original.apply(this, parameters);
      } finally {
        stack.pop();
      }
    }
    Object.defineProperty(prototype, key, { ...descriptor, [kind]: traced });
    undo.push(() => Object.defineProperty(prototype, key, descriptor));
  }
}

beforeAll(() => {
  for (const [path, exported] of Object.entries(FILES).filter(([path]) => !path.endsWith("/index.ts"))) {
    const folder = /engine\/(\w+)\//.exec(path)?.[1] ?? "step";
    for (const value of Object.values(exported))
      if (typeof value === "function" && value.prototype) follow(folder, value);
  }
  follow("base", SeededRandom);
});

afterAll(() => undo.forEach((restore) => restore()));

function expectRulesKept(): void {
  expect([...seen.upward], "calls from a module to one above it").toEqual([]);
  expect([...seen.effects], "questions that write, draw or set a timer").toEqual([]);
}

test.each(["radio", "ip"])("one message over %s makes no upward call but the pull", async (medium) => {
  const { hq, alpha } = simulate(["hq", "alpha"], { [medium]: {} });
  alpha.consume();
  seen.pulls.clear();

  const { recipients } = await hq.settled(await hq.send(alpha, "hold the bridge"));

  expect(recipients).toMatchObject([{ status: "pass" }]);
  expect(seen.pulls).toContain("Pull.draw");
  expectRulesKept();
});

test("so do relays, events, moves, EMCON and roster changes", async () => {
  for (const seed of [1, 2, 3, 4]) expect((await soak(seed)).breaches).toEqual([]);

  expect(ORDER.filter((folder) => !seen.folders.has(folder))).toEqual(["recovery"]);
  expectRulesKept();
});
