import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { ROOT } from "../system/paths.js";
import { start, type Running } from "../system/processes.js";
import { tempDirWith } from "../system/temp-dir.js";
import type { Station } from "./gateways.js";

/** The blocks of code in one language under a heading of the application guide, up to the next heading. */
export function guideExamples(heading: string, language = "ts"): string[] {
  const sections = readFileSync(join(ROOT, "docs/applications.md"), "utf8").split(/^#{2,} /m);
  const section = sections.find((text) => text.startsWith(`${heading}\n`));
  if (!section) throw new Error(`The guide has no heading "${heading}".`);
  return [...section.matchAll(/^```(\w+)\n(.*?)^```/gms)]
    .filter((each) => each[1] === language)
    .map((each) => each[2]!);
}

/** Runs an example as the guide says to: as app.mjs, beside the `net` folder, in a project that has wilco-client. `under` is a command that runs it. */
export function runExample(code: string, stations: Station[], args: string[] = [], under: string[] = []): Running {
  const project = tempDirWith({
    "node_modules/wilco-client/package.json": JSON.stringify({ type: "module", exports: "./index.js" }),
    "node_modules/wilco-client/index.js": `export * from "${pathToFileURL(join(ROOT, "dist/src/client/index.js"))}";`,
  });
  mkdirSync(join(project, "net"));
  for (const { name, home } of stations) symlinkSync(home, join(project, "net", name));
  writeFileSync(join(project, "app.mjs"), code);
  const [command, ...rest] = [...under, process.execPath, "app.mjs", ...args];
  return start(command!, rest, { cwd: project });
}
