import { execFile } from "node:child_process";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { ROOT } from "../../rigs/system/paths.js";
import { start } from "../../rigs/system/processes.js";
import { tempDir } from "../../rigs/system/temp-dir.js";

const VERSION = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8")).version;
const [OWN, OTHER] = process.arch === "arm64" ? ["arm64", "amd64"] : ["amd64", "arm64"];
const ELF_MACHINE = { arm64: 183, amd64: 62 };
const dir = mkdtempSync(join(tmpdir(), "wilco-deb-test-"));
const root = join(dir, "root");
let deb: string;

const run = async (command: string, ...args: string[]) =>
  (await promisify(execFile)(command, args, { cwd: ROOT, maxBuffer: 2 ** 26 })).stdout.trim();

const build = (...args: string[]) => run("npm", "run", "--silent", "package:deb", "--", "--out", ...args);

/** A shell script in the scratch system, which has loopback and no other network. What it starts ends with it. */
async function inside(script: string, readOnly?: string) {
  const protect = readOnly ? `mount --bind -o ro "$0${readOnly}" "$0${readOnly}" && ` : "";
  const enter = `${protect}ip link set lo up && mount -t proc proc "$0/proc" && exec chroot "$0" /usr/bin/env -i PATH=/usr/sbin:/usr/bin bash -euc "$1"`;
  const namespaces = ["--net", "--mount", "--pid", "--fork", "--kill-child"];
  const { code, stdout, stderr } = await start("unshare", [...namespaces, "sh", "-c", enter, root, script]).exited;
  expect(code, `${script}\n${stdout}${stderr}`).toBe(0);
  return stdout.trim();
}

const AS_WILCO = "setpriv --reuid wilco --regid wilco --init-groups";

/** Runs commands against a gateway started as the service starts it: as the wilco user. */
const withGateway = (script: string) =>
  inside(`${AS_WILCO} wilco run & gateway=$!
    until wilco info &>/dev/null; do kill -0 $gateway; sleep 0.1; done
    ${script}
    kill $gateway; wait $gateway`);

// The scratch system is Debian's essential packages and passwd, and nothing else.
beforeAll(async () => {
  if (process.getuid!() !== 0) throw new Error("This test installs the package in a chroot, so it needs root.");
  const apt = (await run("apt-config", "dump", "Acquire")).split("\n").filter((line) => /proxy|check-/i.test(line));
  const options = ["--quiet", "--variant=essential", "--include=passwd,libstdc++6", ...apt.map((o) => `--aptopt=${o}`)];
  [deb] = await Promise.all([build(root + "-debs"), run("mmdebstrap", ...options, "bookworm", root)]);
  await run("cp", deb, join(root, "wilco.deb"));
}, 900_000);

afterAll(() => rmSync(dir, { recursive: true, force: true }));

test("it installs, and runs the demo, with no network and no system Node", async () => {
  expect(
    await inside("command -v node nodejs || echo none; tail -n +3 /proc/net/dev | grep -c 'eth\\|en' || true"),
  ).toBe("none\n0");
  await inside("dpkg -i /wilco.deb");
  expect(await inside("dpkg --verify wilco; wilco --version")).toBe(VERSION);
  expect(await inside("id -Gn wilco | xargs -n1 | sort | xargs; stat -c '%U:%G %a' /var/lib/wilco /etc/wilco")).toBe(
    "dialout wilco wilco-nats wilco-sql wilco-tak\nwilco:wilco 751\nroot:root 700",
  );
  expect(await inside(`tar -tf /usr/lib/wilco/wilco-client-${VERSION}.tgz`)).toContain("dist/src/client/index.d.ts");
  expect(await inside("cd /etc/systemd/system/multi-user.target.wants; echo wilco*")).toBe("wilco.service");
  expect(await inside("setpriv --reuid nobody --regid nogroup --clear-groups wilco demo")).toContain("rejected");
});

