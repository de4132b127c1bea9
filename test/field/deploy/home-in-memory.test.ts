import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { mayMount, mayMountDisks, withMounts } from "../../rigs/system/mounts.js";
import { ROOT } from "../../rigs/system/paths.js";

const UNIT = readFileSync(join(ROOT, "deploy/deb/usr/lib/systemd/system/wilco.service"), "utf8");
const SERVICE = /^ExecStart=\/usr\/bin\/(.*)$/m.exec(UNIT)![1];
const NO_RESTART = /^RestartPreventExitStatus=(\d+)$/m.exec(UNIT)?.[1];
const TMPFS = "mkdir ram; mount -t tmpfs none ram";
const overlay = (layers: string) => `mkdir -p home low ${layers}/{up,work}
  mount -t overlay none -o "lowerdir=$PWD/low,upperdir=$PWD/${layers}/up,workdir=$PWD/${layers}/work" home`;

/** What the service and doctor make of ./home, once `mounting` has made it. */
async function verdicts(mounting: string) {
  const said = await withMounts(`${mounting}
    cp net/hq/* home; export WILCO_HOME=$PWD/home
    wilco doctor --json 2>/dev/null || true
    ${SERVICE} 2>log & service=$!
    while kill -0 $service 2>/dev/null && [ ! -S home/wilco.sock ]; do sleep 0.05; done
    if [ -S home/wilco.sock ]; then echo started; else wait $service || echo $?; fi
    cat log`);
  const [doctor, ending, ...log] = said.split("\n");
  const found = JSON.parse(doctor).findings.find(({ code }) => code === "in_memory");
  return { found, ending, log: log.join("\n") };
}

async function expectRefused(mounting: string, cause: string) {
  const { found, ending, log } = await verdicts(mounting);
  expect(found).toMatchObject({ level: "fault", text: expect.stringContaining(cause) });
  expect(ending).toBe(NO_RESTART);
  expect(log).toMatch(new RegExp(`${cause}, .* lost with the power.* real disk`));
}

test.skipIf(!mayMount).each([
  ["tmpfs", "mkdir home; mount -t tmpfs none home", "home is on tmpfs"],
  ["ramfs", "mkdir home; mount -t ramfs none home", "home is on ramfs"],
  ["an overlay on tmpfs", `${TMPFS}; ${overlay("ram")}`, "home is on an overlay on tmpfs"],
  ["an overlay whose tmpfs is out of sight", `${TMPFS}; ${overlay("ram")}; umount -l ram`, "an overlay in memory"],
  ["a store that is a mount", "mkdir -p home/store; mount -t tmpfs none home/store", "store is on tmpfs"],
  ["a store that is a link", `${TMPFS}; mkdir home ram/s; ln -s ../ram/s home/store`, "store is on tmpfs"],
  ["a link whose target went with the power", `${TMPFS}; mkdir home; ln -s ../ram/s home/store`, "store is on tmpfs"],
])("the service refuses %s for good, and doctor names it", (_what, mounting, cause) => expectRefused(mounting, cause));

test.skipIf(!mayMountDisks).each([
  ["a disk image on tmpfs", `${TMPFS}; disk ram/d; ln -s ram/d home`, "home is on tmpfs"],
  ["zram", "disk home; describe home virtual/block/zram0", "the RAM disk zram0"],
  [
    "a volume on a RAM disk",
    `disk home; describe home virtual/block/dm-0; cd /sys/devices/virtual/block
    mkdir ram1 dm-0/slaves; ln -s ../../ram1 dm-0/slaves; cd - >/dev/null`,
    "the RAM disk ram1",
  ],
])("the service refuses %s too", (_what, mounting, cause) => expectRefused(mounting, cause));

test.skipIf(!mayMountDisks).each([
  ["ext4, as on Wilco's image", "disk home"],
  ["an overlay on a disk", `disk card; ${overlay("card")}`],
  ["an overlay whose disk is out of sight, as in a container", `disk card; ${overlay("card")}; umount -l card`],
  ["a disk mounted within tmpfs", `${TMPFS}; disk card; mkdir ram/h; mount --bind card ram/h; ln -s ram/h home`],
])("the service starts on %s", async (_what, mounting) => {
  const { found, ending, log } = await verdicts(mounting);
  expect([found, ending]).toEqual([undefined, "started"]);
  expect(log).not.toContain("with the power");
});

test.skipIf(!mayMount)("plain wilco run works in memory with a warning, and doctor names it meanwhile", async () => {
  const said = await withMounts(`${TMPFS}; cp net/hq/* ram; export WILCO_HOME=$PWD/ram
    wilco run 2>log & until [ -S ram/wilco.sock ]; do kill -0 $!; sleep 0.05; done
    wilco send alpha --text Hello; wilco doctor || true; cat log`);
  expect(said).toMatch(/^FAULT .*ram is on tmpfs[^]*The gateway has been running/m);
  expect(said).toMatch(/"level":"warn".*ram is on tmpfs/);
});
