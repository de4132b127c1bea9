import { randomBytes } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { createNet } from "../../../protocol/authority.js";
import { formatFill } from "../../../protocol/fill.js";
import { writeFileAtomic } from "../../../src/common/files.js";
import { emconFile } from "../../../src/gateway/emcon-file.js";
import { readFill } from "../../../src/home/fill-file.js";
import { resolveHome } from "../../../src/home/home.js";
import { tempDir } from "../../rigs/system/temp-dir.js";

afterEach(() => vi.unstubAllEnvs());

test("the home is the flag, else the variable, else the default", () => {
  vi.stubEnv("WILCO_HOME", "/srv/hq");
  expect(resolveHome("net/alpha")).toBe(resolve("net/alpha"));
  expect(resolveHome()).toBe("/srv/hq");
  vi.stubEnv("WILCO_HOME", "");
  expect(resolveHome()).toBe("/var/lib/wilco");
});

test("an atomic write replaces text and mode, and leaves no draft even when it fails", () => {
  const dir = tempDir();
  writeFileSync(join(dir, "file"), "a longer old text", { mode: 0o644 });
  writeFileAtomic(join(dir, "file"), "new", 0o600);
  expect(readFileSync(join(dir, "file"), "utf8")).toBe("new");
  expect(statSync(join(dir, "file")).mode & 0o777).toBe(0o600);
  mkdirSync(join(dir, "folder"));
  expect(() => writeFileAtomic(join(dir, "folder"), "new", 0o600)).toThrow();
  expect(readdirSync(dir)).toEqual(["file", "folder"]);
});

test("radio silence is off until ordered, and then outlives the process", () => {
  const path = join(tempDir(), "emcon");
  const warn = vi.fn();
  expect(emconFile(path, warn).read()).toEqual({ station: false, links: [] });
  emconFile(path, warn).write({ station: false, links: ["hf"] });
  expect(emconFile(path, warn).read()).toEqual({ station: false, links: ["hf"] });
  expect(warn).not.toHaveBeenCalled();
});

test.each([
  ["empty", (path: string) => writeFileSync(path, "")],
  ["cut short", (path: string) => writeFileSync(path, '{"station":false,"li')],
  ["of another shape", (path: string) => writeFileSync(path, "{}")],
  ["unreadable", (path: string) => mkdirSync(path)],
])("an EMCON record that is %s means silence", (_name, damage) => {
  const path = join(tempDir(), "emcon");
  damage(path);
  const warn = vi.fn();
  expect(emconFile(path, warn).read().station).toBe(true);
  expect(warn).toHaveBeenCalledWith(expect.stringContaining("wilco emcon off"));
});

test("a fill that went through Windows is read; a missing or damaged one gets a sentence", () => {
  const path = join(tempDir(), "fill");
  const text = formatFill(createNet({ stations: ["hq", "alpha"], groups: {} }, randomBytes).fills.get("alpha")!);
  expect(() => readFill(path)).toThrow(/There is no fill at .*wilco net create/);
  writeFileSync(path, `\ufeff${text.replaceAll("\n", "\r\n")}`);
  expect(readFill(path).station).toBe(2);
  writeFileSync(path, text.slice(0, 200));
  expect(() => readFill(path)).toThrow(/Cannot use .*fill: it is damaged/);
});
