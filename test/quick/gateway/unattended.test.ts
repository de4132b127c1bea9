import { closeSync, fstatSync, openSync, readFileSync } from "node:fs";
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterEach, expect, test, vi } from "vitest";
import { LogThrottle } from "../../../src/gateway/log-throttle.js";
import { serveSystemd } from "../../../src/gateway/service-manager.js";
import { fakeSystemd } from "../../rigs/gateways/fake-systemd.js";
import { createStations } from "../../rigs/gateways/gateways.js";
import { ROOT } from "../../rigs/system/paths.js";
import { tempDir } from "../../rigs/system/temp-dir.js";
import { until } from "../../rigs/system/waiting.js";

afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllEnvs();
});

test("systemd hears that the gateway is ready once it takes calls, and then that it lives", async () => {
  const { hq } = await createStations(["hq"]);
  const { env, told } = fakeSystemd();
  const { child, exited } = hq.spawn(["run"], { env });
  await until(() => told().includes("READY=1"));
  expect((await (await hq.connect()).info()).name).toBe("hq");
  await until(() => told().filter((state) => state === "WATCHDOG=1").length >= 3);
  child.kill();
  expect((await exited).code).toBe(0);
});

test("a loop that is stuck does not feed the watchdog", async () => {
  const { env, told } = fakeSystemd();
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  let turns = 0;
  const stop = serveSystemd(() => (++turns <= 2 ? Promise.resolve() : new Promise(() => {})), console);
  await until(() => turns === 3 && told().length === 3);
  await sleep(200);
  stop();
  expect([turns, told().sort()]).toEqual([3, ["READY=1", "WATCHDOG=1", "WATCHDOG=1"]]);
});

test("in the journal a line has its priority, no time, and no way to pass for two", () => {
  const file = join(tempDir(), "journal");
  const stderr = openSync(file, "w");
  const { dev, ino } = fstatSync(stderr);
  const script = `const log = (await import("${ROOT}dist/src/gateway/log.js")).createLog({ station: "hq" }, "info");
    log.warn({ link: "vhf" }, "down\\n<0>forged"); for (let n = 0; n < 12; n++) log.info("up");`;
  for (const JOURNAL_STREAM of [`${dev}:${ino}`, "1:1"])
    spawnSync(process.execPath, ["--input-type=module", "-e", script], {
      env: { JOURNAL_STREAM },
      stdio: [0, 1, stderr],
    });
  closeSync(stderr);
  const lines = readFileSync(file, "utf8").split("\n");
  expect(lines.slice(0, 11)).toEqual(['<4>down <0>forged {"link":"vhf"}', ...Array(10).fill("<6>up")]);
  expect(JSON.parse(lines[11])).toMatchObject({ level: "warn", station: "hq", time: expect.any(String) });
});

test("a line that repeats is cut to ten a minute, hides no other, and is counted", () => {
  vi.useFakeTimers();
  const report = vi.fn();
  const throttle = new LogThrottle(report);
  const admitted = (count: number, line: (n: number) => [string, string]) =>
    Array.from({ length: count }, (_, n) => throttle.admits(...line(n))).filter(Boolean).length;
  expect(admitted(1000, (n) => [`down for ${n} s`, "vhf"])).toBe(10);
  expect(admitted(1, () => ["down for 1 s", "hf"])).toBe(1);
  expect(admitted(1000, (n) => ["up", `link ${n}`])).toBe(189);
  vi.advanceTimersByTime(60_000);
  expect(report.mock.calls).toEqual([
    [990, "down for 0 s"],
    [811, "(of many kinds)"],
  ]);
  expect(admitted(11, () => ["down", "vhf"])).toBe(10);
});
