import { expect, test } from "vitest";
import type { RecipientStatus } from "../../../protocol/api/types.js";
import { duration } from "../../../src/cli/support/arguments.js";
import { progressLine } from "../../../src/terminal/progress-line.js";
import { sentences } from "../../../src/terminal/sentences.js";
import { manyLines, oneLine } from "../../../src/terminal/terminal.js";
import { statusOf } from "../../rigs/gateways/fake-gateway.js";

const progress = { sentBytes: 500, totalBytes: 1000, remainingMs: 12_000 };

test.each<[Partial<RecipientStatus>, string]>([
  [
    { status: "fail", cause: "rejected", reason: "no such table: units" },
    "was rejected by bravo: no such table: units.",
  ],
  [{ status: "fail", cause: "expired" }, "expired before bravo passed it."],
  [
    { status: "fail", cause: "expired", reason: "an operator there discarded it" },
    "expired before bravo passed it: an operator there discarded it.",
  ],
  [{ status: "fail", cause: "cancelled", reason: "its body was lost" }, "was cancelled for bravo: its body was lost."],
  [{ status: "pass", note: "Done!" }, "was passed by bravo: Done!"],
  [{ stage: "queued", reason: "not heard for 2 h" }, "is queued for bravo: not heard for 2 h."],
  [{ stage: "sending", progress }, "is being sent to bravo (50%, about 12 s left)."],
  [
    { stage: "relayed", via: "brigade", reason: "last heard 2 h ago" },
    "is with brigade on its way to bravo: last heard 2 h ago.",
  ],
  [{ stage: "relayed", via: "courier", reason: "it went by courier" }, "is with a courier on its way to bravo."],
  [{ status: "fail", cause: "removed" }, "failed because bravo was removed from the net."],
  [{ stage: "held", heldBy: "m0" }, "is held for bravo until m0 is resent or cancelled."],
])("a status reads like a sentence: %j", (recipient, rest) => {
  const status = { ...statusOf("m1", recipient), subject: "Collation structure change" };
  expect(sentences(status)).toEqual([`"Collation structure change" of 12 Mar ${rest}`]);
});

test("the progress line follows the slowest recipient and fits the terminal", () => {
  const status = statusOf("m1", { name: "alpha", status: "pass" }, { stage: "sending", progress });
  expect(progressLine(status, 80)).toBe("1/2 answered. [############............] bravo 50%, about 12 s left");
  expect(progressLine(status, 20)).toHaveLength(19);
});

test("controls are shown, never obeyed, and other text is left alone", () => {
  expect(oneLine("a\u001b[2J\u009b\u202eb\nМост 👩‍🚒")).toBe("a\\u001b[2J\\u009b\\u202eb\\nМост 👩‍🚒");
  expect(manyLines("a\tb\r\nc\rd\u0007")).toBe("a\tb\nc\\rd\\u0007");
});

test("a time needs its unit", () => {
  expect(["500ms", "1.5s", "15m", "2h", "7d"].map(duration)).toEqual([500, 1500, 900_000, 7_200_000, 604_800_000]);
  for (const text of ["5", "0s", "-1s", "soon"]) expect(() => duration(text)).toThrow("unit");
});
