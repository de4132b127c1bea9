import { readFileSync, writeFileSync } from "node:fs";
import { z } from "zod";
import { decodeUtf8 } from "../../protocol/api/utf8.js";
import { writeFileAtomic } from "../common/files.js";
import type { HeldRecord } from "./emcon-held.js";
import type { EmconRecord } from "./emcon.js";

const emconState = z.strictObject({
  station: z.boolean(),
  links: z.array(z.string()),
  endpoints: z.array(z.string()).optional(),
  known: z.array(z.string()).optional(),
});

const duration = z.number().min(0).max(86_400_000);
const heldEntries = z.array(z.object({ link: z.string(), endpoint: z.string(), forMs: duration, doubtMs: duration }));

const readJson = (path: string): unknown => JSON.parse(decodeUtf8(readFileSync(path)) ?? "");
const isMissing = (error: unknown): boolean => (error as NodeJS.ErrnoException).code === "ENOENT";

/** The EMCON record in a file. A missing file means no silence. An unreadable file means silence, to be safe. */
export function emconFile(path: string, warn: (text: string) => void): EmconRecord {
  return {
    read() {
      try {
        return emconState.parse(readJson(path));
      } catch (error) {
        if (isMissing(error)) return { station: false, links: [] };
        warn(`${path} is damaged or unreadable, so every link is silent. To transmit again, run: wilco emcon off`);
        return { station: true, links: [] };
      }
    },
    write(state) {
      writeFileAtomic(path, `${JSON.stringify(state)}\n`, 0o640);
    },
  };
}

/** What the radios may still hold, in a file. A fault in it stops no traffic, and makes EMCON wait longer. */
export function heldFile(path: string, warn: (text: string) => void): HeldRecord {
  return {
    read() {
      try {
        return heldEntries.parse(readJson(path));
      } catch (error) {
        if (isMissing(error)) return [];
        warn(`${path} is damaged or unreadable, so EMCON assumes that every modem has just been given frames.`);
        return undefined;
      }
    },
    write(entries) {
      try {
        writeFileAtomic(path, `${JSON.stringify(entries)}\n`, 0o640);
      } catch (error) {
        const effect = tryToEmpty(path) ? "waits longer than it needs to" : "may not wait for frames left in a modem";
        warn(`${path} could not be written, so after a restart EMCON ${effect}: ${(error as Error).message}`);
      }
    },
  };
}

/** An empty file reads as damaged, which is safer than old entries, and it needs no room on a full disk. */
function tryToEmpty(path: string): boolean {
  try {
    writeFileSync(path, "", { mode: 0o640, flush: true });
    return true;
  } catch {
    return false;
  }
}
