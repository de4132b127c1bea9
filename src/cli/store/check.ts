import { counted, span } from "../../../protocol/api/units.js";
import { audit } from "../../engine/recovery/index.js";
import { readDamage } from "../../store/damage-report.js";
import { pace } from "../../store/pace.js";
import { UNNAMED } from "../../store/verify-store.js";
import { withLiveLine } from "../../terminal/live-line.js";
import { print, printJson } from "../../terminal/terminal.js";
import type { StationOptions } from "../support/station.js";
import { withSnapshot, type Snapshot } from "./snapshot.js";

interface Findings {
  records: { readable: number; unreadable: number | null };
  faults: string[];
  /** Tables that disagree with the others, though every record is whole. */
  disagreeing: string[];
}

export async function check(options: StationOptions): Promise<void> {
  const { path, ...findings } = await withSnapshot(options.home, async (snapshot) => ({
    path: snapshot.path,
    ...(await withLiveLine((show) => examine(snapshot, show))),
  }));
  const { records, faults, disagreeing } = findings;
  const ok = faults.length + disagreeing.length === 0;
  const damage = readDamage(path);
  if (options.json) await printJson({ ok, ...findings, damage });
  else
    await print(
      ...(ok ? [`The store is whole: ${counted(records.readable, "record")}, and its tables agree.`] : []),
      ...faults.map((fault) => `Damaged: ${fault}.`),
      ...(disagreeing.length > 0 ? [`These tables disagree with the others: ${disagreeing.join(", ")}.`] : []),
      ...damage.map(({ at, text }) => `${at}: ${text}`),
    );
  if (!ok) throw new Error(`The store ${path} is damaged. Stop the gateway, then run: wilco store recover`);
}

async function examine({ reader, fill, isNamed }: Snapshot, show: (text: string) => void): Promise<Findings> {
  let seen = 0;
  const { faults, ...records } = await pace(
    reader.survey((count) => (seen = count)),
    () => show(`Reading record ${seen} of ${reader.file.meta?.main.entries}`),
  );
  if (!isNamed && faults.length === 0) faults.push(UNNAMED);
  const startedAtMs = performance.now();
  const comparing = (): void => show(`Comparing the tables: ${span(performance.now() - startedAtMs)}`);
  return { records, faults, disagreeing: faults.length > 0 ? [] : await pace(audit(reader, fill.station), comparing) };
}
