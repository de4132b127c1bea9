import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { overlap } from "../../../protocol/grant.js";
import { readCarriedConfig } from "../../../src/config/carried-config.js";
import { addLink, removeLink, setLink } from "../../../src/config/config-edit.js";
import { readConfig } from "../../../src/config/config.js";
import { Grants } from "../../../src/engine/base/index.js";
import { tempDirWith } from "../../rigs/system/temp-dir.js";

/** The given lines start at line 2. */
const textOf = (...lines: string[]) => ["applications:", ...lines.map((line) => `  ${line}`), ""].join("\n");
const read = (text: string) => readConfig(join(tempDirWith({ "wilco.yaml": text }), "wilco.yaml")).applications;
const FIRES = ["fires:", "  topics: [fires, fires.*]", "  events: [fires/*]"];

test("a list gives the usual rights, and a section gives each by itself", () => {
  const map = ["map:", "  Topics: {READ: ['*'], send: chat}", "  events: {be: map/*, read: [fires/*]}"];
  const applications = read(textOf(...FIRES, "  precedence: Flash", "  group: 0", "  store: 25%", ...map, "idle:"));
  expect(Object.fromEntries(applications)).toEqual({
    fires: {
      topics: { send: ["fires", "fires.*"], consume: ["fires", "fires.*"], read: [] },
      events: { be: ["fires/*"], read: [], send: [] },
      precedence: "flash",
      group: "0",
      storeShare: 0.25,
    },
    map: {
      topics: { send: ["chat"], consume: [], read: ["*"] },
      events: { be: ["map/*"], read: ["fires/*"], send: [] },
      precedence: "immediate",
    },
    idle: {
      topics: { send: [], consume: [], read: [] },
      events: { be: [], read: [], send: [] },
      precedence: "immediate",
    },
  });
  const grants = new Grants(applications);
  expect(["fires", "map", "gone", undefined].map((who) => grants.storeShare(who))).toEqual([0.25, 0.375, 0, 1]);
  const topics = ["fires", "fires.a.b", "firestorm", "Fires"];
  expect(topics.map((topic) => grants.maySend("fires", topic))).toEqual([true, true, false, false]);
});

test.each([
  [["fires:", "  topic: [a]"], 3, 'Did you mean "topics"?'],
  [["fires:", "  topics:", "    send: [a]", "    consme: [a]"], 5, 'Did you mean "consume"?'],
  [["fires:", "  events: {raed: [a]}"], 3, 'Did you mean "read"?'],
  [["fires:", "  precedence: flsh"], 3, "one of: flash, immediate"],
  [["fires:", "  topics:", "    - a", "    - fi*res"], 5, 'at most one "*", at its end'],
  [["fires:", "  topics: [*]"], 3, "needs quotes"],
  [["fires:", "  topics: [a, *.fires]"], 3, "only at the end"],
  [["fires:", "  topics: [fires.>]"], 3, 'ends in "*"'],
  [["fires:", "  topics: fires, fires.*"], 3, "in brackets"],
  [["fires:", "  topics: [155]"], 3, "quotes around a number"],
  [["fires:", '  topics: ["\\0"]'], 3, "It must be a name"],
  [["fires:", `  events: [${"x".repeat(129)}]`], 3, "128 bytes"],
  [["fires:", "  group: no-such-group-here"], 3, 'This box has no group "no-such-group-here"'],
  [["fires:", "  store: 0.5"], 3, "such as 25%"],
  [["a: {store: 60%}", "b: {store: 50%}"], 3, "add up to 110%"],
  [["a: {store: 100%}", "b:"], 2, 'such as "b"'],
  [["../fires:"], 2, "cannot name an application"],
  [["fires:", "Fires:"], 3, "differ only in letter case"],
  [["fires:", "topics: [a]"], 3, "Indent settings"],
  [["- fires"], 1, '"name: value" lines'],
  [[...FIRES, "map:", "  topics:", "    - map", "    - fires.map"], 8, '"fires.map" of "map" overlaps "fires.*"'],
  [[...FIRES, "map:", "  topics:", "    send: [a]", "    consume: [fi*]"], 8, 'overlaps "fires" of "fires"'],
  [[...FIRES, "map:", "  events: ['*']"], 6, "Only one application may be a source or listener"],
])("%j is refused with its line", (lines, line, words) => {
  expect(() => read(textOf(...lines))).toThrow(new RegExp(`wilco.yaml:${line}: `));
  expect(() => read(textOf(...lines))).toThrow(words);
});

test("patterns overlap only if some name matches both", () => {
  const pairs = ["a a", "a a*", "ab* a*", "* b", "a ab*", "a ab", "a.* a/*"].map((pair) => pair.split(" "));
  expect(pairs.map(([a, b]) => overlap(a!, b!))).toEqual([true, true, true, true, false, false, false]);
  expect(pairs.map(([a, b]) => overlap(b!, a!))).toEqual([true, true, true, true, false, false, false]);
});

test("sending and reading may overlap", () => {
  const other = "map: {topics: {send: [fires], read: [fires.*]}, events: {read: ['*'], send: [fires/*]}}";
  expect(read(textOf(...FIRES, other)).size).toBe(2);
});

test("a socket's path that is too long gets the line of its application", () => {
  const folder = "x".repeat(70);
  const home = join(tempDirWith({ [`${folder}/wilco.yaml`]: textOf("fire-support-system:") }), folder);
  expect(() => readConfig(join(home, "wilco.yaml"))).toThrow(/wilco.yaml:2: .*107 bytes.*shorter name/);
});

test("links are edited around the section, which may name a group of another box", () => {
  const text = textOf(
    ...FIRES,
    "  group: no-such-group-here # theirs",
    "  store: 25%",
    "map: { topics: { read: ['*'] } }",
  );
  const home = tempDirWith({ "wilco.yaml": text });
  addLink(home, "lan", { profile: "udp", listen: "127.0.0.1:4700" });
  setLink(home, "lan", { listen: "127.0.0.1:4701" });
  expect(readCarriedConfig(home).get("wilco.yaml")).toContain(text);
  removeLink(home, "lan");
  expect(readFileSync(join(home, "wilco.yaml"), "utf8")).toContain(text);
});
