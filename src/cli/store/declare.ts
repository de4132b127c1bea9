import { add, type Declaration } from "../support/declare.js";

export function addStore(program: Declaration): void {
  const store = add(program, "store", "check, back up or restore the store", "wilco store check");
  add(store, "check", "read every record, and change nothing", "wilco store check").reports(
    async () => (await import("./check.js")).check,
  );
  add(
    store,
    "backup <file>",
    "copy the store, even while the gateway runs",
    "wilco store backup /media/stick/hq.backup",
  ).reports(async () => (await import("./backup.js")).backup);
  add(store, "restore <file>", "go back to a backup, and set the store aside", "wilco store restore hq.backup")
    .option("--fill <file>", "the fill of the earlier box that made the backup, if this box lacks its key")
    .reports(async () => (await import("./restore.js")).restore);
  add(
    store,
    "recover",
    "rebuild a damaged store now, as the gateway does when it meets damage",
    "wilco store recover",
  ).reports(async () => (await import("./recover.js")).recover);
  add(store, "acknowledge", "show what a damaged store lost, and stop reporting it", "wilco store acknowledge")
    .option("--delete", "also delete the stores that were set aside")
    .reports(async () => (await import("./acknowledge.js")).acknowledge);
}
