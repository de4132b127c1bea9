import { closeSync, existsSync, fstatSync, mkdirSync, openSync, statSync } from "node:fs";
import { join } from "node:path";
import { counted } from "../../../protocol/api/units.js";
import { allBackupKeys, parseFill, type Fill } from "../../../protocol/fill.js";
import { chownLike, fileError, syncPath } from "../../common/files.js";
import { storeAction } from "../../engine/journal/index.js";
import { BackupRestorer, carryForward } from "../../engine/recovery/index.js";
import { isReadableFormat } from "../../engine/storage/index.js";
import { readFill, stationName } from "../../home/fill-file.js";
import { lockHome } from "../../home/home-lock.js";
import { homePaths } from "../../home/home.js";
import { parseKeyFileAt } from "../../home/key-files.js";
import { readBackup, type Contents } from "../../store/backup-file.js";
import { DraftStore } from "../../store/draft-store.js";
import { pace } from "../../store/pace.js";
import { CLOCK_KEY, otherOwnerOf } from "../../store/store-identity.js";
import { StoreReader } from "../../store/store-reader.js";
import { withLiveLine } from "../../terminal/live-line.js";
import { print, printJson } from "../../terminal/terminal.js";
import type { StationOptions } from "../support/station.js";

export async function restore(name: string, options: StationOptions & { fill?: string }): Promise<void> {
  const { home } = options;
  const fill = readFill(homePaths(home).fill);
  if (options.fill !== undefined)
    fill.pastBackupKeys.push(...allBackupKeys(parseKeyFileAt(options.fill, parseFill, "Give the old box's fill.")));
  const lock = await lockHome(home, `A gateway is running on ${home}. Stop it, then restore.`);
  const done = await withLiveLine((show) => restoreFrom(name, home, fill, show)).finally(() => lock.release());
  if (options.json) return printJson({ station: stationName(fill), ...done });
  await print(
    `Restored ${counted(done.records, "record")} of ${stationName(fill)} from ${name}.`,
    ...(done.isFromEarlierBox ? ["It is from an earlier box, whose keys were left out. Back up this box afresh."] : []),
    ...(done.setAside ? [`The store that was here is now ${done.setAside}.`] : []),
    "Messages sent from here since the backup have no status, and those that had not left are not sent.",
    "Those pending in the backup learn their true outcome. Other stations send again what they have not settled.",
    "A message that passed here since the backup may be handed over again, marked redelivered.",
  );
}

async function restoreFrom(
  name: string,
  home: string,
  fill: Fill,
  show: (text: string) => void,
): Promise<Omit<Contents, "clock"> & { setAside: string | undefined }> {
  const { store: path } = homePaths(home);
  const file = openBackup(name);
  let seen = 0;
  try {
    const { clock, ...contents } = await pace(
      readBackup(file, name, fill, () => seen++),
      () => show(`Verifying record ${seen}`),
    );
    let draft: DraftStore | undefined;
    try {
      makeStoreFolder(home);
      draft = new DraftStore(path, fill, fstatSync(file).size);
      const store = new BackupRestorer(draft, contents.isFromEarlierBox);
      await pace(
        readBackup(file, name, fill, (key, value) => (store.put(key, value), seen--)),
        () => show(`Restoring: ${seen} records to go`),
      );
      store.finish();
      storeAction(draft, { action: "restore", wallMs: Date.now(), details: { file: name, ...contents } });
      keepThePresent(path, fill, draft, clock);
      return { ...contents, setAside: await draft.install("replaced") };
    } catch (error) {
      throw fileError(`Cannot restore into ${path}`, error, "Check the disk and its free space.");
    } finally {
      await draft?.close();
    }
  } finally {
    closeSync(file);
  }
}

function openBackup(name: string): number {
  try {
    if (!statSync(name).isFile()) throw new Error("it is not a file");
    return openSync(name, "r");
  } catch (error) {
    throw fileError(`Cannot read ${name}`, error, 'Give a file that "wilco store backup" made.');
  }
}

/** For the gateway's user, who owns the fill. */
function makeStoreFolder(home: string): void {
  const { store, fill } = homePaths(home);
  mkdirSync(store, { recursive: true, mode: 0o700 });
  chownLike(store, fill);
  syncPath(home);
}

function keepThePresent(path: string, fill: Fill, draft: DraftStore, clock: string | undefined): void {
  const dataFile = join(path, "data.mdb");
  if (!existsSync(dataFile)) return;
  StoreReader.with(dataFile, fill, (present) => {
    const stored = (key: string): string | undefined => present.get(key)?.toString();
    if (!isReadableFormat(stored("!format")) || otherOwnerOf(fill, stored)) return;
    const isTimeCarried = carryForward(present, clock !== undefined && clock === stored(CLOCK_KEY), draft);
    if (isTimeCarried) draft.nameClock(clock);
  });
}
