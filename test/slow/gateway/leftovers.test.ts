import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Outgoing } from "../../../src/adapters/tak/outgoing.js";
import { createStations } from "../../rigs/gateways/gateways.js";

test("a start removes the drafts that a power cut left, and no file of the operator's", async () => {
  const { hq } = await createStations(["hq"]);
  for (const name of ["fill.0a1b2c3d.tmp", "emcon.0a1b2c3d.tmp", "fill.mine.tmp"])
    writeFileSync(join(hq.home, name), "");
  await hq.start();
  expect(readdirSync(hq.home).filter((name) => name.endsWith(".tmp"))).toEqual(["fill.mine.tmp"]);
});

test("a TAK queue that never empties keeps no device that has left", () => {
  const journal = { table: () => Object.assign(new Map(), { put() {} }) };
  const devices = new Set();
  const outgoing = new Outgoing(journal as never, { devices } as never, { to: undefined, ttlMs: 1 }, console);
  for (let n = 0; n < 100; n++) {
    const device = { tell() {} };
    devices.add(device);
    outgoing.add({ kind: "chat", addressees: [] } as never, Buffer.of(1), device as never);
    devices.delete(device);
  }
  expect(outgoing["waiting"].size).toBe(1);
});
