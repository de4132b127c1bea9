import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { createStations } from "../../rigs/gateways/gateways.js";
import { tempDir } from "../../rigs/system/temp-dir.js";

async function startApart() {
  const { hq, alpha } = await createStations(["hq", "alpha"]);
  await Promise.all([hq.start(), alpha.start()]);
  return { hq, alpha, stick: tempDir() };
}

test("a message goes by stick, with a newer roster, and its pass comes back", async () => {
  const { hq, alpha, stick } = await startApart();
  const { update } = JSON.parse(await hq.output(["net", "rekey", "--net", dirname(hq.home), "--json"]));
  await hq.output(["net", "apply", update]);
  const id = await hq.output(["send", "alpha", "--text", "Bridge is out"]);
  await hq.output(["courier", "export", stick]);
  expect(await hq.output(["status", id])).toContain("is with a courier on its way to alpha.");
  await alpha.output(["courier", "import", stick]);
  expect(await alpha.output(["receive", "--count", "1"])).toContain("Bridge is out");
  await alpha.output(["courier", "import", stick]);
  expect(await alpha.output(["inbox"])).toBe("No message is waiting.");
  await alpha.output(["courier", "export", stick, "--to", "hq"]);
  expect(readdirSync(stick)).toEqual([expect.stringMatching(/^alpha-.*\.courier$/), expect.stringMatching(/^hq-/)]);
  await hq.output(["courier", "import", stick]);
  expect(await hq.output(["status", id])).toContain("was passed by alpha.");
});

test("a cut or damaged file gives what is whole, and a good copy completes a large message", async () => {
  const { hq, alpha, stick } = await startApart();
  const body = randomBytes(3_000_000);
  await (await hq.connect()).send({ to: "alpha", topic: "maps", body });
  const [good, bad] = [join(stick, "good"), join(stick, "bad")];
  const { records } = JSON.parse(await hq.output(["courier", "export", good, "--json"]));
  const whole = readFileSync(good);
  const importing = async (bytes: Uint8Array) => {
    writeFileSync(bad, bytes);
    const { code, stdout, stderr } = await alpha.wilco(["courier", "import", bad, "--json"]);
    return { code, stderr, ...JSON.parse(stdout).files[0] };
  };
  const cut = await importing(whole.subarray(0, whole.length / 2));
  expect(cut).toMatchObject({ code: 0, ending: "truncated", stderr: expect.stringContaining("is truncated") });
  expect(cut.taken).toBeGreaterThan(records / 3);
  expect(await importing(Buffer.from(whole).fill(0, 100_000, 300_000))).toMatchObject({ code: 0, ending: "damaged" });
  expect(await importing(Buffer.from(whole).fill(1, 1000, 1010))).toMatchObject({ taken: records - 1, unreadable: 1 });
  expect(await importing(Buffer.from("a shopping list"))).toMatchObject({ code: 1, ending: "foreign" });
  const old = await importing(Buffer.concat([Buffer.from("wilco courier 1"), whole.subarray(15)]));
  expect(old).toMatchObject({ code: 1, ending: "old_wire", taken: 0, stderr: expect.stringContaining("export again") });

  await alpha.output(["courier", "import", good]);
  for await (const message of (await alpha.connect()).consume("maps")) {
    expect(body.equals(message.bytes)).toBe(true);
    break;
  }
});

test("a failed export leaves the stick as it was", async () => {
  const { hq, stick } = await startApart();
  writeFileSync(join(stick, "notes.txt"), "mine");
  for (const [words, ...args] of [
    ["not a courier file", "export", join(stick, "notes.txt")],
    ["zulu", "export", stick, "--to", "zulu"],
    ["no such file or folder", "export", join(stick, "absent/")],
    ["no .courier file", "import", stick],
  ]) {
    const { code, stderr } = await hq.wilco(["courier", ...args]);
    expect([code, stderr.trimEnd().split("\n")]).toEqual([1, [expect.stringContaining(words!)]]);
  }
  expect([readdirSync(stick), readFileSync(join(stick, "notes.txt"), "utf8")]).toEqual([["notes.txt"], "mine"]);
});
