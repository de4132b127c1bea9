import { expect, test } from "vitest";
import { startNet } from "../../rigs/gateways/gateways.js";
import { guideExamples, runExample } from "../../rigs/gateways/guide.js";
import { until } from "../../rigs/system/waiting.js";

test("the guide's examples send, receive and deal with a failure", async () => {
  const { hq, alpha } = await startNet(["hq", "alpha"]);
  const run = (heading: string) => runExample(guideExamples(heading)[0]!, [hq, alpha]);
  await (await hq.connect()).send({ to: "alpha", topic: "orders", subject: "Hold", body: {} });
  const [receiver, watcher] = [run("Receive"), run("Deal with failures")];
  expect(await run("Send").exited).toEqual({ code: 0, stdout: "alpha pass \n", stderr: "" });
  await until(() => receiver.output.stdout && watcher.output.stdout);
  expect(receiver.output.stdout).toBe("hq says move to NK 123 456\n");
  expect(watcher.output.stdout).toContain('alpha rejected "Hold": no grid reference\n');
});
