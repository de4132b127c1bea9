import { createSocket } from "node:dgram";
import { once } from "node:events";
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { bringUp, doctor, keepCalling, MODES, radioPair, repeat } from "../../rigs/gateways/doctor.js";
import { createStations, joinByUdp, wilco, type Station } from "../../rigs/gateways/gateways.js";
import { freeUdpAddresses } from "../../rigs/system/ports.js";
import { onTestFinished, runSideBySide } from "../../rigs/system/side-by-side.js";
import { until } from "../../rigs/system/waiting.js";

runSideBySide();

/** Gives this station alone the net's next key. */
async function rekey(station: Station) {
  const dir = dirname(station.home);
  expect((await wilco(["net", "rekey", "--net", dir])).code).toBe(0);
  await station.start();
  await station.output(["net", "apply", join(dir, "roster-2.update")]);
  await station.stop();
}

describe.concurrent.each(MODES)("with %s, doctor names", (mode) => {
  test("a healthy idle radio and a healthy IP link as good", async () => {
    const { hq, alpha } = await radioPair();
    await joinByUdp([hq, alpha]);
    await alpha.start();
    await bringUp(hq, mode);
    expect(await doctor(hq)).toMatchObject({ faults: [], codes: ["good", "good"] });
    expect(existsSync(join(hq.home, "store"))).toBe(mode === "a gateway");
  });

  test("a modem that is not there, and a UDP port that another program has", async () => {
    const { hq } = await createStations(["hq", "alpha"]);
    const [tcp] = await freeUdpAddresses(1);
    const squatter = createSocket("udp4").bind(0, "127.0.0.1");
    onTestFinished(() => void squatter.close());
    await once(squatter, "listening");
    hq.links.vhf = { profile: "kiss", tcp };
    hq.links.hf = { profile: "transparent", device: join(hq.home, "unplugged") };
    hq.links.lan = { profile: "udp", listen: `127.0.0.1:${squatter.address().port}` };
    await bringUp(hq, mode);
    const { faults, words } = await doctor(hq);
    expect(faults).toEqual(["missing_device", "missing_device", "port_in_use"]);
    expect(words).toContain(`(pid ${process.pid})`);
    expect((await doctor(hq, "--link", "lan")).faults).toEqual(["port_in_use"]);
  });

  test("no bytes, from a neighbour that worked and was switched off", async () => {
    const { hq, alpha } = await radioPair();
    await alpha.start();
    await bringUp(hq, mode);
    expect((await doctor(hq)).codes).toEqual(["good"]);
    await alpha.stop();
    expect((await doctor(hq)).codes).toEqual(["no_bytes"]);
    expect(await doctor(hq, "--passive", "--for", "500ms")).toMatchObject({ faults: [], codes: ["unproven"] });
  });

  test("the wrong profile", async () => {
    const { hq, alpha } = await radioPair(["transparent", "kiss"]);
    await alpha.start();
    await keepCalling(alpha, "vhf", "hq");
    await bringUp(hq, mode);
    const { codes, words } = await doctor(hq);
    expect(codes).toEqual(["no_frames"]);
    if (mode === "no gateway") expect(words).toContain("wilco link set vhf profile=kiss");
  });

  test("another net", async () => {
    const { hq, alpha } = await radioPair(undefined, (await createStations(["hq", "alpha"])).alpha);
    await alpha.start();
    await keepCalling(alpha, "vhf", "hq");
    await bringUp(hq, mode);
    expect(await doctor(hq, "--for", "6s")).toMatchObject({ faults: ["another_net"], codes: ["another_net"] });
  });

  test.each(["our", "their"])("%s stale keys", async (whose) => {
    const { hq, alpha, near } = await radioPair();
    await rekey(whose === "our" ? alpha : hq);
    // Or the station that is ahead would mend the fault.
    near.carries = false;
    await alpha.start();
    await keepCalling(alpha, "vhf", "hq");
    await bringUp(hq, mode);
    expect((await doctor(hq, "--for", "6s")).codes).toEqual([`${whose}_keys_stale`]);
  });

  test("a one-way link, which is nothing heard at its other end", async () => {
    const { hq, alpha, near } = await radioPair();
    near.carries = false;
    await alpha.start();
    await keepCalling(alpha, "vhf", "hq");
    await bringUp(hq, mode);
    const [here, there] = await Promise.all([doctor(hq), doctor(alpha)]);
    expect([here.codes, there.codes]).toEqual([["one_way"], ["no_bytes"]]);
  });

  test("our EMCON, and neither it nor link monitor puts a byte on a wire", async () => {
    const { hq, alpha, near } = await radioPair();
    const peer = createSocket("udp4").bind(0, "127.0.0.1");
    let datagrams = 0;
    onTestFinished(() => void peer.close());
    await once(
      peer.on("message", () => datagrams++),
      "listening",
    );
    hq.links.lan = { profile: "udp", peers: [`127.0.0.1:${peer.address().port}`] };
    writeFileSync(join(hq.home, "emcon"), '{"station":true,"links":[]}');
    await alpha.start();
    await keepCalling(alpha, "vhf", "hq");
    await bringUp(hq, mode);
    const { faults, codes } = await doctor(hq, "--for", "3s");
    expect({ faults, codes }).toEqual({ faults: [], codes: ["unproven", "emcon", "unproven", "emcon"] });
    expect(await hq.output(["link", "monitor", "vhf", "--for", "1s"])).toContain("under EMCON");
    expect([near.bytesWritten, datagrams]).toEqual([0, 0]);

    // The same counters do see a check that may transmit.
    if (mode === "a gateway") await hq.output(["emcon", "off"]);
    else rmSync(join(hq.home, "emcon"));
    await doctor(hq, "--for", "1s");
    await until(() => near.bytesWritten > 0 && datagrams > 0);
  });

  test("a neighbour's EMCON", async () => {
    const { hq, alpha, near } = await radioPair();
    await alpha.start();
    await bringUp(hq, mode);
    if (mode === "a gateway") {
      await hq.output(["ping", "alpha"]);
      await alpha.output(["emcon", "on", "--announce"]);
      return expect(await doctor(hq, "--for", "4s")).toMatchObject({ faults: [], codes: ["neighbour_emcon"] });
    }
    // With no gateway to remember it, the announcement has to come during the check.
    near.carries = false;
    const admin = await alpha.connect({ admin: true });
    const checking = doctor(hq);
    await until(() => near.bytesWritten > 0);
    await admin.emcon({ on: true, announce: true });
    expect(await checking).toMatchObject({ faults: [], codes: ["neighbour_emcon"] });
  });

  test("and link monitor shows frames and noise, but no body", async () => {
    const { hq, alpha, near } = await radioPair(["transparent", "transparent"]);
    await alpha.start();
    await bringUp(hq, mode);
    const { child, output, exited } = hq.spawn(["link", "monitor", "vhf"]);
    await until(() => output.stdout.includes("vhf is up"));
    await alpha.output(["send", "hq", "--text", "bridge is out", "--precedence", "flash"]);
    await until(() => /in +\d+ B +alpha > hq\? +flash +whole/.test(output.stdout));
    repeat(() => near.hear(Buffer.from("static\0")));
    await until(() => output.stdout.includes("noise"));
    child.kill("SIGINT");
    const { code, stdout } = await exited;
    expect(code).toBe(0);
    expect(stdout).toMatch(/frames? in .* of noise\.\n$/);
    expect(stdout).not.toContain("bridge");
    if (mode === "no gateway") expect(near.bytesWritten).toBe(0);
  });
});
