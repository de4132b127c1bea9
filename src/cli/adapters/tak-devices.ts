import { X509Certificate } from "node:crypto";
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { formatAddress, parseAddress, type Address } from "../../../firmware-bridge/settings/address.js";
import { certifyDevice } from "../../tls/certificates.js";
import { dataPackage } from "../../adapters/tak/tls/data-package.js";
import { DEVICE_NAME, Enrolments } from "../../adapters/tak/tls/enrolments.js";
import { fileError } from "../../common/files.js";
import { homePaths, PRIVATE_FILE_MODE, takFolder } from "../../home/home.js";
import { table } from "../../terminal/table.js";
import { print, printJson } from "../../terminal/terminal.js";
import type { StationOptions } from "../support/station.js";

interface EnrolOptions extends StationOptions {
  address?: string;
  uid?: string;
  out?: string;
}

const USUAL_PORT = 8089;

function enrolmentsAt(home: string): Enrolments {
  if (!existsSync(home))
    throw new Error(`There is no station at ${home}. Name its home with --home, or make one with "wilco fill load".`);
  return new Enrolments(homePaths(takFolder(home)).takTls);
}

function deviceName(text: string): string {
  const name = text.toLowerCase();
  if (!DEVICE_NAME.test(name)) throw new Error("Give a device a name of up to 48 letters, digits and hyphens.");
  return name;
}

function addressFor(given: string | undefined, listening: Address | undefined): Address {
  const port = listening?.port ?? USUAL_PORT;
  if (given !== undefined) {
    const address = parseAddress(given) ?? parseAddress(formatAddress({ host: given, port }));
    if (!address) throw new Error("Give --address as HOST or HOST:PORT, such as 192.168.1.10:8089.");
    return address;
  }
  if (listening && !["0.0.0.0", "::"].includes(listening.host)) return listening;
  const own = Object.values(networkInterfaces()).flatMap((each) => each ?? []);
  return { host: own.find(({ internal, family }) => !internal && family === "IPv4")?.address ?? "127.0.0.1", port };
}

export async function enrol(text: string, { home, address, uid, out }: EnrolOptions): Promise<void> {
  const [name, enrolments] = [deviceName(text), enrolmentsAt(home)];
  const taken = (by: string): Error => new Error(`"${by}" is enrolled already. Run "wilco tak revoke ${by}" first.`);
  const other = enrolments.list().find((each) => each.name === name || (uid && each.uid === uid));
  if (other) throw taken(other.name);
  const where = addressFor(address, enrolments.listening());
  const authority = enrolments.authority();
  const own = certifyDevice(name, authority);
  const enrolment = {
    name,
    uid: uid || undefined,
    ...where,
    fingerprint: new X509Certificate(own.cert).fingerprint256,
  };
  const path = out ?? `${name}.zip`;
  try {
    writeFileSync(path, dataPackage(enrolment, own, authority.cert), { flag: "wx", mode: PRIVATE_FILE_MODE });
  } catch (error) {
    const cause = (error as NodeJS.ErrnoException).code === "EEXIST" ? new Error("it exists already") : error;
    throw fileError(`Cannot write ${path}`, cause, "Name another file with --out.");
  }
  try {
    if (!enrolments.add(enrolment)) throw taken(name);
  } catch (error) {
    rmSync(path);
    throw error;
  }
  await print(
    `Wrote ${path}, with which ${name} connects to ${formatAddress(where)}.`,
    "Import it on that one device, and then delete it, since it holds the device's key.",
  );
}

export async function devices({ home, json }: StationOptions & { json?: boolean }): Promise<void> {
  const all = enrolmentsAt(home).list();
  if (json) return printJson({ devices: all });
  if (all.length === 0) return print('No device is enrolled. Add one with "wilco tak enrol NAME".');
  const rows = all.map((each) => [each.name, formatAddress(each), each.uid ?? "the first that it reports"]);
  await print(...table([["NAME", "CONNECTS TO", "UID"], ...rows]));
}

export async function revoke(text: string, { home }: StationOptions): Promise<void> {
  const name = deviceName(text);
  if (!enrolmentsAt(home).remove(name))
    throw new Error(`"${name}" is not enrolled. "wilco tak devices" lists those that are.`);
  await print(`Revoked ${name}. Its package no longer works at this station.`);
}
