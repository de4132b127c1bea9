import { createCipheriv, createDecipheriv, hash, randomBytes } from "node:crypto";

const CIPHER = "aes-256-gcm";
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** Encrypts a file line by line. */
export class LineSeal {
  private readonly key: Buffer;

  /** `secret` is random, not a password. */
  constructor(secret: string) {
    this.key = hash("sha256", secret, "buffer");
  }

  seal(text: string): string {
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv(CIPHER, this.key, nonce);
    return Buffer.concat([nonce, cipher.update(text), cipher.final(), cipher.getAuthTag()]).toString("base64");
  }

  /** Undefined if the line is torn, or was sealed under another key. */
  open(line: string): string | undefined {
    const bytes = Buffer.from(line, "base64");
    try {
      const cipher = createDecipheriv(CIPHER, this.key, bytes.subarray(0, NONCE_BYTES), { authTagLength: TAG_BYTES });
      cipher.setAuthTag(bytes.subarray(-TAG_BYTES));
      return Buffer.concat([cipher.update(bytes.subarray(NONCE_BYTES, -TAG_BYTES)), cipher.final()]).toString();
    } catch {
      return undefined;
    }
  }
}
