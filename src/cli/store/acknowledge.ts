import { rmSync } from "node:fs";
import { readFill } from "../../home/fill-file.js";
import { homePaths } from "../../home/home.js";
import { forgetDamage, readDamage } from "../../store/damage-report.js";
import { copiesIn } from "../../store/draft-store.js";
import { print, printJson } from "../../terminal/terminal.js";
import type { StationOptions } from "../support/station.js";

export async function acknowledge(options: StationOptions & { delete?: boolean }): Promise<void> {
  const { store, fill } = homePaths(options.home);
  // A wrong home or user gets its answer, rather than "nothing to acknowledge".
  readFill(fill);
  const damage = readDamage(store);
  const copies = [...copiesIn(store, "damaged"), ...copiesIn(store, "replaced")];
  const [deleted, kept] = options.delete ? [copies, []] : [[], copies];
  // Shown first, since it is not shown again.
  if (options.json) await printJson({ damage, deleted, kept });
  else
    await print(
      ...damage.flatMap(({ at, text, lost }) => [`${at}: ${text}`, ...lost.named.map((id) => `  lost ${id}`)]),
      damage.length > 0 ? "This is not reported again." : "There is no damage to acknowledge.",
      ...deleted.map((copy) => `Deleted ${copy}.`),
      ...kept.map((copy) => `${copy} is kept. To free its room, add --delete.`),
    );
  for (const copy of deleted) rmSync(copy);
  if (damage.length > 0) forgetDamage(store);
}