test("what root sets up belongs to the service, and the store outlasts upgrade, downgrade, removal and purge", async () => {
  await inside(`dpkg -i /wilco.deb
    wilco net create /root/net --stations hq,alpha
    wilco fill load /root/net/alpha/fill
    wilco link add lan --profile udp --listen 127.0.0.1:4700 --peers 127.0.0.1:4701`);
  expect(await inside("find /var/lib/wilco ! -user wilco; find /root/net ! -user root")).toBe("");
  await withGateway("wilco send hq --text Hello --subject 'Still here'");

  await inside(`dpkg-deb -R /wilco.deb /next
    sed -i 's/^Version: .*/Version: 99/' /next/DEBIAN/control
    dpkg-deb -Znone -b /next /next.deb`);
  for (const change of ["-i /next.deb", "-i /wilco.deb", "--remove wilco", "--purge wilco"]) {
    await inside(`dpkg ${change}`);
    if (!change.startsWith("-i")) await inside("test ! -e /usr/lib/wilco; dpkg -i /wilco.deb");
    expect(await withGateway("wilco outbox"), change).toContain("Still here");
  }
});

test("a link that the service's user leaves in its home gains it no file of root's", async () => {
  const owners = await inside(`dpkg -i /wilco.deb >/dev/null
    touch /root/a /root/b; ln -s /root/a /var/lib/wilco/soft; ln /root/b /var/lib/wilco/hard
    wilco --version >/dev/null
    stat -c %U /root/a /root/b; rm /var/lib/wilco/{soft,hard}`);
  expect(owners).toBe("root\nroot");
});

test.each([
  ["root's zeroize", "wilco zeroize --yes"],
  ["the service's zeroize", `{ ${AS_WILCO} wilco zeroize --yes; /usr/lib/wilco/bin/finish-zeroize; }`],
])("%s destroys the TAK adapter's key and the adapters' passwords, and the adapter ends", async (_whose, zeroize) => {
  const left = await inside(`dpkg -i /wilco.deb >/dev/null
    rm -rf /var/lib/wilco/* /root/doomed
    { wilco net create /root/doomed --stations hq,alpha; wilco fill load /root/doomed/alpha/fill; } >/dev/null
    install -d -m 0700 -o wilco-nats -g wilco-nats /var/lib/wilco-nats
    echo secret | tee /etc/wilco/nats.env >/var/lib/wilco-nats/user.creds
    exec 3</etc/wilco/nats.env 4</var/lib/wilco-nats/user.creds
    /usr/lib/wilco/bin/own-tak wilco-tak
    setpriv --reuid wilco-tak --regid wilco-tak --init-groups wilco tak --application tak >&2 & tak=$!
    until [ -s /var/lib/wilco/tak/tak.state ]; do kill -0 $tak; sleep 0.1; done
    exec 5</var/lib/wilco/tak/tak.key
    ${zeroize} >/dev/null
    if wait $tak; then exit 1; fi
    for file in 3 4 5; do tr -d '\\0' <&$file; done
    find /etc/wilco /var/lib/wilco /var/lib/wilco-nats -type f`);
  expect(left).toBe("/var/lib/wilco/wilco.yaml");
});

/** A script that does what systemd would to start an installed unit, but for the sandbox. It logs to /UNIT.log. */
function startUnit(name: string, { dropIns = true } = {}): string {
  const [unit, instance = ""] = name.split(/(?<=@)/);
  const path = join(root, `usr/lib/systemd/system/${unit}.service`);
  const more = dropIns && existsSync(`${path}.d`) ? readdirSync(`${path}.d`).map((file) => `${path}.d/${file}`) : [];
  const text = [path, ...more].map((file) => readFileSync(file, "utf8").replaceAll("%i", instance)).join("\n");
  const all = (key: string) => [...text.matchAll(new RegExp(`^${key}=(.*)$`, "gm"))].map((match) => match[1]!);
  const user = all("User").at(-1);
  const groups = [user, ...all("SupplementaryGroups").flatMap((list) => list.split(" "))];
  return `(set -f; umask ${all("UMask")}; export ${all("Environment").join(" ")}
    while read -r line; do export "$line"; done <${all("EnvironmentFile")[0]!.replace(/^-/, "")}
    ${all("StateDirectory").map((dir) => `export STATE_DIRECTORY=/var/lib/${dir}; install -d -o ${user} -g ${user} $STATE_DIRECTORY`)}
    cd ${all("WorkingDirectory")[0] ?? "/"}
    ${all("ExecStartPre")
      .map((line) => line.replace(/^-?\+/, ""))
      .join("\n")}
    exec setpriv --reuid ${user} --regid ${user} --groups ${groups} ${all("ExecStart")}) &>/${name}.log & started+=" $!"`;
}

