import { expect, test } from "vitest";
import { metricsText } from "../../../src/gateway/metrics-text.js";
import { FakeSisServer, serve } from "../../rigs/drivers/fake-sis-server.js";
import { createStations, joinByUdp } from "../../rigs/gateways/gateways.js";
import { until } from "../../rigs/system/waiting.js";

test("every report names a link that EMCON cannot silence", async () => {
  const { hq, alpha } = await createStations(["hq", "alpha"]);
  await joinByUdp([hq, alpha]);
  hq.links.uhf = { profile: "sik", device: `${hq.home}/no-such-port` };
  await hq.start();
  expect(await hq.output(["emcon", "on", "--link", "lan"])).toBe("EMCON is on for lan.");

  const named = /uhf is NOT silent. A SiK radio transmits by itself.*Switch it off/;
  const { code, stdout } = await hq.wilco(["emcon", "on"]);
  expect([code, ...stdout.trim().split("\n")]).toEqual([1, "Silent: lan.", expect.stringMatching(named)]);
  const notSilent = [{ link: "uhf", reason: expect.stringContaining("Switch it off") }];
  const json = await hq.wilco(["emcon", "on", "--json"]);
  expect([json.code, JSON.parse(json.stdout)]).toEqual([1, { silent: ["lan"], notSilent }]);

  await hq.killAndRestart();
  const info = await (await hq.connect()).info();
  expect(info.notSilent).toEqual(notSilent);
  expect(metricsText(info)).toContain('wilco_link_not_silent{link="lan"} 0\nwilco_link_not_silent{link="uhf"} 1');
  expect(await hq.output(["info"])).toMatch(named);
  expect(await hq.output(["link", "list"])).toMatch(named);
  expect(hq.log).toMatch(/"link":"uhf".*is not silent/);
  const doctor = async () => (await hq.wilco(["doctor", "--link", "uhf", "--for", "1s"])).stdout;
  expect(await doctor()).toContain("under EMCON, but is not silent");
  await hq.stop();
  expect(await doctor()).toContain("under EMCON, but is not silent");
});

test("a KISS link is named as not proven silent, and emcon on still exits with 0", async () => {
  const { hq } = await createStations(["hq", "alpha"]);
  hq.links.vhf = { profile: "kiss", device: `${hq.home}/no-such-port` };
  await hq.start();
  expect(await hq.output(["emcon", "on"])).toMatch(/^EMCON is on for vhf.\nvhf is not proven silent/);
  expect(await hq.output(["info"])).toContain("vhf is not proven silent");
});

test("after a kill, emcon on waits for the frames that the last run left in a STANAG 5066 server", async () => {
  const server = new FakeSisServer();
  const { hq } = await createStations(["hq", "alpha"]);
  const fast = { bitRate: 96_000, accessMs: 0, keyUpMs: 0, tailMs: 0, blockMs: 0 };
  hq.links.hf = { profile: "stanag5066", tcp: (await serve(server)).tcp, ttlMs: 10_000, ...fast };
  await hq.start();
  await until(() => server.data.length > 0);
  await hq.stop("SIGKILL");
  hq.links = {};
  const restartedAtMs = performance.now();
  await hq.start();
  expect((await hq.wilco(["emcon", "on"])).code).toBe(0);
  expect(performance.now() - restartedAtMs).toBeGreaterThan(10_000);
});
