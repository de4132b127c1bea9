// Runs the named check until a seed fails, and prints that seed and its first complaint as JSON.
import "./reuse-keys.js";
import { CHECKS, type Check } from "./checks.js";

const { mostSeeds, run } = CHECKS[process.argv[2] as Check];
for (let seed = 1; seed <= mostSeeds; seed++) {
  // A planted bug that names something which is no longer there throws, and that shows nothing about the check.
  const [complaint] = await run(seed).catch((error: Error) => [error.stack]);
  if (complaint === undefined) continue;
  if (/\n +at /.test(complaint)) {
    console.error(`Seed ${seed} threw ${complaint.split("\n")[0]}`);
    continue;
  }
  console.log(JSON.stringify({ seed, complaint }));
  break;
}
