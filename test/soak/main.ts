import { fork } from "node:child_process";
import { once } from "node:events";
import { InvalidArgumentError, program } from "commander";
import "./reuse-keys.js";
import { Report, type Outcome } from "../rigs/soak/report.js";
import { soak } from "./soak.js";

const PROGRESS_EVERY = 100;
/** A run of this many seeds fails unless it meets every kind of fault and outcome. */
const ENOUGH_TO_MEET_ALL = 200;
const BREACHES_SHOWN = 3;

function count(text: string): number {
  if (!/^[1-9]\d{0,14}$/.test(text)) throw new InvalidArgumentError("Give a whole number from 1.");
  return Number(text);
}

function range(text: string): [number, number] {
  const [first = 1, last = first, ...more] = text.split("-").map(count);
  if (last < first || more.length > 0) throw new InvalidArgumentError("Give one seed, or a range such as 1-500.");
  return [first, last];
}

program
  .name("npm run soak --")
  .description("Mixes every kind of work and fault in the simulator, heals the net, and checks the promises.")
  .argument("[seeds]", "one seed, or a range", range, [1, 10_000])
  .option("--workers <count>", "processes to share the seeds between", count, 1)
  .option("--trace", "print every call, notification and frame")
  .option("--bail", "stop at the first seed that fails")
  .addHelpText("after", "\nExample:\n  npm run soak -- 1-2000 --workers 4")
  .parse();
const [first, last] = program.processedArgs[0] as [number, number];
const { workers, trace, bail } = program.opts<{ workers: number; trace?: true; bail?: true }>();

const report = new Report();
const startedMs = performance.now();
let next = first;
let interrupted = false;
process.on("SIGINT", () => (interrupted ? process.exit(130) : (interrupted = true)));

const progress = () =>
  `${report.seeds} seeds, ${report.failed.length} failed, ${((performance.now() - startedMs) / 1000).toFixed(0)} s`;

async function work(run: (seed: number) => Promise<Outcome>): Promise<void> {
  while (next <= last && !interrupted && !(bail && report.failed.length > 0)) {
    const outcome = await run(next++);
    const { seed, breaches } = outcome;
    report.add(outcome);
    if (breaches.length > 0) {
      const lines = [...breaches.slice(0, BREACHES_SHOWN), `Replay it: npm run soak -- ${seed} --trace`];
      console.log([`Seed ${seed} failed:`, ...lines].join("\n  "));
    }
    if (report.seeds % PROGRESS_EVERY === 0) console.log(progress());
    // Virtual time seldom lets a signal in.
    await new Promise((resume) => setImmediate(resume));
  }
}

async function workInChild(): Promise<void> {
  // Detached, so that Ctrl-C lets it finish its seed. It ends with its channel.
  const child = fork(new URL("worker.ts", import.meta.url), { detached: true });
  let current = 0;
  child.on("exit", (code, signal) => {
    if (code !== 0) program.error(`A worker died (${signal ?? code}). Replay it: npm run soak -- ${current} --trace`);
  });
  await work(async (seed) => {
    child.send((current = seed));
    return (await once(child, "message"))[0] as Outcome;
  });
  child.disconnect();
}

if (workers === 1 || trace) await work((seed) => soak(seed, trace && console.log));
else await Promise.all(Array.from({ length: Math.min(workers, last - first + 1) }, workInChild));

const neverMet = report.seeds >= ENOUGH_TO_MEET_ALL ? report.neverMet() : [];
console.log(`\n${report.table()}\n\nSeeds ${first} to ${next - 1}: ${progress()}`);
if (report.failed.length > 0) console.log(`Failed: ${report.failed.sort((a, b) => a - b).join(" ")}`);
if (neverMet.length > 0) console.log(`The soak proves too little, as it never met: ${neverMet.join(", ")}`);
process.exitCode = report.failed.length > 0 || neverMet.length > 0 || next <= last ? 1 : 0;
