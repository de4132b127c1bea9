import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { Worker } from "node:worker_threads";
import { expect, onTestFinished, test } from "vitest";
import { Malformed } from "../../../protocol/cbor.js";
import { SeededRandom } from "../../../src/sim/seeded-random.js";

const { WILCO_INPUTS = "5000", WILCO_SEED = "1" } = process.env;
const MIB = 1024 * 1024;
const CAPS = { inputMs: 60_000, residentBytes: 768 * MIB, growthBytes: 8 * MIB };
/** Enough for every target to both take and refuse something. */
const FEWEST_INPUTS = 150;

setFlagsFromString("--expose-gc");
const collectGarbage = runInNewContext("gc");

/** Taken before any test fakes the timers. */
const { setImmediate } = globalThis;
/** zlib lets go of its buffers only when the event loop turns. */
const turn = () => new Promise((resolve) => setImmediate(resolve));

async function heldBytes(): Promise<number> {
  await turn();
  // Buffers are freed one collection late.
  collectGarbage();
  collectGarbage();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}

/** A thread of its own, because a parser that spins never lets the test's timeout fire. */
const WATCHDOG = `
  const { progress, replay, caps } = require("node:worker_threads").workerData;
  let [input, since] = [-1, 0];
  setInterval(() => {
    if (input !== progress[0]) [input, since] = [progress[0], performance.now()];
    const hung = performance.now() - since > caps.inputMs;
    if (!hung && process.memoryUsage.rss() < caps.residentBytes) return;
    require("node:fs").writeSync(2, (hung ? "A hang" : "Too much memory") + " at input " + input + " of " + replay + "\\n");
    process.kill(process.pid, "SIGKILL");
  }, 100);`;

export interface Target {
  /** Tries one input, and says whether it was taken. A throw is a fault. */
  feed(): boolean | Promise<boolean>;
  /** Shows that the target still works. */
  finish?(): Promise<void>;
}

/** `share` is this target's part of every thousand inputs. */
export function fuzz(name: string, share: number, setUp: (random: SeededRandom) => Target | Promise<Target>): void {
  const inputs = Math.max(Math.ceil((Number(WILCO_INPUTS) * share) / 1000), FEWEST_INPUTS);
  test(`${name}: ${inputs} inputs`, { timeout: 0 }, async () => {
    const replay = `"${name}" with WILCO_SEED=${WILCO_SEED} WILCO_INPUTS=${WILCO_INPUTS}`;
    const progress = new Int32Array(new SharedArrayBuffer(4));
    const watchdog = new Worker(WATCHDOG, { eval: true, execArgv: [], workerData: { progress, replay, caps: CAPS } });
    onTestFinished(async () => void (await watchdog.terminate()));

    const target = await setUp(new SeededRandom(WILCO_SEED).fork(name));
    let [taken, warmBytes] = [0, 0];
    for (let input = 0; input < inputs; input++) {
      progress[0] = input;
      if (input === Math.floor(inputs / 4)) warmBytes = await heldBytes();
      if (input % 100 === 0) await turn();
      try {
        if (await target.feed()) taken++;
      } catch (cause) {
        throw new Error(`Input ${input} of ${replay}`, { cause });
      }
    }
    expect((await heldBytes()) - warmBytes, "growth").toBeLessThan(CAPS.growthBytes);
    await target.finish?.();
    expect(taken, "inputs that got past every check").toBeGreaterThan(0);
    expect(taken, "inputs that got past every check").toBeLessThan(inputs);
  });
}

/** Whether `read` gave a result. It may throw only what `isRefusal` knows. */
export function takes(read: () => unknown, isRefusal = (error: Error) => error instanceof Malformed): boolean {
  try {
    read();
    return true;
  } catch (error) {
    if (isRefusal(error as Error)) return false;
    throw error;
  }
}

/** An error that was thrown on purpose, unlike a TypeError or a RangeError. */
export const isPlainError = (error: Error) => error.constructor === Error;
