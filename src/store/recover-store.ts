import { statSync } from "node:fs";
import { join } from "node:path";
import type { Damage } from "../../protocol/api/types.js";
import type { Fill } from "../../protocol/fill.js";
import { JOURNAL_TABLES, storeAction } from "../engine/journal/index.js";
import { audit, mayHaveUncountedLosses, rebuildStore } from "../engine/recovery/index.js";
import { mayLack } from "../engine/storage/index.js";
import { describeDamage, noteDamage } from "./damage-report.js";
import { DraftStore } from "./draft-store.js";
import { pace } from "./pace.js";
import { CLOCK_KEY } from "./store-identity.js";
import { StoreReader } from "./store-reader.js";
import { hasIdentity, UNNAMED } from "./verify-store.js";

interface Terms {
  /** Whether to check the tables against each other, when every record is whole. */
  compare?: boolean;
  /** Called between slices of the work. A throw ends the work. */
  between?: () => void;
}

/**
 * Reads all of a store that nothing has open. If it is damaged, a new one is made of what can be read, and the old
 * one is set aside. A failure changes nothing.
 */
export async function recoverStore(
  path: string,
  fill: Fill,
  { compare, between }: Terms = {},
): Promise<Damage | undefined> {
  const dataFile = join(path, "data.mdb");
  const reader = new StoreReader(dataFile, fill);
  let draft: DraftStore | undefined;
  try {
    const isNamed = hasIdentity(reader, path, fill);
    const { faults, ...records } = await pace(reader.survey(), between);
    if (faults.length === 0 && !isNamed) faults.push(UNNAMED);
    if (faults.length === 0) {
      const tables = compare ? await pace(audit(reader, fill.station), between) : [];
      if (tables.length === 0) return undefined;
      faults.push(`some of its tables disagree with the others (${tables.join(", ")})`);
      reader.markAllMissing();
    }
    // The owner is checked again, because the survey may have found the page that names it.
    hasIdentity(reader, path, fill);
    try {
      const { meta, headersAgree } = reader.file;
      const usedBytes = meta && records.readable > 0 ? meta.main.pages * meta.pageBytes : 0;
      draft = new DraftStore(path, fill, Math.min(usedBytes, statSync(dataFile).size));
      draft.nameClock(reader.get(CLOCK_KEY)?.toString());
      const lost = await pace(rebuildStore(reader, draft, { station: fill.station, wallMs: Date.now() }), between);
      const isMoreLost = !headersAgree || mayHaveUncountedLosses(reader);
      const text = describeDamage(faults, lost, isMoreLost);
      const journalDamaged = mayLack(reader, JOURNAL_TABLES.journalChunks.prefix);
      storeAction(draft, { action: "recover", wallMs: Date.now(), details: { lost, journalDamaged } });
      let damage: Damage | undefined;
      await draft.install("damaged", (setAside) =>
        noteDamage(path, (damage = { at: new Date().toISOString(), setAside, records, lost, text })),
      );
      return damage;
    } catch (error) {
      throw new Error(
        `The store ${path} is damaged, and was left as it is because it could not be recovered: ` +
          `${(error as Error).message}. Check the disk and its free space.`,
        { cause: error },
      );
    }
  } finally {
    reader.close();
    await draft?.close();
  }
}