const logged = (name: string, words: string) =>
  `timeout 120 sh -c 'until grep -q "${words}" /${name}.log; do sleep 0.2; done' || { cat /${name}.log; exit 1; }`;

/** Gives the scratch system hq as 0.3.0 left it, with its adapters in mid-work and a TAK device enrolled. */
async function installEarlierHome() {
  await inside("dpkg -i /wilco.deb; rm -rf /var/lib/wilco/* /var/lib/wilco-sql /earlier");
  cpSync(join(ROOT, "test/rigs/released/adapters-0.3.0/hq"), join(root, "earlier"), { recursive: true });
  await inside(`cd /earlier; umask 077; mkdir /var/lib/wilco/store /var/lib/wilco-sql
    install -m 0600 fill wilco.yaml tak.* /var/lib/wilco; zcat data.mdb.gz >/var/lib/wilco/store/data.mdb
    zcat app.db.gz >/var/lib/wilco-sql/app.db; chown -R wilco-sql: /var/lib/wilco-sql
    wilco tak enrol ash --address 127.0.0.1
    chmod 0750 /var/lib/wilco; dpkg -i /wilco.deb
    echo 'OPTIONS=--db app.db --topic master' >/etc/wilco/sql-units.env
    echo 'OPTIONS=--listen 127.0.0.1:8089 --tls' >/etc/wilco/tak.env
    echo 'OPTIONS=--server 127.0.0.1:4222 --topic reports --events * --allow-loss-on-power-cut' >/etc/wilco/nats.env`);
}

