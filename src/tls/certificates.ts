import { generateKeyPairSync, randomBytes } from "node:crypto";
import { isIP } from "node:net";
import forge from "node-forge";

const { pki } = forge;

/** Both in PEM. */
export interface Credentials {
  key: string;
  cert: string;
}

/** Neither a box nor a device need have the right date, so only revoking ends a certificate. */
const VALIDITY = { notBefore: new Date("1970-01-01T00:00:00Z"), notAfter: new Date("9999-01-01T00:00:00Z") };
const ALT_NAME = { dns: 2, ip: 7 };

/** Every TAK client takes RSA. */
export const newKey = (): string =>
  generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ type: "pkcs8", format: "pem" }) as string;

/** Without an authority it signs itself. */
function certify(name: string, key: string, extensions: object[], authority?: Credentials): Credentials {
  const own = pki.privateKeyFromPem(key);
  const issuer = authority && pki.certificateFromPem(authority.cert);
  const cert = pki.createCertificate();
  cert.publicKey = pki.setRsaPublicKey(own.n, own.e);
  // The first byte keeps the number positive and its encoding shortest.
  cert.serialNumber = `40${randomBytes(15).toString("hex")}`;
  Object.assign(cert.validity, VALIDITY);
  cert.setSubject([{ name: "commonName", value: name }]);
  cert.setIssuer((issuer ?? cert).subject.attributes);
  const keyIdentifier = (issuer ?? cert).generateSubjectKeyIdentifier().getBytes();
  cert.setExtensions([
    ...extensions,
    { name: "subjectKeyIdentifier" },
    { name: "authorityKeyIdentifier", keyIdentifier },
  ]);
  cert.sign(authority ? pki.privateKeyFromPem(authority.key) : own, forge.md.sha256.create());
  return { key, cert: pki.certificateToPem(cert) };
}

const leaf = (use: "serverAuth" | "clientAuth"): object[] => [
  { name: "basicConstraints", cA: false, critical: true },
  { name: "keyUsage", digitalSignature: true, keyEncipherment: true, critical: true },
  { name: "extKeyUsage", [use]: true },
];

export const newAuthority = (): Credentials =>
  certify(`Wilco TAK authority ${randomBytes(4).toString("hex")}`, newKey(), [
    { name: "basicConstraints", cA: true, pathLenConstraint: 0, critical: true },
    { name: "keyUsage", keyCertSign: true, cRLSign: true, critical: true },
  ]);

export const certifyDevice = (name: string, authority: Credentials): Credentials =>
  certify(name, newKey(), leaf("clientAuth"), authority);

function serverExtensions(hosts: string[]): object[] {
  const altNames = hosts.map((host) =>
    isIP(host) ? { type: ALT_NAME.ip, ip: host } : { type: ALT_NAME.dns, value: host },
  );
  return [...leaf("serverAuth"), { name: "subjectAltName", altNames }];
}

export const certifyServer = (key: string, hosts: string[], authority: Credentials): Credentials =>
  certify("Wilco TAK server", key, serverExtensions(hosts), authority);

export const selfSignedServer = (name: string, hosts: string[]): Credentials =>
  certify(name, newKey(), serverExtensions(hosts));
