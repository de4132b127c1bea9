import type { Entry, EntryHead } from "../../../protocol/api/journal-types.js";
import { PRECEDENCES } from "../../../protocol/api/types.js";
import type { Directory } from "../membership/index.js";
import { formatId, isValidBody } from "../streams/index.js";
import type { Found } from "./scan.js";
import type { Traits } from "./tables.js";

const MAX_DATE_MS = 8.64e15;
const ENTRY_BYTES = 300;
const NAME_BYTES = 16;

/** About how long an entry is on the socket. */
export function sizeOf({ chunk, row: [, , at, , fields = "", , size = 0, body] }: Found): number {
  return ENTRY_BYTES + fields.length + NAME_BYTES * chunk.traits[at]!.stations.length + (body ? size : 0);
}

/** An entry as applications see it. */
export function entryOf({ number, book, chunk, row }: Found, cursor: string, directory: Directory): Entry {
  const [, laterMs, at, idNumber, fields, format, size, stored, seq, ageMs] = row;
  const traits = chunk.traits[at]!;
  const { kind, topic, source, application, precedence, stream, status, idStation, idRun } = traits;
  const entry: Entry = {
    id: idNumber === undefined ? undefined : formatId({ station: idStation!, run: idRun!, number: idNumber }),
    cursor,
    at: new Date(Math.min(Math.max(chunk.wallMs + laterMs, 0), MAX_DATE_MS)).toISOString(),
    kind,
    topic,
    source,
    ...endsOf(traits, directory),
    application,
    precedence: precedence === undefined ? undefined : PRECEDENCES[precedence],
    status,
    stream,
    seq,
    ageMs,
    ...(fields === undefined ? undefined : (JSON.parse(fields) as Partial<EntryHead>)),
    bytes: size,
  };
  if (!format) return entry;
  const bytes = stored === true ? book.longBody(number, size!) : stored;
  if (!bytes) entry.bodyOmitted = true;
  // Another station can send a body that is not what its format says, and the socket pastes a body into its line.
  else entry.body = { format: !traits.isIncoming || isValidBody({ format, bytes }) ? format : "bytes", bytes };
  return entry;
}

function endsOf(traits: Traits, directory: Directory): Pick<Entry, "from" | "to" | "side"> | undefined {
  const { kind, isIncoming, topic, source, stations } = traits;
  if (kind === "operator") return undefined;
  const [self, others] = [directory.name(directory.self), stations.map((station) => directory.name(station))];
  return {
    from: isIncoming ? others[0] : self,
    to: source !== undefined ? [topic!] : isIncoming ? [self] : others,
    side: kind !== "verdict" ? undefined : isIncoming ? "recipient" : "sender",
  };
}
