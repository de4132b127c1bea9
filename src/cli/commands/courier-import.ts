import { readdirSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { counted } from "../../../protocol/api/units.js";
import { WilcoError, type Client, type Imported } from "../../client/index.js";
import { fileError, fileFault } from "../../common/files.js";
import { withLiveLine } from "../../terminal/live-line.js";
import { print, printJson, warn } from "../../terminal/terminal.js";
import { courierFileName, isCourierFileName, readCourierFile, type Ending } from "../courier/courier-file.js";
import { withAdminClient, type StationOptions } from "../support/station.js";

interface FileReport extends Imported {
  file: string;
  ending: Ending;
}

const COUNTS = ["taken", "relayed", "skipped", "unreadable"] as const;
const readable = ({ taken, relayed, skipped }: Imported): number => taken + relayed + skipped;

export function courierImport(paths: string[], options: StationOptions): Promise<void> {
  return withAdminClient(options, async (client) => {
    const before = await client.info();
    const reports: FileReport[] = [];
    for (const file of paths.flatMap((path) => filesAt(path, courierFileName(before)))) {
      reports.push(await importFile(client, file));
    }
    // A later file may have brought the key to an earlier one.
    if ((await client.roster()).version > before.versions.roster) {
      for (const [at, { file, unreadable }] of reports.entries()) {
        if (unreadable > 0) reports[at] = await importFile(client, file);
      }
    }
    await (options.json ? printJson({ files: reports }) : print(...reports.filter(readable).map(summary)));
    const faults = reports.flatMap((report) => fault(report) ?? []);
    const useless = reports.every((report) => readable(report) === 0 && fault(report) !== undefined);
    const last = useless ? faults.pop() : undefined;
    for (const line of faults) warn(line);
    if (last !== undefined) throw new Error(last);
    if (!options.json && !reports.some(readable)) await print("The courier carried nothing.");
  });
}

function filesAt(path: string, ownName: string): string[] {
  let names: string[];
  try {
    if (!statSync(path).isDirectory()) return [path];
    names = readdirSync(path).filter((name) => isCourierFileName(name) && name.toLowerCase() !== ownName);
  } catch (error) {
    throw fileError(`Cannot read ${path}`, error, "Check that the stick is mounted.");
  }
  if (names.length > 0) return names.sort().map((name) => join(path, name));
  throw new Error(`${path} has no .courier file from another station. Check that the stick is mounted there.`);
}

async function importFile(client: Client, file: string): Promise<FileReport> {
  const totals: Imported = { taken: 0, relayed: 0, skipped: 0, unreadable: 0 };
  const ending = await withLiveLine(async (show): Promise<Ending> => {
    try {
      const fileBytes = statSync(file).size;
      return await readCourierFile(file, async (records, readBytes) => {
        const counts = await client.import(records.map((record) => record.toString("base64")));
        for (const count of COUNTS) totals[count] += counts[count];
        show(`Importing ${basename(file)}: ${Math.floor((100 * readBytes) / Math.max(fileBytes, readBytes))}%`);
      });
    } catch (error) {
      if (error instanceof WilcoError) throw error;
      // One bad file must not keep out the others on the stick.
      show("");
      warn(`Cannot read all of ${file}: ${fileFault(error)}.`);
      return "damaged";
    }
  });
  return { file, ...totals, ending };
}

function summary({ file, taken, relayed, skipped }: FileReport): string {
  return `${file}: ${counted(taken, "record")} for this station, ${relayed} to pass on, ${skipped} left for others.`;
}

function fault({ file, ending, unreadable }: FileReport): string | undefined {
  if (ending === "foreign") return `${file} is not a courier file. Give one that "wilco courier export" wrote.`;
  if (ending === "old_wire")
    return `${file} is in wire version 1. Update Wilco on the box that wrote it, and export again.`;
  if (ending !== "whole") return `${file} is ${ending}. What was whole has been taken. Export it again for the rest.`;
  if (unreadable === 0) return undefined;
  return (
    `${file} has ${counted(unreadable, "unreadable record")}: damaged, from another net, or under a newer key. ` +
    'Export it again, or run "wilco net apply" here first.'
  );
}
