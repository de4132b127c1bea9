import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";

/** A directory that is removed after the test. */
export function scratchDir(): string {
  const dir = mkdtempSync(join(tmpdir(), "wilco-"));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  return dir;
}

/** Arguments for a Node process that runs a script, which may import the sources from the project's root. */
export const scriptArgs = (script: string) => ["--import", "tsx", "--input-type=module", "--eval", script];
