import { randomBytes, randomUUID } from "node:crypto";
import { zipSync } from "fflate";
import { element, toXml, type Element } from "../codec/xml.js";
import type { Credentials } from "../../../tls/certificates.js";
import type { Enrolment } from "./enrolments.js";
import { keyStore, trustStore } from "./pkcs12.js";

const JAVA_CLASSES: Record<string, string> = { string: "String", number: "Integer", boolean: "Boolean" };
/** A zip cannot hold a date before 1980, which the box's clock may give. */
const FILE_DATE = new Date(2000, 0, 1);

const document = (root: Element): Buffer => Buffer.from(`<?xml version="1.0" encoding="UTF-8"?>\n${toXml(root)}\n`);

function preference(name: string, values: Record<string, string | number | boolean>): Element {
  const entries = Object.entries(values).map(([key, value]) =>
    element("entry", { key, class: `class java.lang.${JAVA_CLASSES[typeof value]}` }, String(value)),
  );
  return element("preference", { version: "1", name }, ...entries);
}

/** The zip that a TAK device imports: where to connect, whom to trust, and its own key and certificate. */
export function dataPackage({ name, host, port }: Enrolment, own: Credentials, authority: string): Uint8Array {
  const password = randomBytes(16).toString("hex");
  // A device puts the files of all its servers in one folder.
  const stem = `wilco-${name}-${randomBytes(4).toString("hex")}`;
  const [trust, client] = [`cert/${stem}-truststore.p12`, `cert/${stem}-client.p12`];
  const stream = {
    description: `Wilco at ${host}`,
    enabled: true,
    connectString: `${host}:${port}:ssl`,
    caLocation: trust,
    caPassword: password,
    certificateLocation: client,
    clientPassword: password,
  };
  const { caLocation, caPassword, certificateLocation, clientPassword } = stream;
  const numbered = Object.fromEntries(Object.entries(stream).map(([key, value]) => [`${key}0`, value]));
  const settings = [
    preference("cot_streams", { count: 1, ...numbered }),
    // Some clients look for the certificates only here.
    preference("com.atakmap.app_preferences", { caLocation, caPassword, certificateLocation, clientPassword }),
  ];
  const files = {
    [`${stem}.pref`]: document(element("preferences", {}, ...settings)),
    [trust]: trustStore(authority, password),
    [client]: keyStore(name, own, authority, password),
  };
  const parameters = Object.entries({ uid: randomUUID(), name: stem, onReceiveDelete: "true" });
  const manifest = element(
    "MissionPackageManifest",
    { version: "2" },
    element("Configuration", {}, ...parameters.map(([name, value]) => element("Parameter", { name, value }))),
    element("Contents", {}, ...Object.keys(files).map((zipEntry) => element("Content", { ignore: "false", zipEntry }))),
  );
  return zipSync({ "MANIFEST/manifest.xml": document(manifest), ...files }, { mtime: FILE_DATE });
}
