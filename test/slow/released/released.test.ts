import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { FIXTURES, lasting, RELEASES, run, unpackNet } from "../../rigs/released/homes.js";

test.each(RELEASES)("a backup of a store that %s wrote is restored whole", async (release) => {
  const { outbox, inbox } = JSON.parse(readFileSync(join(FIXTURES, release, "seen.json"), "utf8"));
  const [station] = await unpackNet(release);
  const backup = join(station.home, "backup");
  await station.output(["store", "backup", backup]);
  await station.output(["store", "restore", backup]);
  const hq = await run(station);
  expect((await hq.outbox()).messages).toMatchObject(lasting(outbox));
  expect((await hq.inbox()).messages).toMatchObject(lasting(inbox));
});
