import { closeSync, fstatSync, fsyncSync, lstatSync, openSync, readSync } from "node:fs";
import { resolve } from "node:path";
import { counted, size } from "../../../protocol/api/units.js";
import { DraftFile, fileError } from "../../common/files.js";
import { stationName } from "../../home/fill-file.js";
import { PRIVATE_FILE_MODE } from "../../home/home.js";
import { readBackup, writeBackup } from "../../store/backup-file.js";
import { pace } from "../../store/pace.js";
import type { Entry } from "../../store/store-reader.js";
import { withLiveLine } from "../../terminal/live-line.js";
import { stopSignal } from "../../terminal/stop-signal.js";
import { print, printJson } from "../../terminal/terminal.js";
import type { StationOptions } from "../support/station.js";
import { withSnapshot, type Snapshot } from "./snapshot.js";

export async function backup(name: string, options: StationOptions): Promise<void> {
  const target = resolve(name);
  const made = await withLiveLine((show) => makeBackup(options.home, target, show)).catch(
    (error: NodeJS.ErrnoException) => {
      if (error.code === undefined) throw error;
      throw fileError(`Cannot write ${target}`, error, "Choose another file.");
    },
  );
  if (options.json) return printJson({ file: target, ...made });
  await print(
    `Backed up ${made.station} to ${target}: ${counted(made.records, "record")}, ${size(made.bytes)}, verified.`,
    "It is useless without this station's fill, or that of a box that replaces this one. Keep a copy of the fill safe, and apart.",
  );
}

async function makeBackup(
  home: string,
  target: string,
  show: (text: string) => void,
): Promise<{ station: string; records: number; bytes: number }> {
  if (lstatSync(target, { throwIfNoEntry: false }) && !isBackup(target))
    throw new Error(`${target} exists and is not a backup, so it was left alone. Choose another file.`);
  const stopped = stopSignal();
  const draft = new DraftFile(target, PRIVATE_FILE_MODE);
  const file = draft.fd;
  const saying = (text: string) => (): void => {
    if (stopped.aborted) throw new Error("The backup was stopped before its end. Run it again.");
    show(`${text} ${size(fstatSync(file).size)}`);
  };
  try {
    const fill = await withSnapshot(home, async (snapshot) => {
      await pace(writeBackup(file, snapshot.fill, wholeEntries(snapshot)), saying("Copied"));
      return snapshot.fill;
    });
    fsyncSync(file);
    const { records } = await pace(
      readBackup(file, target, fill, () => undefined),
      saying("Verifying"),
    );
    draft.install();
    return { station: stationName(fill), records, bytes: fstatSync(file).size };
  } finally {
    draft.close();
  }
}

function* wholeEntries({ reader, path, isNamed }: Snapshot): Generator<Entry> {
  const damaged = new Error(`The store ${path} is damaged, so no backup was made. Run: wilco store check`);
  let count = 0;
  for (const entry of reader.entries()) {
    if (!entry) throw damaged;
    count++;
    yield entry;
  }
  if (!isNamed || !reader.file.headersAgree || count !== reader.file.meta?.main.entries) throw damaged;
}

/** An empty file counts, as one made to hold the name. A link, such as /dev/stdout, would itself be replaced. */
function isBackup(path: string): boolean {
  if (!lstatSync(path).isFile()) return false;
  const file = openSync(path, "r+");
  try {
    const start = Buffer.from("wilco backup ");
    const found = Buffer.alloc(start.length);
    return readSync(file, found) === 0 || found.equals(start);
  } finally {
    closeSync(file);
  }
}
