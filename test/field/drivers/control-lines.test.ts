import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { createStations } from "../../rigs/gateways/gateways.js";
import { start } from "../../rigs/system/processes.js";
import { tempDir } from "../../rigs/system/temp-dir.js";
import { eventually, until } from "../../rigs/system/waiting.js";

/** Time for several retries. */
const RETRIES_MS = 2500;

/** A real gateway and the real serialport, on a pty that has an adapter's control lines. */
async function onAdapter(link: object, refuses: string) {
  const dir = tempDir();
  const [device, log, shim] = ["port", "log", "adapter.so"].map((name) => join(dir, name)) as [string, string, string];
  execFileSync("gcc", ["-shared", "-fPIC", "-o", shim, join(import.meta.dirname, "usb-adapter.c")]);
  writeFileSync(log, "");
  start("socat", ["-u", `pty,raw,echo=0,link=${device}`, "/dev/null"]);
  await until(() => existsSync(device));
  const { hq } = await createStations(["hq", "alpha"]);
  hq.links.vhf = { ...link, device };
  hq.writeConfig();
  const run = (env = {}) =>
    hq.spawn(["run"], { env: { LD_PRELOAD: shim, ADAPTER_LOG: log, ADAPTER_REFUSES: refuses, ...env } });
  const state = (expected: object) =>
    eventually(async () =>
      expect((await (await hq.connect({ reconnectForMs: 0 })).info()).links).toMatchObject([expected]),
    );
  return { hq, device, run, state, story: () => readFileSync(log, "utf8").split("\n").slice(0, -1) };
}

test.each(["", "break"])("RTS keys a radio through an adapter that refuses %j", async (refuses) => {
  const { hq, run, state, story } = await onAdapter({ profile: "vhf-rts" }, refuses);
  run();
  await state({ up: true });
  await (await hq.connect()).send({ to: "alpha", topic: "t", body: "hello" });
  await eventually(() => expect(story().slice(0, 4)).toEqual(["open", "dtr", "dtr+rts", "dtr"]));
  expect(story().lastIndexOf("open")).toBe(0);
});

test("a link that does not key by RTS lowers it on an adapter with no break", async () => {
  const { run, state, story } = await onAdapter({ profile: "kiss" }, "break");
  run();
  await state({ up: true });
  expect(story()).toEqual(["open", "dtr"]);
});

test("a USB modem that takes no request for its lines serves a link that does not key by RTS", async () => {
  const { run, state } = await onAdapter({ profile: "kiss" }, "request");
  run();
  await state({ up: true });
});

test.each([
  ["vhf-rts", "break lines", {}, /has no control lines/],
  ["vhf-rts", "break", { PATH: "/nowhere" }, /Install perl/],
  ["kiss", "break", { PATH: "/nowhere" }, /Install perl/],
])("a port whose RTS cannot be lowered is opened only once (%s, %s, %j)", async (profile, refuses, env, reason) => {
  const { run, state, story } = await onAdapter({ profile }, refuses);
  run(env);
  await state({ fault: "refused", reason: expect.stringMatching(reason) });
  await sleep(RETRIES_MS);
  expect(story()).toEqual(["open"]);
});

test("a port that another program has locked is not opened until it is free", async () => {
  const { device, run, state, story } = await onAdapter({ profile: "vhf-rts" }, "");
  const other = start("flock", ["--no-fork", device, "sh", "-c", "echo held; exec sleep 600"]);
  await until(() => other.output.stdout);
  run();
  await state({ fault: "busy" });
  expect(story()).toEqual([]);
  other.child.kill();
  await state({ up: true });
});
