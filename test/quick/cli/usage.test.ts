import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import type { Command } from "commander";
import { expect, test } from "vitest";
import { parseFill } from "../../../protocol/fill.js";
import { createProgram } from "../../../src/cli/program.js";
import { wilco } from "../../rigs/gateways/gateways.js";
import { ROOT } from "../../rigs/system/paths.js";
import { tempDir } from "../../rigs/system/temp-dir.js";

const leaves = (command: Command): Command[] =>
  command.commands.length ? command.commands.flatMap(leaves) : [command];

test("every command has an example, and is in the manual with all its options", () => {
  const manual = readFileSync(join(ROOT, "docs/commands.md"), "utf8");
  for (const command of leaves(createProgram())) {
    let help = "";
    command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
    expect(help).toMatch(
      new RegExp(`Example:\n  wilco ${command.parent!.parent ? `${command.parent!.name()} ` : ""}${command.name()}`),
    );
    for (const word of [command.name(), ...command.options.map((option) => option.long)])
      expect(manual).toContain(word);
  }
});

test("net create writes private homes, and never overwrites them", async () => {
  const dir = join(tempDir(), "new net");
  const created = await wilco(["net", "create", dir, "--stations", "HQ, alpha,bravo", "--group", "coy=alpha,bravo"]);
  expect(created.stdout).toContain(`wilco run --home '${dir}/hq'`);
  expect(readdirSync(dir).sort()).toEqual(["alpha", "authority", "bravo", "hq"]);
  for (const file of ["authority", "hq/fill"]) expect(statSync(join(dir, file)).mode & 0o777).toBe(0o600);
  const fill = readFileSync(join(dir, "alpha/fill"), "utf8");
  expect(parseFill(fill).roster.groups).toEqual([{ name: "coy", members: [2, 3] }]);

  const again = await wilco(["net", "create", dir, "--stations", "charlie,alpha"]);
  expect(again).toMatchObject({ code: 1, stderr: expect.stringContaining("exists already") });
  expect(readdirSync(dir)).not.toContain("charlie");
  expect(readFileSync(join(dir, "alpha/fill"), "utf8")).toBe(fill);
});
