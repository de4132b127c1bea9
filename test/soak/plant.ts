// Plants each bug in a scratch copy of the tree, and fails unless the soak catches it.
import { spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { BUGS, type Bug } from "./bugs.js";
import { soak } from "./soak.js";

const MOST_SEEDS = 200;
const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const COPIED = ["package.json", "tsconfig.json", "protocol", "firmware-bridge", "hw-profiles", "src", "test"];

/** Says whether the soak caught it, with a seed that passes without it. */
async function plant({ name, file, right, wrong }: Bug, scratch: string): Promise<boolean> {
  const say = (text: string) => console.log(`${name}: ${text}`);
  const source = readFileSync(join(ROOT, file), "utf8");
  if (source.split(right).length !== 2) {
    say(`NOT PLANTED. ${file} has changed, so bring test/soak/bugs.ts up to date.`);
    return false;
  }
  writeFileSync(join(scratch, file), source.replace(right, wrong));
  const command = ["--import", "tsx", "test/soak/main.ts", `1-${MOST_SEEDS}`, "--bail"];
  const { stdout, stderr } = spawnSync(process.execPath, command, { cwd: scratch, encoding: "utf8" });
  writeFileSync(join(scratch, file), source);
  const [, seed, breach] = /^Seed (\d+) failed:\n +(.*)/m.exec(stdout) ?? [];
  const caught = seed !== undefined && (await soak(Number(seed))).breaches.length === 0;
  if (caught) say(`caught by seed ${seed}\n  ${breach}`);
  else say(seed ? `UNPROVEN. Seed ${seed} fails without it too.` : `MISSED by ${MOST_SEEDS} seeds. ${stderr}`);
  return caught;
}

const scratch = mkdtempSync(join(tmpdir(), "wilco-plant-"));
try {
  for (const path of COPIED) cpSync(join(ROOT, path), join(scratch, path), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), join(scratch, "node_modules"));
  for (const bug of BUGS) if (!(await plant(bug, scratch))) process.exitCode = 1;
} finally {
  rmSync(scratch, { recursive: true });
}
