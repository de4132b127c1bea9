import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { createStations, joinByUdp } from "../../rigs/gateways/gateways.js";
import { guideExamples, runExample } from "../../rigs/gateways/guide.js";
import { until } from "../../rigs/system/waiting.js";

async function sharedBoxes() {
  const { hq, alpha } = await createStations(["hq", "alpha"]);
  await joinByUdp([hq, alpha]);
  for (const station of [hq, alpha]) Object.assign(station.settings, parse(guideExamples("Share a box", "yaml")[0]!));
  await Promise.all([hq.start(), alpha.start()]);
  return { hq, alpha };
}

test("the guide's two vendors print what its comments say", async () => {
  const { hq, alpha } = await sharedBoxes();
  const code = guideExamples("Share a box")[0]!;
  const stdout = [...code.matchAll(/; \/\/ (.*\n)/g)].map((found) => found[1]).join("");
  expect(stdout).toMatch(/^forbidden\n/);
  expect(await runExample(code, [hq, alpha]).exited).toEqual({ code: 0, stdout, stderr: "" });
});

const CONTAINER = ["unshare", "--map-root-user", "--mount", "--net"];
const hasNamespaces = spawnSync("unshare", [...CONTAINER.slice(1), "true"]).status === 0;

test.runIf(hasNamespaces)("the guide's container goes on through a kill of the gateway and a reload", async () => {
  const { hq, alpha } = await sharedBoxes();
  const mounts = 'mount -t tmpfs none /run && mkdir /run/wilco && mount --bind -o ro "$0" /run/wilco && exec "$@"';
  const under = [...CONTAINER, "sh", "-c", mounts, join(alpha.home, "apps/fires")];
  const { output } = runExample(guideExamples("Run in a container")[0]!, [], [], under);
  const fires = await hq.connect({ application: "fires" });
  const arrives = async (body: string) => {
    const { id } = await fires.send({ to: "alpha", topic: "fires", body });
    await until(() => output.stdout.includes(body) || output.stderr);
    expect(output.stderr).toBe("");
    await fires.settled(id);
  };
  await arrives("first");
  await alpha.killAndRestart();
  await arrives("second");
  const { applications } = alpha.settings;
  for (const each of [{}, applications]) {
    alpha.settings.applications = each;
    alpha.writeConfig();
    await alpha.output(["reload"]);
  }
  await arrives("third");
  expect(output.stdout).toBe("first\nsecond\nthird\n");
});
