import { closeSync, fstatSync, fsyncSync, openSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { spawnSync } from "node:child_process";
import { get } from "node:http";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterEach, expect, test, vi } from "vitest";
import { LogThrottle } from "../../../src/gateway/log-throttle.js";
import { serveSystemd } from "../../../src/gateway/service-manager.js";
import {
  createStations,
  freeUdpAddresses,
  joinByUdp,
  ROOT,
  startNet,
  tempDir,
  until,
} from "../../rigs/gateways/gateways.js";

afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllEnvs();
});

/** A systemd-notify that writes down what it is told. */
function fakeSystemd() {
  const dir = tempDir();
  writeFileSync(join(dir, "told"), "");
  writeFileSync(join(dir, "systemd-notify"), `#!/bin/sh\necho "$1" >> ${dir}/told\n`, { mode: 0o755 });
  const env = { PATH: `${dir}:${process.env.PATH}`, NOTIFY_SOCKET: join(dir, "socket"), WATCHDOG_USEC: "60000" };
  return { env, told: () => readFileSync(join(dir, "told"), "utf8").split("\n").slice(0, -1) };
}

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

test("metrics are off until wilco.yaml gives an address, and follow a reload", async () => {
  const { hq } = await startNet(["hq", "alpha"]);
  const [listen] = await freeUdpAddresses(1);
  const scrape = () =>
    fetch(`http://${listen}/metrics`).then(
      (response) => response.text(),
      () => undefined,
    );
  const reload = (metrics: object) => {
    writeFileSync(join(hq.home, "wilco.yaml"), JSON.stringify({ links: hq.links, metrics }));
    return hq.output(["reload"]);
  };
  const client = await hq.connect();
  await client.send({ to: "alpha", topic: "t", subject: "secret", body: "secret" });
  await client.ping("alpha");
  expect(await scrape()).toBeUndefined();
  await reload({ listen });
  await until(scrape);
  const text = (await scrape())!;
  expect(text).toContain("# TYPE wilco_outbox_messages gauge\nwilco_outbox_messages 1\n");
  expect(text).toContain('wilco_link_up{link="lan"} 1\n');
  expect(text).toContain('wilco_neighbour_loss_ratio{link="lan",neighbour="alpha"} 0\n');
  expect(text).toMatch(/# TYPE wilco_link_sent_frames_total counter\nwilco_link_sent_frames_total\{link="lan"\} [1-9]/);
  for (const line of text.trimEnd().split("\n"))
    expect(line).toMatch(/^(# (HELP|TYPE) \w+ .+|\w+(\{(\w+="[\w.]+",?)+\})? [\d.]+)$/);
  const rebound = new Promise((resolve) =>
    get(`http://${listen}/metrics`, { headers: { host: "radio.example" } }, (r) => resolve(r.resume().statusCode)),
  );
  expect(await rebound).toBe(403);
  await reload({});
  expect(await scrape()).toBeUndefined();
});

test("an idle gateway changes no file, though it hears beacons and answers info and its watchdog", async () => {
  const { hq, alpha } = await createStations(["hq", "alpha"]);
  await joinByUdp([hq, alpha]);
  await Promise.all([hq.start(), alpha.start()]);
  await hq.stop();
  const { env, told } = fakeSystemd();
  hq.spawn(["run"], { env });
  await until(() => told().includes("READY=1"));
  const client = await hq.connect();
  await client.send({ to: "alpha", topic: "messages", body: "x" });
  await alpha.output(["receive", "--count", "1"]);
  await until(async () => (await client.info()).queues.outbox === 0);
  await sleep(2000);
  // A page of a mapped file shows its next change only once it has been written out.
  const files = () =>
    readdirSync(hq.home, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map(({ parentPath, name }) => {
        const file = openSync(join(parentPath, name), "r");
        fsyncSync(file);
        const { mtimeMs } = fstatSync(file);
        closeSync(file);
        return [name, mtimeMs];
      });
  const before = files();
  const heard = async () => (await client.info()).links[0].counters.framesReceived;
  const [frames, feeds] = [await heard(), told().length];
  await alpha.output(["away", "--end"]);
  await until(async () => (await heard()) > frames && told().length > feeds + 5);
  expect(files()).toEqual(before);
});
