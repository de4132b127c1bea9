import { execFileSync, spawnSync } from "node:child_process";
import {
  chmodSync,
  chownSync,
  closeSync,
  lchownSync,
  linkSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { zeroizeHome } from "../../../src/home/zeroize.js";
import { ROOT } from "../../rigs/system/paths.js";
import { tempDir } from "../../rigs/system/temp-dir.js";

const FINISH = join(ROOT, "deploy/deb/usr/lib/wilco/bin/finish-zeroize");
const NOBODY = 65534;
const isRoot = process.getuid!() === 0;
const SECRETS = [
  "var/lib/wilco/fill",
  "var/lib/wilco/tak.state",
  "var/lib/wilco/console.token",
  "var/lib/wilco/console.pem",
  "var/lib/wilco/sql-0123456789ab.json",
  "var/lib/wilco-sql/sql-0123456789ab.json",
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
  "var/lib/wilco-sql/sql-settings.json",
  "var/lib/wilco-sql/units.db",
  "var/lib/wilco/wilco.yaml",
];

/** The files of a box that was filled over ssh, in a scratch folder. */
function box() {
  const root = tempDir();
  for (const path of [...SECRETS, ...UNITS, ...KEPT]) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), "secret");
  }
  symlinkSync("../var/lib/wilco-box/etc", join(root, "etc/wilco"));
  const files = () =>
    execFileSync("find", [root, "-type", "f", "-printf", "%P\n"], { encoding: "utf8" }).trim().split("\n").sort();
  return { root, home: join(root, "var/lib/wilco"), files };
}

test.runIf(isRoot)("on a box, the secrets outside the home go too, and no stick may fill it again", () => {
  const { root, home, files } = box();
  const before = files();
  execFileSync(FINISH, [root]);
  expect(files()).toEqual(before);

  const blocks = tempDir();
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
});

test("the TAK adapter's own folder is emptied too, unless it is a link", () => {
  const [{ home }, linked] = [box(), box()];
  mkdirSync(join(home, "tak"));
  for (const name of ["tak.key", "tak.state", "tak.tls.authority"]) writeFileSync(join(home, "tak", name), "secret");
  symlinkSync(home, join(linked.home, "tak"));
  zeroizeHome(linked.home);
  expect(readFileSync(join(home, "fill"), "utf8")).toBe("secret");
  zeroizeHome(home);
  expect(readdirSync(join(home, "tak"))).toEqual([]);
});

test("a file that cannot be destroyed is reported, and spares no other", () => {
  const { home } = box();
  rmSync(join(home, "tak.state"));
  for (const folder of ["tak.state", "store", "retired-abcdef"]) mkdirSync(join(home, folder));
  writeFileSync(join(home, "retired-abcdef/fill"), "secret");
  expect(() => zeroizeHome(home)).toThrow("EISDIR");
  expect(readdirSync(home)).toEqual(["tak.state", "wilco.yaml", "zeroized"]);
});

test.runIf(isRoot)("root overwrites through a link only what the link's owner owns", () => {
  const { root, home } = box();
  const [others, own] = [join(root, "others"), join(root, "own")];
  for (const [name, target] of Object.entries({ "tak.state": others, fill: own })) {
    writeFileSync(target, "secret");
    rmSync(join(home, name));
    symlinkSync(target, join(home, name));
    lchownSync(join(home, name), NOBODY, NOBODY);
  }
  chownSync(own, NOBODY, NOBODY);
  expect(() => zeroizeHome(home)).toThrow("another user's file");
  expect([others, own].map((path) => readFileSync(path, "utf8"))).toEqual(["secret", "\0".repeat(6)]);
  expect(readdirSync(home)).toEqual(["wilco.yaml", "zeroized"]);
});

test.runIf(isRoot)("a password that root has copied into the NATS adapter's folder is overwritten too", () => {
  const { root, home } = box();
  chmodSync(root, 0o755);
  chownSync(join(root, "var/lib/wilco-nats"), NOBODY, NOBODY);
  const blocks = openSync(join(root, "var/lib/wilco-nats/keys/user.creds"), "r");
  linkSync(join(home, "wilco.yaml"), join(root, "var/lib/wilco-nats/hard"));
  zeroizeHome(home);
  spawnSync(FINISH, [root]);
  expect(readFileSync(blocks, "utf8")).not.toContain("secret");
  closeSync(blocks);
  expect(readFileSync(join(home, "wilco.yaml"), "utf8")).toBe("secret");
});
