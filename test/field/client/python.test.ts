import { join } from "node:path";
import { expect, test } from "vitest";
import { startNet } from "../../rigs/gateways/gateways.js";
import { ROOT } from "../../rigs/system/paths.js";
import { start } from "../../rigs/system/processes.js";

const python = (...args: string[]) =>
  start("python3", [join(ROOT, "docs/examples/client.py"), ...args], { env: { PYTHONUTF8: "1" } });

test("the Python example sends, receives and learns the verdict", async () => {
  const { hq, alpha } = await startNet(["hq", "alpha"]);
  const receiver = python(alpha.home, "receive");
  expect(await python(hq.home, "send", "alpha", "Мост is out").exited).toMatchObject({
    code: 0,
    stdout: "alpha pass\n",
  });
  expect(receiver.output.stdout).toBe("hq 'Мост is out'\n");
  expect((await python(hq.home, "send", "zulu", "x").exited).stderr).toContain("unknown_station");
});
