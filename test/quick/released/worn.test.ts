import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { openHop, readHopHeader, sealHop, WIRE_VERSION } from "../../../protocol/hop-seal.js";
import { HOUR, MINUTE, simulate } from "../../../src/sim/index.js";
import { hopKeyOf } from "../../rigs/protocol/net.js";
import { auditOf } from "../../rigs/sim/routine.js";

const STORE_BYTES = 2 ** 18;

test("stores that 0.3.0 had filled for good open whole, free their room, and hand nothing over twice unmarked", async () => {
  const fixture = gunzipSync(readFileSync(new URL("../../rigs/released/worn-0.3.0.json.gz", import.meta.url)));
  const { stores, stick, refused } = JSON.parse(fixture.toString());
  const { hq, alpha, time } = simulate(["hq", "alpha"], { ip: {}, maxStoreBytes: STORE_BYTES });
  for (const [at, station] of [hq, alpha].entries()) {
    const records = (stores[at] as string[][]).map(([key, value]) => [key, Buffer.from(value, "base64")] as const);
    station.restore({ number: 0, contents: new Map(records) });
    expect(auditOf(station)).toEqual([]);
  }

  const { topic } = await hq.call("status", { id: refused });
  const consumer = alpha.consume({ topic });
  expect((await hq.settled(refused, HOUR)).recipients[0].status).toBe("pass");
  await hq.settled(await hq.send(alpha, "new", { topic }));
  // 0.3.0 acknowledged the first and dropped it, which its sender cannot tell from a lost store.
  expect(consumer.seen).toMatchObject([{ id: refused }, { text: "new", redelivered: false }]);
  expect((await alpha.call("info", {})).store.usedBytes).toBeLessThan(STORE_BYTES / 3);
  await alpha.send(hq, "still here");

  for (let at = 0; at < 60; at++) {
    alpha.consume({ topic: `later ${at}` });
    await hq.settled(await hq.send(alpha, "x", { topic: `later ${at}` }));
  }
  const early = alpha.consume({ topic: "early" });
  expect((await alpha.call("import", { records: stick })).taken).toBe(0);
  // The stick's hop seals are of wire version 1. The parcels behind them stay as 0.3.0 made them.
  const key = hopKeyOf(alpha.fill);
  const records = (stick as string[]).map((text) => {
    const record = Buffer.from(text, "base64");
    const sealed = record.subarray(1);
    const resealed = sealHop(key, { ...readHopHeader(sealed)!, version: WIRE_VERSION }, openHop(key, sealed)!);
    return Buffer.concat([record.subarray(0, 1), resealed]).toString("base64");
  });
  expect((await alpha.call("import", { records })).taken).toBeGreaterThan(0);
  await time.runFor(MINUTE);
  expect(early.seen).toMatchObject([{ text: "early", redelivered: true }]);
  expect([hq, alpha].flatMap(auditOf)).toEqual([]);
});
