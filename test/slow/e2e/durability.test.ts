import { createHash, randomBytes } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { LIMITS } from "../../../src/client/index.js";
import { startNet, type Station } from "../../rigs/gateways/gateways.js";
import { carryThroughKills } from "../../rigs/gateways/kill-story.js";
import { until } from "../../rigs/system/waiting.js";

const digest = (bytes: Uint8Array) => createHash("sha256").update(bytes).digest("hex");

function everythingWritten(station: Station): Buffer {
  const files = readdirSync(station.home, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  return Buffer.concat([
    Buffer.from(station.log),
    ...files.map((file) => readFileSync(join(file.parentPath, file.name))),
  ]);
}

test("with both gateways killed on the way, every message passes once and in order", async () => {
  const { hq, alpha } = await startNet(["hq", "alpha"]);
  await carryThroughKills(hq, alpha, 2000);
});

test("bodies and subjects are in no file and no log", async () => {
  const { hq, alpha } = await startNet(["hq", "alpha"]);
  const client = await hq.connect();
  const [body, subject] = ["BODY-7f3a91c2e5d8", "SUBJECT-b64e20a9c7"];
  const { id } = await client.send({ to: "alpha", topic: "t", body, subject, retain: true });
  await until(async () => (await client.status(id)).recipients[0]!.stage === "delivered");
  await Promise.all([hq.stop(), alpha.stop()]);
  for (const written of [hq, alpha].map(everythingWritten)) {
    expect([written.includes(body), written.includes(subject)]).toEqual([false, false]);
  }

  await alpha.start();
  expect((await alpha.wilco(["receive", "--topic", "t", "--count", "1"])).stdout).toMatch(`${subject}\n  ${body}`);
});

test("a 16 MiB body arrives whole, and one byte more is refused", async () => {
  const { hq, alpha } = await startNet(["hq", "alpha"]);
  const [from, to] = [await hq.connect(), await alpha.connect()];
  const tooLong = randomBytes(LIMITS.bodyBytes + 1);
  const body = tooLong.subarray(1);
  await expect(from.send({ to: "alpha", topic: "t", body: tooLong })).rejects.toMatchObject({ code: "too_large" });
  const { id } = await from.send({ to: "alpha", topic: "t", body });
  for await (const message of to.consume("t")) {
    expect(digest(message.bytes)).toBe(digest(body));
    await message.pass();
    break;
  }
  expect((await from.settled(id)).recipients).toMatchObject([{ status: "pass" }]);
});

test("a second gateway on the same home is refused, and the first runs on", async () => {
  const { hq } = await startNet(["hq"]);
  const second = await hq.wilco(["run"]);
  expect(second.code).toBe(1);
  expect(second.stderr.trimEnd().split("\n")).toEqual([expect.stringContaining(hq.home)]);
  expect((await (await hq.connect()).info()).name).toBe("hq");
});

test.each(["SIGINT", "SIGTERM"] as const)("%s stops a gateway cleanly, with a consumer connected", async (signal) => {
  const { hq } = await startNet(["hq"]);
  await (await hq.connect()).consume("t").ready;
  expect((await hq.stop(signal)).code).toBe(0);
  expect(existsSync(join(hq.home, "wilco.sock"))).toBe(false);
});
