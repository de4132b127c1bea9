import { cpSync, existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startNet } from "../../rigs/gateways/gateways.js";
import { ROOT } from "../../rigs/system/paths.js";
import { start } from "../../rigs/system/processes.js";
import { tempDir } from "../../rigs/system/temp-dir.js";

const APPLICATION = `
import { connect, WilcoError, type Message, type Status } from "wilco-gateway/client";

const client = await connect();
const { id } = await client.send({ to: "hq", topic: "t", body: { n: 2n ** 64n } });
for await (const message of client.consume("t")) {
  const typed: Message = message;
  await typed.pass();
  break;
}
const status: Status = await client.settled(id);
// @ts-expect-error -- if the types were missing, this would be allowed
const refusal = await client.send({ to: "hq", topic: "t", body: 1, precedence: "urgent" }).catch((error) => error);
console.log(status.recipients[0]?.status, refusal instanceof WilcoError && refusal.code);
await client.close();
`;

async function run(cwd: string, command: string, args: string[], env: Record<string, string> = {}): Promise<string> {
  const { code, stdout, stderr } = await start(command, args, { cwd, env }).exited;
  expect(code, `${command} ${args.join(" ")}\n${stdout}${stderr}`).toBe(0);
  return stdout;
}

/** A repository of the files as they are now, with nothing built. Packing the checkout would rebuild dist in use. */
async function freshRepository(): Promise<string> {
  const dir = tempDir();
  const listed = await run(ROOT, "git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"]);
  const files = listed.split("\0").filter((file) => file && existsSync(join(ROOT, file)));
  for (const file of files) cpSync(join(ROOT, file), join(dir, file));
  await run(dir, "git", ["init", "--quiet"]);
  await run(dir, "git", ["add", "--all"]);
  await run(dir, "git", [
    "-c",
    "user.name=Test",
    "-c",
    "user.email=test@example.com",
    "commit",
    "--quiet",
    "-m",
    "Copy",
  ]);
  return dir;
}

async function tarball(): Promise<string> {
  const dir = await freshRepository();
  await run(dir, "npm", ["ci", "--prefer-offline", "--no-audit", "--ignore-scripts"]);
  await run(dir, "npm", ["pack"]);
  return join(
    dir,
    readdirSync(dir).find((file) => file.endsWith(".tgz"))!,
  );
}

test.each([
  ["npm pack", tarball],
  ["a git URL", async () => `git+file://${await freshRepository()}`],
])("installed from %s, the demo runs and the client imports with its types", async (_source, makeSource) => {
  const project = tempDir();
  writeFileSync(join(project, "package.json"), JSON.stringify({ private: true, type: "module" }));
  await run(project, "npm", ["install", "--prefer-offline", "--no-audit", await makeSource()]);
  expect(await run(project, join(project, "node_modules/.bin/wilco"), ["demo"])).toContain("rejected");

  writeFileSync(join(project, "application.ts"), APPLICATION);
  const compiler = join(ROOT, "node_modules/typescript/bin/tsc");
  await run(project, process.execPath, [compiler, "--strict", "--module", "nodenext", "application.ts"]);
  const { hq } = await startNet(["hq"]);
  expect(await run(project, process.execPath, ["application.js"], { WILCO_HOME: hq.home })).toBe(
    "pass invalid_params\n",
  );
});
