import { join } from "node:path";
import { expect, test } from "vitest";
import { startNet } from "../../rigs/gateways/gateways.js";
import { ROOT } from "../../rigs/system/paths.js";
import { start } from "../../rigs/system/processes.js";

test("the sentinel example tours three stations, and can be run again on the same net", async () => {
  const homes = Object.values(await startNet(["hq", "alpha", "bravo"])).map(({ home }) => home);
  for (let run = 0; run < 2; run++) {
    const { stdout, ...rest } = await start(process.execPath, [join(ROOT, "docs/examples/sentinel.mjs"), ...homes])
      .exited;
    expect(rest).toEqual({ code: 0, stderr: "" });
    expect(stdout.trimEnd().split("\n")).toEqual([
      "sentinel/bridge will tour hq, alpha, bravo, and alert at 10 vehicles.",
      "sentinel/bridge is on its way to alpha. Pausing it, and lowering its threshold to 5.",
      "Pause obeyed: true. Retask obeyed: true.",
      "Resume obeyed: true.",
      "Clear at hq: 2 vehicles.",
      "Clear at alpha: 4 vehicles.",
      "ALERT at bravo: 7 vehicles.",
      "The sentinel and its lookouts have finished.",
    ]);
  }
});
