import { createSocket } from "node:dgram";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { createStations, joinByUdp, startNet } from "../../rigs/gateways/gateways.js";
import { freeUdpAddresses } from "../../rigs/system/ports.js";
import { until } from "../../rigs/system/waiting.js";

async function startChain() {
  const { hq, brigade, alpha } = await createStations(["hq", "brigade", "alpha"]);
  await joinByUdp([hq, brigade], "rear");
  await joinByUdp([brigade, alpha], "forward");
  await Promise.all([hq.start(), brigade.start(), alpha.start()]);
  const client = await hq.connect();
  await until(async () => (await client.info()).routes.some(({ to, reachable }) => to === "alpha" && reachable));
  return { hq, brigade, alpha, client };
}

test("ping and info show the way through a relay", async () => {
  const { hq } = await startChain();
  expect(await hq.output(["ping", "alpha", "--timeout", "1m"])).toMatch(
    /^alpha answered in .* \(hq > brigade > alpha\)\.$/,
  );
  const info = await hq.output(["info"]);
  expect(info).toMatch(/\nRelay +on/);
  expect(info).toMatch(/\nbrigade +rear .* \d+% +yes +answering/);
  expect(info).toMatch(/\nalpha +brigade +rear .* reachable/);
});

test("a relay that is killed after the sender went off delivers to a recipient that comes later", async () => {
  const { hq, brigade, alpha, client } = await startChain();
  await alpha.stop();
  const id = await hq.output(["send", "alpha", "--text", "Bridge is out"]);
  await until(async () => (await client.status(id)).recipients[0]!.stage === "relayed");
  expect(await hq.output(["status", id])).toContain("is with brigade on its way to alpha");
  await hq.stop();
  await brigade.killAndRestart();
  await alpha.start();
  expect(await alpha.output(["receive", "--count", "1"])).toContain("Bridge is out");
  await hq.start();
  expect((await client.settled(id)).recipients).toMatchObject([{ status: "pass" }]);
});

test("a station that only calls in is reached at the address that it called from", async () => {
  const { hq, alpha } = await createStations(["hq", "alpha"]);
  const [listen] = await freeUdpAddresses(1);
  hq.links.wan = { profile: "udp", listen };
  alpha.links.wan = { profile: "udp", peers: [listen] };
  await hq.start();
  await hq.output(["send", "alpha", "--text", "Report"]);
  await alpha.start();
  expect(await alpha.output(["receive", "--count", "1"])).toContain("Report");
  await alpha.killAndRestart();
  alpha.spawn(["receive"]);
  expect(await hq.output(["send", "alpha", "--text", "From another port", "--wait"])).toContain("passed by alpha");
});

test("a datagram that is not authenticated gets no answer", async () => {
  const { hq, alpha } = await createStations(["hq", "alpha"]);
  const stranger = createSocket("udp4").bind(0, "127.0.0.1");
  const tap = createSocket("udp4").bind(0, "127.0.0.1");
  onTestFinished(() => void [stranger.close(), tap.close()]);
  await Promise.all([once(stranger, "listening"), once(tap, "listening")]);
  const [listen] = await freeUdpAddresses(1);
  hq.links.lan = { profile: "udp", listen };
  alpha.links.lan = { profile: "udp", peers: [`127.0.0.1:${tap.address().port}`] };
  const tapped = once(tap, "message");
  await Promise.all([hq.start(), alpha.start()]);
  const [frame] = (await tapped) as [Buffer];
  const client = await hq.connect();
  await until(async () => (await client.info()).links[0]!.up);

  const answers: Buffer[] = [];
  stranger.on("message", (datagram) => answers.push(datagram));
  const altered = Buffer.concat([frame.subarray(0, -1), Buffer.of(frame.at(-1)! ^ 1)]);
  const datagrams = [Buffer.of(0), Buffer.from("hello"), randomBytes(1200), altered];
  for (const datagram of datagrams) stranger.send(datagram, Number(listen!.split(":")[1]), "127.0.0.1");
  await until(async () => {
    const { damaged, foreign } = (await client.info()).links[0]!.counters;
    return damaged + foreign === datagrams.length;
  });
  // This makes hq speak to every address that it knows.
  await hq.output(["away", "--for", "1h"]);
  expect((await client.info()).neighbours).toEqual([]);
  await hq.stop();
  expect(answers).toEqual([]);
});

test("senders show an absence, and go on when the station is back", async () => {
  const { hq, alpha } = await startNet(["hq", "alpha"]);
  await hq.output(["ping", "alpha", "--timeout", "1m"]);
  expect(await alpha.output(["away", "--for", "3d"])).toBe("This station is away for 3 d. It was announced on lan.");
  expect(await alpha.output(["info"])).toMatch(/\nAway +for another 3 d/);
  const client = await hq.connect();
  await until(async () => (await client.info()).routes[0]?.awayForMs);
  expect(await hq.output(["info"])).toMatch(/\nalpha .* away for another 3 d/);
  const id = await hq.output(["send", "alpha", "--text", "Welcome back"]);
  expect(await hq.output(["status", id])).toMatch(/is queued for alpha: .*away/);
  expect(await alpha.output(["away", "--end"])).toContain("This station is back.");
  expect(await alpha.output(["receive", "--count", "1"])).toContain("Welcome back");

  await alpha.output(["away", "--for", "3d"]);
  await alpha.stop();
  await until(async () => (await client.info()).routes[0]?.awayForMs);
  await hq.output(["send", "alpha", "--text", "After the move"]);
  await alpha.start();
  expect(await alpha.output(["receive", "--count", "1"])).toContain("After the move");
});

test("a station with relay: false answers for itself and carries nothing", async () => {
  const { hq, brigade, alpha } = await createStations(["hq", "brigade", "alpha"]);
  await joinByUdp([hq, brigade], "rear");
  await joinByUdp([brigade, alpha], "forward");
  brigade.settings.relay = false;
  await Promise.all([hq.start(), brigade.start(), alpha.start()]);
  const id = await hq.output(["send", "alpha", "--text", "Bridge is out"]);
  for (const station of [alpha, hq]) await station.output(["ping", "brigade", "--timeout", "1m"]);
  expect((await hq.wilco(["ping", "alpha", "--timeout", "2s"])).code).toBe(1);
  expect(await hq.output(["status", id])).toContain("is queued for alpha");
  expect(await brigade.output(["info"])).toMatch(/\nRelay +off, holding 0 parcels/);
});
