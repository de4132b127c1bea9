import { MAX_UINT } from "../../../protocol/cbor.js";
import type { MessageId } from "../../../protocol/records.js";
import { keyOf, numberOf } from "../storage/index.js";

export type { MessageId };

let latest = { station: NaN, run: NaN, text: "", scope: "" };

/** Returns the start of an id, as text and in a key. It is cached, since many ids in a row have the same run. */
function startOf({ station, run }: MessageId): typeof latest {
  if (station !== latest.station || run !== latest.run)
    latest = { station, run, text: `${station}-${keyOf(run)}-`, scope: keyOf(station, 3) + keyOf(run) };
  return latest;
}

export const formatId = (id: MessageId): string => startOf(id).text + id.number;
/** An id's scope is the part of its key that names the station and the run. */
export const scopeOf = (id: MessageId): string => startOf(id).scope;
export const ID_SCOPE_LENGTH = 15;

export const idInScope = (scope: string, number: number): MessageId => ({
  station: numberOf(scope.slice(0, 3)),
  run: numberOf(scope.slice(3)),
  number,
});

export function parseId(text: string): MessageId | undefined {
  const parts = /^([1-9]\d{0,3})-([0-9a-f]{12})-(0|[1-9]\d{0,14})$/.exec(text);
  if (!parts || Number(parts[3]) > MAX_UINT) return undefined;
  return { station: Number(parts[1]), run: numberOf(parts[2]!), number: Number(parts[3]) };
}

export const idKey = (id: MessageId): string => scopeOf(id) + keyOf(id.number);
