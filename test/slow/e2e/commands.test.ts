import { randomBytes } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startNet } from "../../rigs/gateways/gateways.js";
import { WILCO } from "../../rigs/system/paths.js";
import { start } from "../../rigs/system/processes.js";
import { tempDir } from "../../rigs/system/temp-dir.js";

test("a rejection reads like a sentence, and a corrected resend passes", async () => {
  const { hq, bravo } = await startNet(["hq", "bravo"]);
  bravo.spawn(["receive", "--exec", 'grep -q CREATE || { echo "no such table: units" >&2; exit 1; }']);
  const sent = await hq.wilco([
    "send",
    "bravo",
    "--subject",
    "Collation structure change",
    "--text",
    "ALTER",
    "--wait",
  ]);
  expect(sent.code).toBe(1);
  expect(sent.stderr).toMatch(
    /^"Collation structure change" of \d+ \w{3} was rejected by bravo: no such table: units\. Try again .*\n$/,
  );
  expect(await hq.output(["resend", sent.stdout.trim(), "--text", "CREATE", "--wait"])).toMatch(/passed by bravo\.$/);
});

test("a file arrives byte for byte, and JSON digit for digit", async () => {
  const { hq, alpha } = await startNet(["hq", "alpha"]);
  const cwd = tempDir();
  const bytes = randomBytes(100_000);
  writeFileSync(join(cwd, "route.png"), bytes);
  await hq.output(["send", "alpha", "--file", join(cwd, "route.png")]);
  expect((await hq.wilco(["send", "alpha", "--as", "json"], { input: "[1,]" })).stderr).toMatch(/byte 4 .* commas/);
  await hq.output(["send", "alpha", "--as", "json"], '\ufeff{"n":\r\n12345678901234567890}\r\n');
  const line = '"$0" "$1" receive --count 1 --raw > copy.png';
  await start("sh", ["-c", line, process.execPath, WILCO], { cwd, env: { WILCO_HOME: alpha.home } }).exited;
  expect(readFileSync(join(cwd, "copy.png")).equals(bytes)).toBe(true);
  expect(await alpha.output(["receive", "--count", "1", "--json"])).toContain(
    '"redelivered":false,"body":{"n":  12345678901234567890}}',
  );
});

test("cancel, replay, forget and emcon say what they did", async () => {
  const { hq } = await startNet(["hq", "alpha", "bravo"]);
  const keep = ["send", "alpha", "--text", "a", "--retain", "--key", "k", "--json"];
  expect(await hq.output(keep)).toBe(await hq.output(keep));
  expect(await hq.output(["replay", "bravo"])).toBe("Replaying 0 retained messages of topic messages to bravo.");
  expect(await hq.output(["replay", "bravo", "--any-recipient"])).toBe(
    "Replaying 1 retained message of topic messages to bravo.",
  );
  expect(await hq.output(["forget", "--topic", "messages"])).toBe("Forgot 1 retained message of topic messages.");
  const id = await hq.output(["send", "all", "--text", "b", "--subject", "B"]);
  expect(await hq.output(["cancel", id, "--to", "bravo"])).toMatch(/"B" of .* was cancelled for bravo\./);
  expect(await hq.output(["emcon", "on", "--link", "lan"])).toBe("EMCON is on for lan.");
  expect(await hq.output(["emcon", "off", "--json"])).toBe('{"silent":[]}');
});

test("what cannot be done fails with one line", async () => {
  const { hq } = await startNet(["hq", "alpha"]);
  const cases: [string, string, Buffer?][] = [
    ["send zulu --text a", "zulu"],
    ["send alpha --file missing.txt", "no such file"],
    ["send alpha", "--as bytes", Buffer.of(0xe9)],
    ["send alpha --as json --text {", "not JSON"],
    ["send alpha --file /dev/zero", "16 MiB"],
    ["send alpha --text a --ttl 100ms --wait", "expired before alpha passed it"],
    ["status nonsense", "message"],
  ];
  for (const [line, words, input] of cases) {
    const { code, stderr } = await hq.wilco(line.split(" "), { input });
    expect([code, stderr.trimEnd().split("\n")], line).toEqual([1, [expect.stringContaining(words)]]);
  }
});
