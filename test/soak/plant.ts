// Plants each bug in a scratch copy of the tree, and fails unless its check catches it. Arguments choose bugs by name.
import { execFile } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { ROOT } from "../rigs/system/paths.js";
import { BUGS, type Bug } from "./bugs.js";
import { CHECKS } from "./checks.js";

const COPIED = ["package.json", "tsconfig.json", "protocol", "firmware-bridge", "hw-profiles", "src", "test"];

/** Says whether it was caught, by a seed that passes without it. */
async function plant({ name, file, right, wrong, check = "soak" }: Bug, scratch: string): Promise<boolean> {
  const say = (text: string) => console.log(`${name}: ${text}`);
  const source = readFileSync(join(ROOT, file), "utf8");
  if (source.split(right).length !== 2) {
    say(`NOT PLANTED. ${file} has changed, so bring test/soak/bugs.ts up to date.`);
    return false;
  }
  writeFileSync(
    join(scratch, file),
    source.replace(right, () => wrong),
  );
  const command = ["--import", "tsx", "test/soak/first-failure.ts", check];
  const { stdout, stderr } = await promisify(execFile)(process.execPath, command, { cwd: scratch });
  writeFileSync(join(scratch, file), source);
  if (stdout === "") {
    say(`MISSED by ${CHECKS[check].mostSeeds} seeds.\n${stderr}`);
    return false;
  }
  const { seed, complaint } = JSON.parse(stdout) as { seed: number; complaint: string };
  const caught = (await CHECKS[check].run(seed)).length === 0;
  say(caught ? `caught by seed ${seed}\n  ${complaint}` : `UNPROVEN. Seed ${seed} fails without it too.`);
  return caught;
}

async function work(bugs: Bug[]): Promise<void> {
  const scratch = mkdtempSync(join(tmpdir(), "wilco-plant-"));
  try {
    for (const path of COPIED) cpSync(join(ROOT, path), join(scratch, path), { recursive: true });
    symlinkSync(join(ROOT, "node_modules"), join(scratch, "node_modules"));
    for (let bug; (bug = bugs.shift());) if (!(await plant(bug, scratch))) process.exitCode = 1;
  } finally {
    rmSync(scratch, { recursive: true });
  }
}

const words = process.argv.slice(2);
const bugs = BUGS.filter(({ name }) => words.length === 0 || words.some((word) => name.includes(word)));
if (bugs.length === 0) throw new Error(`No bug has ${words.join(" or ")} in its name.`);
await Promise.all(Array.from({ length: Math.min(availableParallelism(), bugs.length) }, () => work(bugs)));
