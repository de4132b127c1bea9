import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";

const WILCO = fileURLToPath(new URL("../../../dist/src/cli/main.js", import.meta.url));

/** In a process group of its own, so that the test can tell whether any gateway outlives it. */
async function demo(interruptAt?: string) {
  const scratch = mkdtempSync(join(tmpdir(), "wilco-"));
  const child = spawn(process.execPath, [WILCO, "demo"], { env: { ...process.env, TMPDIR: scratch }, detached: true });
  const groupAlive = (signal: 0 | "SIGKILL") => {
    try {
      return process.kill(-child.pid!, signal);
    } catch {
      return false;
    }
  };
  onTestFinished(() => {
    groupAlive("SIGKILL");
    rmSync(scratch, { recursive: true });
  });
  const said = { stdout: "", stderr: "" };
  child.stderr.on("data", (bytes) => (said.stderr += bytes));
  child.stdout.on("data", (bytes) => {
    said.stdout += bytes;
    if (interruptAt && said.stdout.includes(interruptAt) && !child.killed) child.kill("SIGINT");
  });
  const [code] = await once(child, "close");
  return { ...said, code, leftBehind: [...readdirSync(scratch), ...(groupAlive(0) ? ["a process"] : [])] };
}

test("the demo shows a pass, a rejection put right, a power cut and a moving agent, and says what to try next", async () => {
  const { stdout, ...rest } = await demo();
  expect(rest).toEqual({ code: 0, stderr: "", leftBehind: [] });
  const scenes = [
    "was passed by alpha",
    "was rejected by bravo: no such table: units",
    "is held for bravo",
    '"Collation structure change" of \\d+ \\w+ was passed by bravo',
    "bravo loses power",
    "marked as redelivered",
    "applied all 4 messages, once each and in order",
    "sentinel/bridge counts 2 vehicles at hq",
    "has left hq",
    "acknowledges from alpha",
    "Alert to alpha's duty officer: 7 vehicles",
    "Try next",
  ];
  expect(stdout).toMatch(new RegExp(scenes.join(".*"), "s"));
});

test.each(["Three gateways share", "hq sends to both", "has left hq"])(
  "Ctrl-C at %j leaves nothing behind",
  async (line) => {
    expect(await demo(line)).toMatchObject({
      code: 1,
      stderr: "The demo did not finish: it was interrupted.\n",
      leftBehind: [],
    });
  },
);
