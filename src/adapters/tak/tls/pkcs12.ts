import { createHmac, randomBytes } from "node:crypto";
import forge from "node-forge";
import type { Credentials } from "../../../tls/certificates.js";

const { asn1, pki, pkcs12 } = forge;
const { Class, Type } = asn1;
type Node = forge.asn1.Asn1;

const JAVA_TRUSTS_FOR = "2.16.840.1.113894.746875.1.1";
const ANY_USE = "2.5.29.37.0";
const MAC = { keyId: 3, rounds: 2048, keyBytes: 20 };

const der = (node: Node): string => asn1.toDer(node).getBytes();
const simple = (type: forge.asn1.Type, bytes: string): Node => asn1.create(Class.UNIVERSAL, type, false, bytes);
const sequence = (...parts: Node[]): Node => asn1.create(Class.UNIVERSAL, Type.SEQUENCE, true, parts);
const set = (...parts: Node[]): Node => asn1.create(Class.UNIVERSAL, Type.SET, true, parts);
const tagged = (node: Node): Node => asn1.create(Class.CONTEXT_SPECIFIC, Type.NONE, true, [node]);
const oid = (id: string): Node => simple(Type.OID, asn1.oidToDer(pki.oids[id] ?? id).getBytes());
const integer = (value: number): Node => simple(Type.INTEGER, asn1.integerToDer(value).getBytes());
const wrapped = (type: string, node: Node): Node => sequence(oid(type), tagged(simple(Type.OCTETSTRING, der(node))));

/** Older Androids read no AES in such a file, and OpenSSL 3 reads no RC2. Both read 3DES. */
export function keyStore(name: string, { key, cert }: Credentials, authority: string, password: string): Buffer {
  const chain = [cert, authority].map((each) => pki.certificateFromPem(each));
  const options = { algorithm: "3des", friendlyName: name } as const;
  return Buffer.from(der(pkcs12.toPkcs12Asn1(pki.privateKeyFromPem(key), chain, password, options)), "binary");
}

/** Java skips a certificate that lacks its attribute for trust, and the library's one call cannot add that. */
export function trustStore(authority: string, password: string): Buffer {
  const bag = sequence(
    oid("certBag"),
    tagged(wrapped("x509Certificate", pki.certificateToAsn1(pki.certificateFromPem(authority)))),
    set(
      sequence(oid("friendlyName"), set(simple(Type.BMPSTRING, "wilco"))),
      sequence(oid(JAVA_TRUSTS_FOR), set(oid(ANY_USE))),
    ),
  );
  const contents = sequence(wrapped("data", sequence(bag)));
  const salt = randomBytes(8).toString("binary");
  const key = pkcs12.generateKey(password, forge.util.createBuffer(salt), MAC.keyId, MAC.rounds, MAC.keyBytes);
  const mac = createHmac("sha1", Buffer.from(key.getBytes(), "binary"))
    .update(der(contents), "binary")
    .digest("binary");
  const digest = sequence(sequence(oid("sha1"), simple(Type.NULL, "")), simple(Type.OCTETSTRING, mac));
  const check = sequence(digest, simple(Type.OCTETSTRING, salt), integer(MAC.rounds));
  return Buffer.from(der(sequence(integer(3), wrapped("data", contents), check)), "binary");
}
