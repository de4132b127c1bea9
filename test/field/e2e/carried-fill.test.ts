import { expect, test } from "vitest";
import { mayMountDisks, withMounts } from "../../rigs/system/mounts.js";

const USB = "describe stick pci0/usb2/2-1/host0/block/sda";
const FIXED = "describe stick pci0/ata1/host0/block/sda";
const CARD = "describe stick mmc0/block/mmcblk0; echo SD >/sys/devices/mmc0/block/mmcblk0/device/type";

/** Loads a fill from a real file system that /sys describes as the test asks, and looks for its keys on that disk. */
async function load(prepare: string, args = "stick/alpha.fill") {
  const said = await withMounts(`disk stick; cp net/alpha/fill stick/alpha.fill; sync -f stick; export WILCO_HOME=home
    secret=$(grep storeKey net/alpha/fill)
    ${prepare}
    wilco fill load ${args} 2>&1 || echo refused
    cmp -s net/alpha/fill $WILCO_HOME/fill && echo installed
    cmp -s net/alpha/fill ${args.split(" ")[0]} && echo intact
    grep -qaF "$secret" stick.img || echo 'no trace'
    ls stick`);
  const has = (line: string) => said.split("\n").includes(line);
  return { said, installed: has("installed"), intact: has("intact"), isGone: has("no trace") && !has("alpha.fill") };
}

test.skipIf(!mayMountDisks).each([
  ["a stick that says it is removable", `${FIXED}; echo 1 >/sys/devices/pci0/ata1/host0/block/sda/removable`],
  ["a USB disk that says it is not", USB],
  ["an SD card", CARD],
  ["a stick, named by a link", `${USB}; ln -s stick/alpha.fill link`, "link"],
])("a fill is erased from %s", async (_what, prepare, args?: string) => {
  const said = expect.stringMatching(/^Erased \S+stick\/alpha.fill/m);
  expect(await load(prepare, args)).toMatchObject({ said, installed: true, isGone: true });
});

test.skipIf(!mayMountDisks).each([
  ["with --keep", USB, "as --keep asks", "stick/alpha.fill --keep"],
  ["on a fixed disk", FIXED, "not on removable media"],
  [
    "on a fixed disk, named by a link on a stick",
    `${USB}; cp net/alpha/fill f; ln -s ../f stick/l`,
    "not on",
    "stick/l",
  ],
  [
    "on the card that the box boots from",
    `${CARD}; mkdir stick/b; mount --bind stick/b /boot`,
    "not on removable media",
  ],
  ["on the USB disk that holds the home", `${USB}; WILCO_HOME=stick/home`, "not on removable media"],
  ["in the authority's folder", `${USB}; cp -r net stick`, "the authority's own copy", "stick/net/alpha/fill"],
  ["if it is a hard link", `${USB}; cp -r net stick; ln stick/net/alpha/fill stick/f`, "hard link", "stick/f"],
  ["beside its store", `${USB}; mkdir stick/store; cp net/alpha/fill stick`, "the store beside it", "stick/fill"],
  ["if a home links to it", `${USB}; mkdir -p k/store; ln -s ../stick/alpha.fill k/fill`, "store beside it", "k/fill"],
  [
    "if a home that has never run links to it",
    `${USB}; cp -r net/alpha k; ln -sf ../stick/alpha.fill k/fill`,
    "another home's fill",
    "k/fill",
  ],
  [
    "if the authority's folder links to it",
    `${USB}; cp -r net n; mv n/alpha stick; ln -s ../stick/alpha n; ln -s n/alpha alias`,
    "the authority's own copy",
    "alias/fill",
  ],
  ["if the home is in memory", `${USB}; mkdir home; mount -t tmpfs none home`, "home is on tmpfs"],
  ["on a read-only stick", `${USB}; mount -o remount,ro stick`, "was NOT erased"],
])("a fill stays, and the reason is given, %s", async (_what, prepare, reason, args?: string) => {
  const loaded = await load(prepare, args);
  expect(loaded).toMatchObject({ said: expect.stringContaining(reason), installed: true, intact: true });
  expect(loaded.said).not.toMatch(/^(Erased|refused)/m);
});

test.skipIf(!mayMountDisks)("a fill that is refused stays on its stick", async () => {
  expect(await load(`${USB}; cp -r net/hq home`)).toMatchObject({ installed: false, intact: true });
});
