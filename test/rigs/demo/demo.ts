import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { expect, onTestFinished } from "vitest";
import { WILCO } from "../system/paths.js";
import { tempDir } from "../system/temp-dir.js";

/** In a process group of its own, so that the test can tell whether any gateway outlives it. */
export async function demo(interruptAt?: string) {
  const scratch = tempDir();
  const child = spawn(process.execPath, [WILCO, "demo"], { env: { ...process.env, TMPDIR: scratch }, detached: true });
  const groupAlive = (signal: 0 | "SIGKILL") => {
    try {
      return process.kill(-child.pid!, signal);
    } catch {
      return false;
    }
  };
  onTestFinished(() => void groupAlive("SIGKILL"));
  const said = { stdout: "", stderr: "" };
  child.stderr.on("data", (bytes) => (said.stderr += bytes));
  child.stdout.on("data", (bytes) => {
    said.stdout += bytes;
    if (interruptAt && said.stdout.includes(interruptAt) && !child.killed) child.kill("SIGINT");
  });
  const [code] = await once(child, "close");
  return { ...said, code, leftBehind: [...readdirSync(scratch), ...(groupAlive(0) ? ["a process"] : [])] };
}

export async function expectCleanInterruptAt(line: string): Promise<void> {
  expect(await demo(line)).toMatchObject({
    code: 1,
    stderr: "The demo did not finish: it was interrupted.\n",
    leftBehind: [],
  });
}
