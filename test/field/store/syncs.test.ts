// A killed process leaves its writes in the kernel's cache, so only its system calls show what a power cut would lose.
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { createStations, wilco } from "../../rigs/gateways/gateways.js";
import { traceCommands, type SystemCall } from "./system-calls.js";

const isWrite = ({ name }: SystemCall) => name.includes("write");
const syncs = (calls: SystemCall[], file: string) => calls.some(({ name, path }) => /sync/.test(name) && path === file);

/** From the reading of a request to the writing of its result. */
function during(calls: SystemCall[], method: string): SystemCall[] {
  const first = calls.findIndex(({ name, line }) => name === "read" && line.includes(`\\"method\\":\\"${method}\\"`));
  const last = calls.findIndex(
    (call, at) => at > first && isWrite(call) && call.path === calls[first]?.path && call.line.includes('\\"result\\"'),
  );
  expect(Math.min(first, last), `${method} and its result`).toBeGreaterThan(0);
  return calls.slice(first, last);
}

/** The file got its text by the renaming of a synced draft, and then its folder was synced. */
function expectReplacedWhole(calls: SystemCall[], file: string): void {
  const renameTo = (target: string) =>
    calls.findLastIndex(({ name, line }) => name.startsWith("rename") && line.split('"')[3] === target);
  expect(renameTo(file), `a renaming to ${file}`).toBeGreaterThan(0);
  expect(calls.filter((call) => isWrite(call) && call.path === file)).toEqual([]);
  let [draft, renamedAt] = [file, 0];
  for (let at; (at = renameTo(draft)) >= 0;) [draft, renamedAt] = [calls[at]!.line.split('"')[1]!, at];
  const writtenAt = calls.findLastIndex((call) => isWrite(call) && call.path === draft);
  expect(writtenAt, `a write to ${draft}`).toBeGreaterThan(0);
  expect(syncs(calls.slice(writtenAt, renamedAt), draft), `a sync of ${draft}`).toBe(true);
  expect(syncs(calls.slice(renameTo(file)), dirname(file)), `a sync of the folder of ${file}`).toBe(true);
}

test("send and pass are answered only after the store has been synced", async () => {
  const { hq } = await createStations(["hq"]);
  const callsOf = traceCommands(hq);
  await hq.start();
  const client = await hq.connect();
  await client.send({ to: "hq", topic: "orders", body: "hold the bridge" });
  for await (const message of client.consume("orders")) {
    await message.pass();
    break;
  }
  await client.close();
  await hq.stop();

  const [calls, file] = [callsOf("run"), join(hq.home, "store/data.mdb")];
  // LMDB writes its header through a second descriptor, on which each write is a sync.
  const selfSyncing = calls.findLast(({ path, line }) => path === file && /O_D?SYNC/.test(line))?.descriptor;
  for (const method of ["send", "pass"]) {
    const span = during(calls, method);
    const writtenAt = span.findLastIndex(
      (call) => isWrite(call) && call.path === file && call.descriptor !== selfSyncing,
    );
    expect(writtenAt, `a write for ${method}`).toBeGreaterThan(0);
    expect(syncs(span.slice(writtenAt), file), `a sync for ${method}`).toBe(true);
  }
});

test("settings, keys, radio silence, backups and courier files are each replaced whole", async () => {
  const { hq } = await createStations(["hq", "alpha"]);
  const [net, inHome] = [dirname(hq.home), (name: string) => join(hq.home, name)];
  const callsOf = traceCommands(hq);
  await hq.output(["net", "rekey", "--net", net]);
  for (const name of ["authority", "roster-2.update"]) expectReplacedWhole(callsOf("net"), join(net, name));

  await hq.start();
  for (const command of [
    ["emcon", "on"],
    ["net", "apply", join(net, "roster-2.update")],
  ])
    expect(await wilco([...command, "--home", hq.home])).toMatchObject({ code: 0 });
  await hq.output(["courier", "export", join(net, "out.courier")]);
  await hq.stop();
  expectReplacedWhole(during(callsOf("run"), "emcon"), inHome("emcon"));
  expectReplacedWhole(callsOf("run"), inHome("fill"));
  expectReplacedWhole(callsOf("courier"), join(net, "out.courier"));

  await hq.output(["link", "add", "lan", "--profile", "udp", "--listen", "127.0.0.1:4700"]);
  expectReplacedWhole(callsOf("link"), inHome("wilco.yaml"));
  await hq.output(["store", "backup", join(net, "backup")]);
  expectReplacedWhole(callsOf("store"), join(net, "backup"));
  await hq.output(["fill", "load", "--force", join(net, "alpha/fill")]);
  expectReplacedWhole(callsOf("fill"), inHome("fill"));
});
