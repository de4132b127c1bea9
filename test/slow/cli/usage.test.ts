import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { wilco } from "../../rigs/gateways/gateways.js";
import { tempDir } from "../../rigs/system/temp-dir.js";

test.each([
  ["net create n --stations hq,../up", "cannot be a name"],
  ["net create n --stations hq --group coy", "coy=alpha,bravo"],
  ["net create n --stations hq --group coy=zulu", "not one of the stations"],
  ["net create n", "--stations"],
  ["net add charlie", "--net"],
  ["net group coy", "--delete"],
  ["net apply missing.update", "no such file"],
  ["fill load missing", "no such file"],
  ["fill show", "wilco fill load"],
  ["away", "--for 2d"],
  ["away --for 2d --end", "cannot be used with"],
  ["zeroize --yes", "not a station's home"],
  ["sned", "Did you mean send?"],
  ["send alpha --ttl 5", "unit"],
  ["send alpha --text a --file b", "cannot be used with"],
  ["emcon maybe", "on, off"],
  ["info --home .", "wilco run"],
  ["--home elsewhere info", "elsewhere/wilco.sock"],
])("wilco %s fails with one line", async (line, words) => {
  const cwd = tempDir();
  const { code, stdout, stderr } = await wilco(line.split(" "), { cwd, env: { WILCO_HOME: cwd } });
  expect({ code, stdout, files: readdirSync(cwd) }).toEqual({ code: 1, stdout: "", files: [] });
  expect(stderr.trimEnd().split("\n")).toEqual([expect.stringContaining(words)]);
});
