import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { doctor, radioPair } from "../../rigs/gateways/doctor.js";
import { createStations, joinByUdp, startNet, type Station } from "../../rigs/gateways/gateways.js";
import { freeUdpAddresses } from "../../rigs/system/ports.js";
import { until } from "../../rigs/system/waiting.js";

function save(station: Station, text = JSON.stringify({ links: station.links, ...station.settings })) {
  writeFileSync(join(station.home, "wilco.yaml"), text);
}

test("links are added, changed and removed under traffic, and no connection or message notices", async () => {
  const { hq, alpha } = await startNet(["hq", "alpha"]);
  let disconnects = 0;
  const sender = await hq.connect({ onDisconnect: () => disconnects++ });
  const receiver = await alpha.connect({ onDisconnect: () => disconnects++ });
  const got: unknown[] = [];
  void (async () => {
    for await (const message of receiver.consume("orders", { window: 16 })) {
      got.push(message.redelivered ? "again" : message.body);
      await message.pass();
    }
  })();
  let sent = 0;
  const flow = async () => {
    for (const goal = sent + 20; sent < goal;) await sender.send({ to: "alpha", topic: "orders", body: sent++ });
  };
  const reload = async (expected: object) => {
    for (const station of [hq, alpha]) {
      save(station);
      const [output] = await Promise.all([station.output(["reload", "--json"]), flow()]);
      expect(JSON.parse(output)).toEqual({ added: [], changed: [], removed: [], ...expected });
    }
    await until(() => got.length === sent);
  };

  await reload({});
  const { framesSent } = (await sender.info()).links[0].counters;
  await joinByUdp([hq, alpha], "spare");
  await reload({ added: ["spare"] });
  expect((await sender.info()).links[0].counters.framesSent).toBeGreaterThan(framesSent);
  for (const { links } of [hq, alpha]) delete links.lan;
  await reload({ removed: ["lan"] });
  for (const { links } of [hq, alpha]) links.spare = { ...links.spare, mtu: 300 };
  await reload({ changed: ["spare"] });
  for (const { links } of [hq, alpha]) {
    links.renamed = links.spare;
    delete links.spare;
  }
  await reload({ added: ["renamed"], removed: ["spare"] });

  expect(got).toEqual(Array.from({ length: sent }, (_, n) => n));
  expect(disconnects).toBe(0);
  expect((await sender.info()).links).toMatchObject([{ name: "renamed", up: true, mtu: 300 }]);
});

test("a bad file is refused with its line, and SIGHUP applies a good one", async () => {
  const { hq } = await startNet(["hq", "alpha"]);
  const client = await hq.connect();
  save(hq, "relay: false\nlinks:\n  lan:\n    profile: udp\n    lisen: 127.0.0.1:1\n");
  const refused = await hq.wilco(["reload"]);
  expect(refused).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/wilco\.yaml:5: .*"listen".* settings stay/),
  });
  hq.signal("SIGHUP");
  await until(() => hq.log.split("wilco.yaml was refused").length === 3);
  expect(await client.info()).toMatchObject({ relay: true, links: [{ name: "lan", up: true }] });
  await client.ping("alpha");

  Object.assign(hq.settings, { relay: false, store: { maxBytes: "2 MiB" } });
  save(hq);
  hq.signal("SIGHUP");
  await until(async () => !(await client.info()).relay);
  expect((await client.info()).store.maxBytes).toBe(2 * 1024 ** 2);
  await expect(client.send({ to: "alpha", topic: "t", body: new Uint8Array(3e6) })).rejects.toThrow(/store/);
  await expect(client.reload()).rejects.toMatchObject({ code: "admin_only" });
});

test("a link that is added or changed under EMCON is silent", async () => {
  const { hq, alpha } = await createStations(["hq", "alpha"]);
  await hq.start();
  await joinByUdp([hq, alpha]);
  await alpha.start();
  const [admin, other] = [await hq.connect({ admin: true }), await alpha.connect()];
  await admin.emcon({ on: true });
  for (const mtu of [500, 600]) {
    hq.links.lan = { ...hq.links.lan, mtu };
    save(hq);
    await admin.reload();
    await until(async () => (await admin.info()).links[0].mtu === mtu);
    await expect(other.ping("hq", { timeoutMs: 500 })).rejects.toMatchObject({ code: "no_answer" });
  }
  expect((await admin.info()).links[0].counters.framesReceived).toBeGreaterThan(0);
  expect((await other.info()).links[0].counters.framesReceived).toBe(0);
});

