import { expect, test } from "vitest";
import { startNet } from "../../rigs/gateways/gateways.js";
import { guideExamples, runExample } from "../../rigs/gateways/guide.js";
import { until } from "../../rigs/system/waiting.js";

test("the guide's standby takes the listener over, and no other station can", async () => {
  const { hq, alpha, bravo } = await startNet(["hq", "alpha", "bravo"]);
  const [desk, standby] = guideExamples("Standby and takeover");
  const sender = await bravo.connect();
  const report = async (body: string) =>
    sender.settled((await sender.emit({ source: "patrol", type: "report", to: "duty-officer", body })).id);
  const first = runExample(desk!, [hq, alpha]);
  await report("one");
  const intruder = await bravo.wilco(["listen", "--name", "duty-officer", "--unicast-from", "*", "--takeover"]);
  expect(intruder).toMatchObject({ code: 1, stderr: expect.stringContaining("Only alpha, hq may take it over") });
  const second = runExample(standby!, [hq, alpha]);
  expect(await first.exited).toEqual({
    code: 0,
    stdout: 'alpha has one\n"duty-officer" was taken over at hq.\n',
    stderr: "",
  });
  await report("two");
  await until(() => second.output.stdout);
  expect(second.output.stdout).toMatch(/^hq has two/);
});

test("wilco listen names a standby", async () => {
  const { hq, alpha } = await startNet(["hq", "alpha"]);
  const desk = ["listen", "--name", "desk", "--unicast-from", "*"];
  expect((await hq.wilco(["listen", "--standby", "alpha"])).stderr).toContain("--unicast-from");
  const first = hq.spawn([...desk, "--standby", "alpha"]);
  await alpha.output(["emit", "t", "--to", "desk", "--text", "hello", "--wait"]);
  alpha.spawn([...desk, "--takeover"]);
  expect((await first.exited).stderr).toContain("taken over at alpha");
});

test("wilco unlisten frees a name at its station, once its program has stopped", async () => {
  const { hq, alpha } = await startNet(["hq", "alpha"]);
  const [here, there] = [await hq.connect(), await alpha.connect()];
  const desk = here.listen("desk", { unicastFrom: ["*"] });
  await desk.ready;
  const { id } = await there.emit({ source: "patrol", type: "report", to: "desk", body: "waiting" });
  expect(await alpha.wilco(["unlisten", "desk"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("lives at hq"),
  });
  expect(await hq.wilco(["unlisten", "desk"])).toMatchObject({ code: 1, stderr: expect.stringContaining("Stop it") });
  await desk.close();
  expect(await hq.output(["unlisten", "desk"])).toContain('Freed "desk"');
  expect(await alpha.output(["listen", "--name", "desk", "--unicast-from", "*", "--count", "1"])).toContain("waiting");
  expect((await there.settled(id)).recipients).toMatchObject([{ status: "pass" }]);
});
