import { expect, test } from "vitest";
import { mayMount, withMounts } from "../../rigs/system/mounts.js";
import { ROOT } from "../../rigs/system/paths.js";

/** The package's own script runs, with files in place of the kernel's settings and nothing in place of other programs. */
test.skipIf(!mayMount).each([
  [212992, 4194304],
  [26214400, 26214400],
])("installing the package takes net.core.rmem_max from %i to %i", async (before, after) => {
  const said = await withMounts(`mount -t tmpfs none /proc/sys; mkdir -p /proc/sys/net/core bin
    echo ${before} >/proc/sys/net/core/rmem_max
    mount -t tmpfs none /run; mkdir -p /run/systemd/system
    cp -r ${ROOT}deploy/deb .
    for tool in getent usermod install systemctl udevadm; do ln -s /bin/true bin/$tool; done
    ln -sf /bin/true deb/usr/lib/wilco/bin/own-home
    sed "s|/usr/lib/wilco/|$PWD/deb&|" deb/DEBIAN/postinst >postinst
    PATH=$PWD/bin:$PATH sh postinst configure 0.3.0
    cat /proc/sys/net/core/rmem_max`);
  expect(Number(said)).toBe(after);
});
