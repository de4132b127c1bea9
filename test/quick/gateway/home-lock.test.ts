import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { lockHome } from "../../../src/home/home-lock.js";
import { scriptArgs } from "../../rigs/system/processes.js";
import { tempDir } from "../../rigs/system/temp-dir.js";

const REFUSAL = /Another gateway is already running/;

async function holderProcess(home: string) {
  const script = `import { lockHome } from "./src/home/home-lock.ts";
    await lockHome(${JSON.stringify(home)});
    console.log("held");
    process.stdin.resume();`;
  const child = spawn(process.execPath, scriptArgs(script));
  onTestFinished(() => void child.kill("SIGKILL"));
  await once(child.stdout, "data");
  return child;
}

test("a held home is refused by any path, and is free once released", async () => {
  const home = tempDir();
  const alias = join(tempDir(), "alias");
  symlinkSync(home, alias);
  const lock = await lockHome(home);
  await expect(lockHome(home)).rejects.toThrow(REFUSAL);
  await expect(lockHome(alias)).rejects.toThrow(REFUSAL);
  await lock.release();
  await (await lockHome(alias)).release();
  expect(readdirSync(home)).toEqual([]);
});

test("a frozen holder keeps the home; after SIGKILL exactly one of many starters gets it", async () => {
  const home = tempDir();
  const holder = await holderProcess(home);
  holder.kill("SIGSTOP");
  await expect(lockHome(home)).rejects.toThrow(REFUSAL);
  holder.kill("SIGKILL");
  await once(holder, "exit");

  for (let round = 0; round < 10; round++) {
    const starters = await Promise.allSettled(Array.from({ length: 6 }, () => lockHome(home)));
    const winners = starters.filter((starter) => starter.status === "fulfilled");
    expect(winners).toHaveLength(1);
    await winners[0]!.value.release();
  }
  expect(readdirSync(home)).toEqual([]);
});

test("a copy of a held home can be taken, and the original stays held", async () => {
  const home = tempDir();
  await holderProcess(home);
  const copy = join(tempDir(), "copy");
  execFileSync("cp", ["-a", home, copy]);
  await (await lockHome(copy)).release();
  await expect(lockHome(home)).rejects.toThrow(REFUSAL);
});
