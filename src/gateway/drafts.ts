import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";

/** Only the holder of the home's lock writes these two files, so their drafts are nobody else's. */
const DRAFT = /^(fill|emcon)\.[\da-f]{8}\.tmp$/;

/** A power cut in the middle of a write leaves its draft. Call it with the lock. */
export function removeDrafts(home: string): void {
  for (const name of readdirSync(home)) if (DRAFT.test(name)) rmSync(join(home, name), { force: true });
}