test("a silenced radio stays silent under a new name: on reload, in doctor and on restart", async () => {
  const { hq, near } = await radioPair();
  const rename = (from: string, to: string) => {
    hq.links[to] = hq.links[from];
    delete hq.links[from];
    save(hq);
  };
  await hq.start();
  let admin = await hq.connect({ admin: true });
  await admin.emcon({ on: true, link: "vhf" });
  const written = near.bytesWritten;
  rename("vhf", "second");
  await Promise.all([admin.reload(), hq.output(["reload"])]);
  expect((await admin.info()).links).toMatchObject([{ name: "second", emcon: true }]);
  await admin.close();
  await hq.stop();
  rename("second", "third");
  expect((await doctor(hq, "--for", "500ms")).codes).toContain("emcon");
  await hq.start();
  admin = await hq.connect({ admin: true });
  await expect(admin.ping("alpha", { timeoutMs: 500 })).rejects.toThrow();
  expect(near.bytesWritten).toBe(written);

  await admin.emcon({ on: false, link: "third" });
  await until(() => near.bytesWritten > written);
  rename("third", "fourth");
  await admin.reload();
  expect((await admin.info()).links).toMatchObject([{ name: "fourth", emcon: false }]);
});

test.each(["before", "after"])("EMCON ordered just %s a reload waits for what the radio holds", async (when) => {
  const { hq, near } = await radioPair();
  hq.links.vhf = { ...hq.links.vhf, keyUpMs: 2000 };
  await hq.start();
  const [admin, other] = [await hq.connect({ admin: true }), await hq.connect({ admin: true })];
  const startedAtMs = performance.now();
  const sent = async () => (await admin.info()).links[0].counters.framesSent;
  const sentBefore = await sent();
  await admin.send({ to: "alpha", topic: "t", body: 1, precedence: "flash" });
  await until(async () => (await sent()) > sentBefore && near.bytesWritten > 0);
  hq.links.vhf = { ...hq.links.vhf, mtu: 200 };
  save(hq);
  if (when === "after") await admin.reload();
  const confirmed = other.emcon({ on: true }).then(() => performance.now());
  await other.info();
  await admin.reload();
  expect((await confirmed) - startedAtMs).toBeGreaterThan(2000);
});

test("a link that is removed while EMCON is being announced leaves nobody waiting", async () => {
  const { hq } = await radioPair();
  await hq.start();
  const admin = await hq.connect({ admin: true });
  await until(async () => (await admin.info()).links[0].up);
  delete hq.links.vhf;
  save(hq);
  await Promise.all([admin.emcon({ on: true, announce: true }), admin.reload()]);
  expect((await admin.info()).links).toEqual([]);
});

test("a call sent behind a reload sees its effect", async () => {
  const { hq } = await startNet(["hq", "alpha"]);
  const admin = await hq.connect({ admin: true });
  hq.links.lan = { profile: "udp", listen: (await freeUdpAddresses(1))[0] };
  hq.settings.relay = false;
  save(hq);
  const [, info] = await Promise.all([admin.reload(), admin.info()]);
  expect(info.relay).toBe(false);
});

test("a link test ends when its command is killed", async () => {
  const { hq } = await startNet(["hq", "alpha"]);
  const admin = await hq.connect({ admin: true });
  // The monitor shows only frames that left, so the link needs a peer. This one never answers.
  const [listen, peer] = await freeUdpAddresses(2);
  hq.links.far = { profile: "udp", listen, peers: [peer], bitRate: 75 };
  save(hq);
  await admin.reload();
  const { child, exited } = hq.spawn(["link", "test", "far", "alpha"]);
  await until(async () => (await admin.monitor({ link: "far" })).frames.some(({ items }) => items?.includes("probe")));
  child.kill("SIGKILL");
  await exited;
  await admin.info();
  const again = admin.testLink({ link: "far", to: "alpha" }).catch((error) => error.code);
  await admin.emcon({ on: true });
  expect(await again).toBe("emcon");
});

test("wilco link test reports on an IP link", async () => {
  const { hq } = await startNet(["hq", "alpha"]);
  const report = await hq.output(["link", "test", "lan", "--for", "1s"]);
  expect(report).toMatch(/^Link lan to alpha\nLost on the way there +0% \(0 of \d+ frames\)/);
});
