import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { sealHop } from "../../../protocol/hop-seal.js";
import { readCourierFile } from "../../../src/cli/courier/courier-file.js";
import { reportFrame } from "../../../src/engine/link/frame-report.js";
import { seededNet } from "../../rigs/protocol/net.js";

test("a frame of wire version 1 does not open, and is reported with the neighbour that it names", () => {
  const { hop, fills, keysOf } = seededNet("old wire");
  const frame = (version: number, station: number) =>
    sealHop(hop, { version, generation: 0, station, counter: 0n }, Buffer.of(15));
  const report = (version: number, station: number) => reportFrame(frame(version, station), keysOf(1), fills[0].roster);
  expect(keysOf(1).openHop(frame(1, 2))).toBe("foreign");
  expect(report(1, 2)).toEqual({ bytes: 19, verdict: "old_wire", from: fills[0].roster.members[1].name });
  expect(report(2, 2).verdict).toBe("ok");
  for (const other of [report(1, 1), report(1, 99), report(3, 2)]) expect(other.verdict).toBe("stranger");
});

test.each([
  [1, "old_wire", 0],
  [2, "whole", 1],
  [3, "foreign", 0],
])("a courier file of version %i is %s", async (version, ending, records) => {
  const folder = mkdtempSync(join(tmpdir(), "wilco-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const file = join(folder, "hq.courier");
  writeFileSync(file, `wilco courier ${version}\n\0\0\0\x01x\0\0\0\0`);
  const taken: Buffer[] = [];
  expect(await readCourierFile(file, async (batch) => void taken.push(...batch))).toBe(ending);
  expect(taken).toHaveLength(records);
});
