// Importing keys into OpenSSL at every boot was a tenth of a soak's time. All seeds share a few keys, so each is imported once.
import crypto from "node:crypto";
import { syncBuiltinESMExports } from "node:module";

for (const name of ["createPrivateKey", "createPublicKey"] as const) {
  const create = crypto[name] as (input: unknown) => crypto.KeyObject;
  const made = new Map<unknown, crypto.KeyObject>();
  crypto[name] = (input: unknown) => {
    const { key } = input as { key?: unknown };
    const id = Buffer.isBuffer(key) ? key.toString("hex") : input;
    if (!made.has(id)) made.set(id, create(input));
    return made.get(id)!;
  };
}
syncBuiltinESMExports();
