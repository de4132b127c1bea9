import { chmodSync, cpSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { Station } from "../gateways/gateways.js";
import { ROOT } from "../system/paths.js";
import { freeUdpAddresses } from "../system/ports.js";
import { tempDir } from "../system/temp-dir.js";
import { PORTS } from "./story.js";

export const FIXTURES = join(ROOT, "test/rigs/released");
export const RELEASES = readdirSync(FIXTURES).filter((name) => /^\d/.test(name));

export async function unpackNet(release: string) {
  const [net, addresses, ports] = [tempDir(), await freeUdpAddresses(3), Object.values(PORTS)];
  return Object.keys(PORTS).map((name) => {
    const home = join(net, name);
    const [config, store] = [join(home, "wilco.yaml"), join(home, "data.mdb.gz")];
    cpSync(join(FIXTURES, release, name), home, { recursive: true });
    chmodSync(join(home, "fill"), 0o600);
    const text = readFileSync(config, "utf8");
    writeFileSync(
      config,
      text.replace(/127\.0\.0\.1:(\d+)/g, (_, port) => addresses[ports.indexOf(Number(port))]!),
    );
    mkdirSync(join(home, "store"));
    if (existsSync(store)) writeFileSync(join(home, "store/data.mdb"), gunzipSync(readFileSync(store)));
    return new Station(name, home);
  }) as [Station, Station, Station];
}

export async function run(station: Station) {
  await station.startAsConfigured();
  return station.connect();
}

/** Leaves out what depends on the moment: where a pending message is, and how old. */
export function lasting(listing: unknown): object[] {
  const passing = ["stage", "via", "ageMs", "state", "redelivered", "attempts", "lastAttemptAt"];
  return JSON.parse(
    JSON.stringify(listing, function (name, value) {
      return passing.includes(name) || (name === "reason" && this.status === "pending") ? undefined : value;
    }),
  );
}
