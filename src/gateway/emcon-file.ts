import { readFileSync } from "node:fs";
import { z } from "zod";
import { decodeUtf8 } from "../../protocol/api/utf8.js";
import { writeFileAtomic } from "../common/files.js";
import type { EmconRecord } from "./emcon.js";

const emconState = z.strictObject({
  station: z.boolean(),
  links: z.array(z.string()),
  endpoints: z.array(z.string()).optional(),
  known: z.array(z.string()).optional(),
});

/** The EMCON record in a file. A missing file means no silence. An unreadable file means silence, to be safe. */
export function emconFile(path: string, warn: (text: string) => void): EmconRecord {
  return {
    read() {
      try {
        return emconState.parse(JSON.parse(decodeUtf8(readFileSync(path)) ?? ""));
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code === "ENOENT") return { station: false, links: [] };
        warn(`${path} is damaged or unreadable, so every link is silent. To transmit again, run: wilco emcon off`);
        return { station: true, links: [] };
      }
    },
    write(state) {
      writeFileAtomic(path, `${JSON.stringify(state)}\n`, 0o644);
    },
  };
}
