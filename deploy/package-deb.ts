import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { basename, join, relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { Command, Option } from "commander";

const ROOT = fileURLToPath(new URL("..", import.meta.url));
const NODE_VERSION = "22.24.0";
const TARGETS = {
  arm64: {
    cpu: "arm64",
    nodeSha512: "+QnrFxw9BR1/ucZqYz0vDhgTJ3twG6NC0w3zzOVRdeJvSGgE09t+FWRzTz2IRL2eNUkYx22WFoA28DKqe9mLHg==",
  },
  amd64: {
    cpu: "x64",
    nodeSha512: "vZYPlB3Ivt4JXaj4/JyQy3FOgL8BrEwEoNMhjDA5NgzfkuuoYq3alI41jqdAMjOXbTp1Uc4mLtkU4YJFeVkKIw==",
  },
};
type Arch = keyof typeof TARGETS;

const run = (cwd: string, command: string, ...args: string[]): string =>
  execFileSync(command, args, { cwd, encoding: "utf8", stdio: "pipe" }).trim();

/** Runs `npm pack`, and gives the tarball's path. */
const pack = (cwd: string, ...args: string[]): string =>
  join(
    cwd,
    run(cwd, "npm", "pack", "--silent", "--prefer-offline", ...args)
      .split("\n")
      .at(-1)!,
  );

/** Builds in a copy, so that the checkout's dist is neither packed stale nor rewritten while in use. */
function addGateway(scratch: string, lib: string): void {
  const source = join(scratch, "source");
  const isSource = (path: string): boolean =>
    !/^(node_modules|dist|\.git)$|\.(deb|img|tar)$/.test(relative(ROOT, path)) && path !== scratch;
  fs.cpSync(ROOT, source, { recursive: true, filter: isSource });
  fs.symlinkSync(join(ROOT, "node_modules"), join(source, "node_modules"));
  run(source, "npm", "run", "build");
  run(lib, "tar", "-xf", pack(source, "--ignore-scripts"), "--strip-components=1");
  // For the applications on a box with no internet.
  const client = pack(source, "./deploy/client");
  fs.copyFileSync(client, join(lib, basename(client)));
}

function addModules(lib: string, arch: Arch): void {
  const { cpu } = TARGETS[arch];
  fs.copyFileSync(join(ROOT, "package-lock.json"), join(lib, "package-lock.json"));
  const platform = ["--os=linux", `--cpu=${cpu}`, "--libc=glibc"];
  run(lib, "npm", "ci", "--omit=dev", "--ignore-scripts", "--prefer-offline", "--no-audit", ...platform);
  // Some modules carry a binary for every platform.
  const foreign = new RegExp(`/prebuilds/(?!linux-${cpu}(/|$))|\\.musl\\.node$`);
  for (const path of pathsIn(lib)) if (foreign.test(path)) fs.rmSync(path, { recursive: true, force: true });
  // npm leaves out an optional module that it cannot fetch, and says nothing.
  for (const name of [`@lmdb/lmdb-linux-${cpu}`, "@photostructure/sqlite"]) {
    if (!fs.existsSync(join(lib, "node_modules", name))) throw new Error(`npm could not fetch ${name}. Try again.`);
  }
}

function addNode(scratch: string, lib: string, arch: Arch): void {
  const { cpu, nodeSha512 } = TARGETS[arch];
  const name = `node-linux-${cpu}@${NODE_VERSION}`;
  const tarball = pack(scratch, name);
  if (createHash("sha512").update(fs.readFileSync(tarball)).digest("base64") !== nodeSha512) {
    throw new Error(`${name} does not have its pinned hash. Check which registry npm uses.`);
  }
  fs.mkdirSync(join(lib, "node"));
  run(join(lib, "node"), "tar", "-xf", tarball, "--strip-components=1", "package/bin/node", "package/LICENSE");
}

function addDocs(tree: string, lib: string): void {
  const docs = join(tree, "usr/share/doc/wilco");
  fs.mkdirSync(docs, { recursive: true });
  fs.symlinkSync("../../../lib/wilco/docs", join(docs, "manual"));
  const others = "Node's licence is /usr/lib/wilco/node/LICENSE. Each module's is in /usr/lib/wilco/node_modules.";
  fs.writeFileSync(join(docs, "copyright"), `${others}\nWilco's follows.\n\n${fs.readFileSync(join(lib, "LICENSE"))}`);
}

/** Every service gets the same sandbox, kept in one file. */
function addSandbox(tree: string): void {
  const units = join(tree, "usr/lib/systemd/system");
  const sandbox = fs.readFileSync(join(ROOT, "deploy/sandbox.conf"), "utf8");
  for (const unit of fs.readdirSync(units))
    if (unit.endsWith(".service")) fs.appendFileSync(join(units, unit), `\n${sandbox}`);
}

function addControl(tree: string, arch: Arch, version: string, description: string): void {
  const files = pathsIn(join(tree, "usr")).filter((path) => fs.lstatSync(path).isFile());
  const md5 = (path: string): string => createHash("md5").update(fs.readFileSync(path)).digest("hex");
  const sums = files.map((path) => `${md5(path)}  ${relative(tree, path)}\n`);
  fs.writeFileSync(join(tree, "DEBIAN/md5sums"), sums.join(""));
  const fields = {
    Package: "wilco",
    Version: version,
    Architecture: arch,
    Maintainer: "The Wilco project",
    Section: "net",
    Priority: "optional",
    "Installed-Size": parseInt(run(tree, "du", "-sk", "usr")),
    Depends: "libc6 (>= 2.34), libstdc++6 (>= 11), libgcc-s1, passwd",
    Description: description,
  };
  const lines = Object.entries(fields).map(([name, value]) => `${name}: ${value}\n`);
  fs.writeFileSync(join(tree, "DEBIAN/control"), lines.join(""));
}

const pathsIn = (folder: string): string[] =>
  fs.readdirSync(folder, { recursive: true, encoding: "utf8" }).map((path) => join(folder, path));

function build(scratch: string, out: string, arch: Arch): string {
  const { version, description } = JSON.parse(fs.readFileSync(join(ROOT, "package.json"), "utf8"));
  const tree = join(scratch, "tree");
  const lib = join(tree, "usr/lib/wilco");
  fs.cpSync(join(ROOT, "deploy/deb"), tree, { recursive: true });
  fs.mkdirSync(join(tree, "usr/bin"));
  fs.symlinkSync("../lib/wilco/bin/wilco", join(tree, "usr/bin/wilco"));
  addGateway(scratch, lib);
  addModules(lib, arch);
  addNode(scratch, lib, arch);
  addDocs(tree, lib);
  addSandbox(tree);
  // dpkg sorts 1.0.0~rc.1 before 1.0.0, as npm does 1.0.0-rc.1.
  const debianVersion = version.replace("-", "~");
  addControl(tree, arch, debianVersion, description);
  run(tree, "chmod", "-R", "u=rwX,go=rX,a-s", ".");
  const deb = join(out, `wilco_${debianVersion}_${arch}.deb`);
  fs.mkdirSync(out, { recursive: true });
  run(scratch, "dpkg-deb", "--root-owner-group", "-Zzstd", "-z9", "--build", tree, deb);
  return deb;
}

const { out, arch } = new Command("npm run package:deb --")
  .description("Build a Debian package of the gateway, with its own Node, and print its path.")
  .requiredOption("--out <dir>", "the folder to write it to")
  .addOption(
    new Option("--arch <name>", "the box's architecture")
      .choices(Object.keys(TARGETS))
      .default(process.arch === "arm64" ? "arm64" : "amd64"),
  )
  .addHelpText("after", "\nExample:\n  npm run package:deb -- --out /tmp/wilco --arch arm64")
  .parse()
  .opts<{ out: string; arch: Arch }>();

const scratch = fs.mkdtempSync(join(tmpdir(), "wilco-deb-"));
try {
  console.log(build(scratch, resolve(process.env.INIT_CWD ?? ".", out), arch));
} catch (error) {
  const { message, stdout = "", code, path } = error as NodeJS.ErrnoException & { stdout?: string };
  console.error(
    code === "ENOENT" && path === "dpkg-deb" ? "Install dpkg, which has dpkg-deb." : message + (stdout ?? ""),
  );
  process.exitCode = 1;
} finally {
  fs.rmSync(scratch, { recursive: true, force: true });
}
