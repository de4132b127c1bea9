import { cpSync, existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { createStations, Station } from "../../rigs/gateways/gateways.js";
import { tempDir } from "../../rigs/system/temp-dir.js";

const refusal = (words: string) => ({ code: 1, stderr: expect.stringContaining(words) });

test("fill load makes a home, and replaces another station only when forced", async () => {
  const { hq, alpha } = await createStations(["hq", "alpha"]);
  const box = new Station("box", join(tempDir(), "new/home"));
  const load = (from: Station, ...flags: string[]) => box.wilco(["fill", "load", join(from.home, "fill"), ...flags]);
  expect((await load(hq)).stdout).toContain("Loaded the fill of hq");
  expect(readdirSync(box.home)).toEqual(["fill", "wilco.yaml"]);
  expect(statSync(join(box.home, "fill")).mode & 0o777).toBe(0o600);
  await box.start();
  const id = await box.output(["send", "alpha", "--text", "Keep me"]);
  expect(await load(alpha, "--force")).toMatchObject(refusal("A gateway is running"));
  await box.stop();
  expect(await load(alpha)).toMatchObject(refusal("another station, hq"));
  rmSync(join(box.home, "fill"));
  expect(await load(alpha)).toMatchObject(refusal("a store that this fill cannot open"));
  expect((await load(hq)).code).toBe(0);

  const earlier = new Station("hq", JSON.parse((await load(alpha, "--force", "--json")).stdout).retired);
  await Promise.all([box.start(), earlier.start()]);
  expect(await box.output(["info"])).toMatch(/^Station +alpha/);
  expect(await earlier.output(["status", id])).toContain("queued for alpha");
});

test("fill load keeps a newer fill, and fill show prints no secret", async () => {
  const { hq } = await createStations(["hq"]);
  const old = join(tempDir(), "fill");
  cpSync(join(hq.home, "fill"), old);
  await hq.output(["net", "replace", "hq", "--net", dirname(hq.home)]);
  expect(await hq.wilco(["fill", "load", old])).toMatchObject(refusal("a newer fill of hq"));
  const shown = (await hq.output(["fill", "show", old])) + (await hq.output(["fill", "show", old, "--json"]));
  expect(shown).toMatch(/^Station +hq, number 1/);
  const { sealSecret, signSecret, storeKey, netKey } = JSON.parse(readFileSync(old, "utf8"));
  for (const secret of [sealSecret, signSecret, storeKey, netKey]) {
    expect(shown).not.toContain(secret.slice(0, 8));
    expect(shown).not.toContain(Buffer.from(secret, "base64").toString("hex", 0, 6));
  }
});

test("zeroize needs --yes in a script, and ends a running gateway", async () => {
  const { hq } = await createStations(["hq"]);
  await hq.start();
  expect(await hq.wilco(["zeroize"], { input: "yes\n" })).toMatchObject(refusal("--yes"));
  await expect((await hq.connect()).zeroize()).rejects.toMatchObject({ code: "admin_only" });
  expect(existsSync(join(hq.home, "fill"))).toBe(true);
  for (const name of ["tak.key", "tak.state", "tak.state.tmp"]) writeFileSync(join(hq.home, name), "chat");
  expect(await hq.output(["zeroize", "--yes"])).toContain("are destroyed");
  expect((await hq.exited).code).toBe(0);
  expect(readdirSync(hq.home)).toEqual(["wilco.yaml", "zeroized"]);
});

test("zeroize on a stopped station destroys what was set aside too", async () => {
  const { hq, alpha } = await createStations(["hq", "alpha"]);
  await hq.start();
  await hq.stop();
  await hq.output(["fill", "load", join(alpha.home, "fill"), "--force"]);
  await hq.output(["zeroize", "--yes"]);
  expect(readdirSync(hq.home)).toEqual(["wilco.yaml", "zeroized"]);
  await hq.output(["fill", "load", join(alpha.home, "fill")]);
  expect(readdirSync(hq.home)).toEqual(["fill", "wilco.yaml"]);
});

test("a hung gateway does not keep its keys on disk", async () => {
  const { hq } = await createStations(["hq"]);
  await hq.start();
  void hq.stop("SIGSTOP");
  expect(await hq.wilco(["zeroize", "--yes"])).toMatchObject(refusal("Cut the power"));
  expect(["fill", "store"].filter((name) => existsSync(join(hq.home, name)))).toEqual([]);
});
