import { once } from "node:events";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { connect } from "node:tls";
import { expect, test } from "vitest";
import { startConsole } from "../../rigs/gateways/console.js";
import { createStations } from "../../rigs/gateways/gateways.js";

test("off loopback the link is to TLS, unless plain HTTP is asked for", async () => {
  const { hq } = await createStations(["hq", "alpha"]);
  // `--link` only prints, so nothing goes to this address.
  const link = (...flags: string[]) => hq.output(["console", "--link", ...flags]);
  expect(await link()).toMatch(/^http:\S+$/);
  expect(await link("--listen", "192.0.2.1:4780")).toMatch(/^https:\/\/192.0.2.1:4780\/#token=/);
  expect(await link("--listen", "192.0.2.1:4780", "--plain")).toMatch(/^http:\S+$/);
});

test("the certificate is private, lasting, valid at any date, and the one that --link names", async () => {
  const { hq } = await createStations(["hq", "alpha"]);
  const file = join(hq.home, "console.pem");
  const fingerprint = (await hq.output(["console", "--link", "--tls"])).split("\n").at(-1);
  expect(statSync(file).mode & 0o777).toBe(0o600);
  const { port, send } = await startConsole(hq, ["--tls"]);
  const socket = connect({ host: "127.0.0.1", port, ca: readFileSync(file) });
  await once(socket, "secureConnect");
  expect(socket.getPeerCertificate()).toMatchObject({
    fingerprint256: fingerprint,
    valid_from: expect.stringContaining("1970"),
    valid_to: expect.stringContaining("9999"),
  });
  socket.destroy();
  await expect(send("/")).rejects.toThrow();

  writeFileSync(file, "half a key");
  const { code, stderr } = await hq.wilco(["console", "--tls", "--listen", "0"]);
  expect([code, stderr]).toEqual([1, expect.stringMatching(/console.pem.*delete it/s)]);
});
