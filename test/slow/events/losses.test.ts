import { expect, test } from "vitest";
import { DAY, HOUR, MINUTE } from "../../../src/sim/index.js";
import { command, listen, net, texts } from "../../rigs/sim/scout.js";

test("a listener that is out of reach for a day is told of a takeover by a station that never knew it", async () => {
  const { alpha, bravo, lan, time } = net();
  const old = await listen(alpha, { standby: ["bravo"] });
  await time.runFor(MINUTE);
  bravo.wipe();
  lan.partition([alpha]);
  const heir = await listen(bravo, { takeover: true });
  await time.runFor(DAY);
  lan.mend();
  await time.runFor(HOUR);
  expect([old.heard("superseded"), heir.heard("superseded")]).toEqual([[{ listener: "scout", station: "bravo" }], []]);
});

test("a listener that a backup brings back is told that it has moved on, once events come to it", async () => {
  const { hq, alpha, bravo, lan, time } = net();
  const first = await listen(alpha);
  await time.runFor(MINUTE);
  const backup = alpha.backup();
  await first.call("migrate", { listener: "scout", to: "bravo" });
  const moved = await listen(bravo);
  await time.runFor(MINUTE);
  lan.partition([alpha]);
  alpha.restore(backup);
  const ghost = await listen(alpha);
  await time.runFor(DAY);
  lan.mend();
  await time.runFor(MINUTE);
  await command(alpha, "to whichever");
  await time.runFor(MINUTE);
  expect(ghost.heard("superseded")).toEqual([{ listener: "scout", station: "bravo" }]);
  for (const station of [alpha, hq]) await station.settled(await command(station, station.name), MINUTE);
  expect(texts(moved).slice(-2)).toEqual(["alpha", "hq"]);
});
