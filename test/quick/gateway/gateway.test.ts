import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { expect, onTestFinished, test } from "vitest";
import { createNet } from "../../../protocol/authority.js";
import { formatFill } from "../../../protocol/fill.js";
import { startGateway } from "../../../src/gateway/gateway.js";
import { homePaths } from "../../../src/home/home.js";
import { fakeModem } from "../../rigs/drivers/links.js";
import { tempDir } from "../../rigs/system/temp-dir.js";
import { eventually } from "../../rigs/system/waiting.js";

function newHome(links = {}, home = tempDir()) {
  const paths = homePaths(home);
  mkdirSync(home, { recursive: true });
  const { fills } = createNet({ stations: ["hq", "alpha"], groups: {} }, randomBytes);
  writeFileSync(paths.fill, formatFill(fills.get("hq")!));
  writeFileSync(paths.config, JSON.stringify({ links, log: { level: "silent" } }));
  return { home, ...paths };
}

async function start(home: string) {
  const gateway = await startGateway({ home });
  onTestFinished(() => gateway.stop());
  return gateway;
}

async function call(path: string, method: string, params = {}) {
  const socket = connect(path);
  socket.write(`${JSON.stringify({ jsonrpc: "2.0", id: 1, method, params })}\n`);
  const [line] = await once(createInterface(socket), "line");
  socket.destroy();
  return JSON.parse(line).result;
}

test("a gateway serves its sockets without its radio, refuses a second, and leaves no socket behind", async () => {
  const { home, socket, adminSocket } = newHome({ vhf: { profile: "kiss", device: "unplugged" } });
  const gateway = await start(home);
  expect(gateway.name).toBe("hq");
  expect([socket, adminSocket].map((path) => statSync(path).mode & 0o777)).toEqual([0o660, 0o600]);
  await expect(start(home)).rejects.toThrow(/Another gateway is already running/);
  await eventually(async () => expect((await call(socket, "info")).links[0].reason).toMatch(/unplugged is not there/));
  await gateway.stop();
  expect(readdirSync(home)).toEqual(["fill", "store", "wilco.yaml"]);
});

test("a start that fails holds nothing, so the next can succeed", async () => {
  const { home, store } = newHome();
  writeFileSync(store, "in the way");
  await expect(start(home)).rejects.toThrow(/Cannot use .* as the store/);
  rmSync(store);
  expect((await start(home)).name).toBe("hq");
});

test("a home too deep for a socket is refused before anything is made", async () => {
  const { home } = newHome({}, join(tempDir(), "deep".repeat(25)));
  await expect(start(home)).rejects.toThrow(/107 bytes/);
  expect(readdirSync(home)).toEqual(["fill", "wilco.yaml"]);
});

test("radio silence outlives a restart and a wiped store, and not even set-up commands reach the modem", async () => {
  const modem = await fakeModem();
  const { home, store, socket, adminSocket } = newHome();
  const first = await start(home);
  await call(adminSocket, "emcon", { on: true });
  await first.stop();
  rmSync(store, { recursive: true });

  newHome({ vhf: { profile: "kiss", tcp: modem.address } }, home);
  await start(home);
  await call(socket, "send", { to: ["alpha"], topic: "orders", body: "hold" });
  await eventually(async () => expect((await call(socket, "info")).links[0]).toMatchObject({ up: true, emcon: true }));
  expect(modem.received()).toHaveLength(0);
  await call(adminSocket, "emcon", { on: false });
  await eventually(() => expect(modem.received().includes(Buffer.from("c000", "hex"))).toBe(true));
});
