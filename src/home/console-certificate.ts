import { createPrivateKey, X509Certificate } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { hostname } from "node:os";
import { chownLike, fileError, writeFileAtomic } from "../common/files.js";
import { selfSignedServer } from "../tls/certificates.js";
import { homePaths, PRIVATE_FILE_MODE } from "./home.js";

export interface ConsoleCertificate {
  /** The key, and then the certificate. */
  pem: string;
  /** SHA-256, as browsers show it. */
  fingerprint: string;
}

/** Makes one if the home has none. It is kept, so that a browser which has accepted it does not ask again. */
export function consoleCertificate(home: string): ConsoleCertificate {
  const path = homePaths(home).consoleTls;
  try {
    if (!existsSync(path)) {
      const { key, cert } = selfSignedServer("Wilco console", ["localhost", "127.0.0.1", hostname()]);
      writeFileAtomic(path, key + cert, PRIVATE_FILE_MODE);
      chownLike(path, home);
    }
    const pem = readFileSync(path, "utf8");
    const certificate = new X509Certificate(pem);
    if (!certificate.checkPrivateKey(createPrivateKey(pem))) throw new Error("its key is not its certificate's");
    return { pem, fingerprint: certificate.fingerprint256 };
  } catch (error) {
    const advice = "Run this as the gateway's user. If the file is damaged, delete it to get a new one.";
    throw fileError(`Cannot use ${path}`, error, advice);
  }
}
