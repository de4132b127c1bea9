import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Damage, Losses } from "../../protocol/api/types.js";
import { chownLike, syncPath, writeFileAtomic } from "../common/files.js";

const MAX_REPORTS = 16;
const reportFile = (path: string): string => join(path, "damage.json");

/** The recoveries of the store in a folder that nobody has acknowledged, oldest first. */
export function readDamage(path: string): Damage[] {
  try {
    return (JSON.parse(readFileSync(reportFile(path), "utf8")) as Damage[]).filter(({ text }) => text.length > 0);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "ENOENT" || code === "ENOTDIR" || code === "EACCES") return [];
    const lost = { sent: 0, named: [], statuses: 0, received: 0, streams: 0, parcels: 0, listeners: [] };
    const text = "The store was damaged and recovered, and the report of that cannot be read.";
    return [{ at: new Date(0).toISOString(), setAside: path, records: { readable: 0, unreadable: null }, lost, text }];
  }
}

export function noteDamage(path: string, damage: Damage): void {
  // A report with the same file replaces the earlier one, because an interrupted recovery is done again.
  const reports = [...readDamage(path).filter(({ setAside }) => setAside !== damage.setAside), damage];
  reports.splice(1, Math.max(reports.length - MAX_REPORTS, 0));
  writeFileAtomic(reportFile(path), `${JSON.stringify(reports, null, 2)}\n`, 0o600);
  chownLike(reportFile(path), path);
}

export function forgetDamage(path: string): void {
  rmSync(reportFile(path), { force: true });
  syncPath(path);
}

export function describeDamage(faults: string[], lost: Losses, isMoreLost: boolean): string {
  const kinds: [number, string][] = [
    [lost.sent, "messages from this station, which must be sent again"],
    [lost.statuses, "settled statuses"],
    [lost.received, "messages in the inbox, which their senders send again"],
    [lost.streams, "streams to this station"],
    [lost.parcels, "parcels in transit, which their senders send again"],
    [lost.listeners.length, "listeners, which must register again"],
  ];
  const known = kinds.filter(([count]) => count > 0).map(([count, what]) => `${what}: ${count}`);
  return [
    `The store was damaged and has been recovered: ${faults.join(", and ")}.`,
    known.length > 0 && `Lost were ${known.join("; ")}.`,
    isMoreLost
      ? "What was lost without trace cannot be listed, so applications should send again whatever has no status."
      : known.length === 0 && "No message was lost.",
  ]
    .filter(Boolean)
    .join(" ");
}
