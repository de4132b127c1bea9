import { cpSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import * as source from "../../../src/client/index.js";
import { startNet } from "../../rigs/gateways/gateways.js";
import { ROOT } from "../../rigs/system/paths.js";
import { start } from "../../rigs/system/processes.js";
import { tempDir, tempDirWith } from "../../rigs/system/temp-dir.js";

const APPLICATION = `
import * as everything from "wilco-client";
import { connect, WilcoError, type AgentKind, type Message } from "wilco-client";

export type Kind = AgentKind<{ threshold: number }>;
const client = await connect();
const { id } = await client.send({ to: "hq", topic: "t", body: { n: 2n ** 64n } });
for await (const message of client.consume("t")) {
  const typed: Message = message;
  await typed.pass();
  break;
}
// @ts-expect-error -- if the types were missing, this would be allowed
const refusal = await client.send({ to: "hq", topic: "t", body: 1, precedence: "urgent" }).catch((error) => error);
console.log((await client.settled(id)).recipients[0]?.status, refusal instanceof WilcoError && refusal.code);
console.log(Object.keys(everything).join());
await client.close();
`;

async function run(cwd: string, command: string, args: string[], env: Record<string, string> = {}): Promise<string> {
  const { code, stdout, stderr } = await start(command, args, { cwd, env }).exited;
  expect(code, `${command} ${args.join(" ")}\n${stdout}${stderr}`).toBe(0);
  return stdout.trim();
}

const manifestIn = (folder: string) => JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));

test("wilco-client installs alone and offline in under 1 MB, and its types and code work", async () => {
  const clone = tempDir();
  for (const path of ["package.json", "tsconfig.json", "LICENSE", "protocol", "src", "deploy/client"])
    cpSync(join(ROOT, path), join(clone, path), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), join(clone, "node_modules"));
  const tarball = join(clone, await run(clone, "npm", ["pack", "--silent", "./deploy/client"]));

  const project = tempDirWith({ "package.json": '{"private": true, "type": "module"}' });
  await run(project, "npm", ["install", "--offline", "--no-audit", "--cache", tempDir(), tarball]);
  const modules = join(project, "node_modules");
  expect(readdirSync(modules).sort()).toEqual([".package-lock.json", "wilco-client"]);
  expect(manifestIn(join(modules, "wilco-client")).version).toBe(manifestIn(ROOT).version);
  const paths = readdirSync(modules, { recursive: true, encoding: "utf8" }).map((path) => join(modules, path));
  // Counted as the disk does, in whole blocks.
  expect(paths.reduce((bytes, path) => bytes + Math.ceil(statSync(path).size / 4096) * 4096, 0)).toBeLessThan(1e6);
  expect(paths.filter((path) => statSync(path).isFile() && !/(\.(js|d\.ts|json|md)|LICENSE)$/.test(path))).toEqual([]);

  // The project has neither @types/node nor skipLibCheck.
  writeFileSync(join(project, "application.ts"), APPLICATION);
  const compiler = join(ROOT, "node_modules/typescript/bin/tsc");
  const strict = ["--strict", "--exactOptionalPropertyTypes", "--module", "nodenext", "--target", "es2022"];
  await run(project, process.execPath, [compiler, ...strict, "application.ts"]);
  const { hq } = await startNet(["hq"]);
  expect(await run(project, process.execPath, ["application.js"], { WILCO_HOME: hq.home })).toBe(
    `pass invalid_params\n${Object.keys(source).sort().join()}`,
  );
  await run(project, process.execPath, ["--input-type=commonjs", "--eval", 'require("wilco-client").connect.name']);
});
