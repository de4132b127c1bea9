import { closeSync, fstatSync, fsyncSync, openSync, readdirSync, writeFileSync } from "node:fs";
import { get } from "node:http";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { fakeSystemd } from "../../rigs/gateways/fake-systemd.js";
import { createStations, joinByUdp, startNet } from "../../rigs/gateways/gateways.js";
import { freeUdpAddresses } from "../../rigs/system/ports.js";
import { until } from "../../rigs/system/waiting.js";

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
