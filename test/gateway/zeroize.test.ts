import { execFileSync, spawnSync } from "node:child_process";
import { linkSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { zeroizeHome } from "../../src/gateway/zeroize.js";
import { ROOT } from "../support/gateways.js";
import { scratchDir } from "./scratch.js";

const FINISH = join(ROOT, "deploy/deb/usr/lib/wilco/bin/finish-zeroize");
const SECRETS = [
  "var/lib/wilco/fill",
  "var/lib/wilco/tak.state",
  "var/lib/wilco/console.token",
  "var/lib/wilco-box/etc/sql-units.env",
  "var/lib/wilco-box/etc/nats.env",
  "var/lib/wilco-box/host_key",
  "var/lib/wilco-nats/keys/user.creds",
];
const UNITS = ["wilco-sql@units", "wilco-nats"].map(
  (unit) => `etc/systemd/system/multi-user.target.wants/${unit}.service`,
);
const KEPT = [
  "etc/systemd/system/multi-user.target.wants/wilco.service",
  "var/lib/wilco-box/authorized_keys",
  "var/lib/wilco-sql/units.db",
  "var/lib/wilco/wilco.yaml",
];

/** The files of a box that was filled over ssh, in a scratch folder. */
function box() {
  const root = scratchDir();
  for (const path of [...SECRETS, ...UNITS, ...KEPT]) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), "secret");
  }
  symlinkSync("../var/lib/wilco-box/etc", join(root, "etc/wilco"));
  const files = () =>
    execFileSync("find", [root, "-type", "f", "-printf", "%P\n"], { encoding: "utf8" }).trim().split("\n").sort();
  return { root, home: join(root, "var/lib/wilco"), files };
}

test.runIf(process.getuid!() === 0)(
  "on a box, the secrets outside the home go too, and no stick may fill it again",
  () => {
    const { root, home, files } = box();
    const before = files();
    execFileSync(FINISH, [root]);
    expect(files()).toEqual(before);

    const blocks = scratchDir();
    for (const [at, path] of SECRETS.entries()) linkSync(join(root, path), join(blocks, String(at)));
    symlinkSync(join(home, "wilco.yaml"), join(root, "var/lib/wilco-nats/link"));
    zeroizeHome(home);
    expect(spawnSync(FINISH, [root], { encoding: "utf8" })).toMatchObject({
      status: 0,
      stderr: expect.stringContaining("passwords destroyed"),
    });
    expect(files()).toEqual([...KEPT, "var/lib/wilco-box/provisioned"].sort());
    for (const name of readdirSync(blocks)) expect(readFileSync(join(blocks, name), "utf8")).not.toContain("secret");
    for (const path of KEPT) expect(readFileSync(join(root, path), "utf8")).toBe("secret");
  },
);

test("a file that cannot be destroyed is reported, and spares no other", () => {
  const { home } = box();
  rmSync(join(home, "tak.state"));
  for (const folder of ["tak.state", "store", "retired-abcdef"]) mkdirSync(join(home, folder));
  writeFileSync(join(home, "retired-abcdef/fill"), "secret");
  expect(() => zeroizeHome(home)).toThrow("EISDIR");
  expect(readdirSync(home)).toEqual(["tak.state", "wilco.yaml", "zeroized"]);
});