test("after an upgrade from 0.3.0, each adapter goes on as an application, and reaches only its own socket", async () => {
  await installEarlierHome();
  await run("sh", "-c", `cp "$(PATH=$PATH:/usr/sbin command -v nats-server)" "$0"`, join(root, "nats-server"));
  const said = await withGateway(`/nats-server -js -a 127.0.0.1 -sd /tmp/nats &>/dev/null & started=$!
    ${["wilco-nats", "wilco-sql@units", "wilco-tak"].map((unit) => startUnit(unit)).join("\n")}
    ${logged("wilco-nats", "bridging")}; ${logged("wilco-sql@units", "is ready")}; ${logged("wilco-tak", "joined the net")}
    count() { wilco outbox --json --topic "$@" | grep -o '"id"' | wc -l; }
    until [ $(count master) -ge 6 ] && [ $(count tak) -ge 2 ]; do sleep 0.2; done
    echo $(count master) $(count master --application sql-units) $(count tak) $(count tak --application tak)
    wilco send hq --topic reports --text Hello --wait | tail -1 | grep -io pass
    wilco tak enrol birch --out /earlier/birch.zip >/dev/null; wilco tak devices | cut -d' ' -f1 | xargs
    find /var/lib/wilco/tak ! -user wilco-tak; find /var/lib/wilco -maxdepth 1 -name 'tak.*'
    for user in wilco-sql wilco-nats wilco-tak nobody; do
      echo $user: $(find /var/lib/wilco ! -type d ! -name 'tak.*' -printf '%P\\n' | while read -r file; do
        if setpriv --reuid $user --regid $(id -g $user) --init-groups test -r /var/lib/wilco/$file; then echo $file; fi
      done)
    done
    kill $started`);
  expect(said.split("\n")).toEqual([
    "6 6 2 2",
    "pass",
    "NAME ash birch",
    "wilco-sql: apps/sql-units/wilco.sock",
    "wilco-nats: apps/nats/wilco.sock",
    "wilco-tak: apps/tak/wilco.sock",
    "nobody:",
  ]);
  const written = parse(
    readFileSync(join(root, "var/lib/wilco/wilco.yaml"), "utf8").replaceAll("master", "master-data"),
  );
  const [, documented] = /```yaml\n([^`]+)```/.exec(readFileSync(join(ROOT, "docs/deploy.md"), "utf8"))!;
  expect(written.applications).toEqual(parse(documented!).applications);
});

test("on an image that lacks the TAK adapter's user, the adapter still goes on as an application", async () => {
  await installEarlierHome();
  const said = await withGateway(`started=; ${startUnit("wilco-tak", { dropIns: false })}
    ${logged("wilco-tak", "joined the net")}
    stat -c %U /var/lib/wilco/tak/tak.key; wilco tak devices | cut -d' ' -f1 | xargs; kill $started`);
  expect(said).toBe("wilco\nNAME ash");
});

test("a link in place of the TAK adapter's folder is followed neither to give files away nor to destroy them", async () => {
  const said = await inside(`dpkg -i /wilco.deb >/dev/null; rm -rf /var/lib/wilco/*
    mkdir -p /root/own; echo kept >/root/own/file; ln -s /root/own /var/lib/wilco/tak
    if /usr/lib/wilco/bin/own-tak wilco-tak; then exit 1; fi
    touch /var/lib/wilco/zeroized; /usr/lib/wilco/bin/finish-zeroize
    stat -c %U /root/own /root/own/file; cat /root/own/file; rm /var/lib/wilco/tak`);
  expect(said).toBe("root\nroot\nkept");
});

test("systemd accepts every unit, and rates each one's sandbox well", async () => {
  await inside("dpkg -i /wilco.deb");
  const units = readdirSync(join(root, "usr/lib/systemd/system")).filter((name) => /^wilco.*\.service$/.test(name));
  expect(units).toHaveLength(5);
  // The scratch system has no systemd, and every service needs this target.
  writeFileSync(join(root, "usr/lib/systemd/system/sysinit.target"), "[Unit]\n");
  for (const unit of units) {
    const options = [`--root=${root}`, unit.replace("@", "@x")];
    const verified = await start("systemd-analyze", ["verify", "--man=no", ...options]).exited;
    expect(verified, unit).toMatchObject({ code: 0, stderr: "" });
    await run("systemd-analyze", "security", "--offline=yes", "--threshold=25", ...options);
  }
});

test.each([OWN, OTHER])("the package for %s holds binaries for that architecture only", async (arch) => {
  const tree = join(tempDir(), "tree");
  mkdirSync(tree);
  const file = arch === OWN ? deb : await build(dir, "--arch", arch);
  expect(await run("dpkg-deb", "--field", file, "Architecture")).toBe(arch);
  await run("dpkg-deb", "--extract", file, tree);
  const binaries = (await run("find", tree, "-type", "f", "(", "-name", "*.node", "-o", "-name", "node", ")")).split(
    "\n",
  );
  expect(new Set(binaries.map((path) => readFileSync(path).readUInt16LE(18)))).toEqual(new Set([ELF_MACHINE[arch]]));
  for (const needed of ["bin/node", "lmdb-linux", "bindings-cpp", "sqlite"]) expect(binaries.join()).toContain(needed);
  expect(readdirSync(join(tree, "usr/lib/wilco/node_modules"))).not.toContain("typescript");
});

describe("the image's provisioning", () => {
  const PROVISION = "/usr/lib/wilco-box/provision";
  const NEW_BOX = `rm -rf /card /var/lib/wilco/* /var/lib/wilco-box; mkdir /card /var/lib/wilco-box; cd /card
    cp /net/alpha/fill .; echo 'relay: false' >wilco.yaml`;
  const STATE = `echo $(wilco fill show --json | grep -o '"name":"[a-z]*"') $(cat /var/lib/wilco/wilco.yaml) $(ls /card)`;
  const PROVISIONED = '"name":"alpha" relay: false wilco.yaml';

  beforeAll(async () => {
    await run("cp", "-r", join(ROOT, "deploy/image/root/usr/lib/wilco-box"), join(root, "usr/lib"));
    await run("chroot", root, "sh", "-c", "dpkg -i /wilco.deb && wilco net create /net --stations hq,alpha");
    // The scratch system has no systemd.
    writeFileSync(join(root, "usr/bin/systemctl"), "#!/bin/sh\n", { mode: 0o755 });
  });

  test.each([
    ["is erased", "true", "Erased fill from this stick", PROVISIONED],
    ["is kept if it asks", "touch KEEP.txt", "Nothing was erased", "KEEP.txt fill wilco.yaml"],
    ["is not called erased if it is read-only", "true", "NOT ERASED: fill", "fill wilco.yaml", "/card"],
  ])("a stick's fill %s", async (_what, prepare, words, left, readOnly?: string) => {
    await inside(`${NEW_BOX}; ${prepare}`);
    const said = await inside(`${PROVISION} stick /card 2>&1; ${STATE}`, readOnly);
    expect(said).toContain(words);
    expect(said.split("\n").at(-1)).toMatch(new RegExp(`^(?="name":"alpha").*${left}$`));
  });

  test.each(["boot", "stick"])("stopped after any write, %s provisioning finishes at the next boot", async (medium) => {
    const states = await inside(`mkdir -p /cut
      for tool in sync shred; do
        printf '#!/bin/bash\\n/usr/bin/%s "$@"; echo >>/cut/count; [ $(wc -l </cut/count) != $CUT ] || kill -9 0\\n' $tool >/cut/$tool
        chmod +x /cut/$tool
      done
      for cut in {1..99}; do
        ${NEW_BOX}; echo PGPASSWORD=secret >sql-a.env; rm -f /cut/count
        if CUT=$cut PATH=/cut:$PATH setsid -w ${PROVISION} ${medium} /card >&2; then break; fi
        ${medium === "stick" ? "[ -e /var/lib/wilco-box/provisioned ] || " : ""}${PROVISION} ${medium} /card >&2
        test -e /var/lib/wilco-box/provisioned
        ${STATE}
      done`);
    expect(states.split("\n").length).toBeGreaterThan(8);
    expect(new Set(states.split("\n"))).toEqual(new Set([PROVISIONED]));
  });

  test.each([
    ["two fills", "cp /net/hq/fill 'Fill (1).txt'", "could both be fill"],
    ["a fill cut short", "truncate -s 99 fill", "it is damaged"],
    ["a fill in a folder", "mkdir alpha; mv fill alpha", "There is a fill at alpha/fill"],
    ["UTF-16", "iconv -t UTF-16 <<<'relay: false' >wilco.yaml", "Save the file as UTF-8"],
    ["UTF-16 without a BOM", "iconv -t UTF-16LE <<<'PGPASSWORD=a' >sql-a.env", "sql-a.env is not UTF-8"],
    ["a password in Windows-1252", "printf 'PGPASSWORD=Ger\\xe4t' >sql-a.env", "sql-a.env is not UTF-8"],
    ["a private key", "echo '-----BEGIN OPENSSH PRIVATE KEY-----' >authorized_keys", "Give the public one"],
  ])("%s is explained, and nothing is taken or erased", async (_fault, spoil, explanation) => {
    const said = await inside(`${NEW_BOX}; ${spoil}; cp -rT /card /tmp/before
      if ${PROVISION} boot /card 2>&1; then exit 1; fi
      diff -r /card /tmp/before; rm -r /tmp/before; test -z "$(ls /var/lib/wilco)"`);
    expect(said).toContain(explanation);
  });

  test("a station's folder from a plan is taken with its profile, once no blank is left", async () => {
    const said = await inside(`${NEW_BOX}; rm ./*; cd $(mktemp -d)
      printf 'extends: kiss\\nmtu: 99\\n' >'My Radio.yml'
      echo '{stations: [a, b], channels: {vhf: {profile: My Radio.yml}}, traffic: {t: {from: a, to: b, size: 1}}}' >plan
      wilco net create net --plan plan >&2; cp -rT net/a /card
      if ${PROVISION} stick /card 2>&1; then exit 1; fi
      sed -i 's|CHANGE_ME|/dev/ttyS1|' /card/wilco.yaml
      ${PROVISION} stick /card 2>&1; wilco link list --json`);
    expect(said).toMatch(/^wilco.yaml:6: Link "vhf" still needs its device[^]*Erased fill[^]*"mtu":99/);
    expect(said.match(/Took .*wilco.yaml/g)).toHaveLength(1);
  });

  test("settings are taken again only when they change, and never with another station's fill", async () => {
    const provision = `${PROVISION} boot /card >&2`;
    const states = await inside(`${NEW_BOX}; ${provision}
      echo 'relay: true' >/var/lib/wilco/wilco.yaml; ${provision}; ${STATE}
      printf '\\xef\\xbb\\xbfrelay:  false\\r\\n' >wilco.yaml; ${provision}; ${STATE}
      cp /net/hq/fill .; echo 'relay: true' >wilco.yaml; ${provision} || ${STATE}`);
    expect(states.split("\n")).toEqual([
      '"name":"alpha" relay: true wilco.yaml',
      PROVISIONED,
      '"name":"alpha" relay: false fill wilco.yaml',
    ]);
  });
});
