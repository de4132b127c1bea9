// wire.md, "Events".
import { LIMITS } from "./api/limits.js";
import type { Body } from "./api/types.js";
import { asStation } from "./audience.js";
import { asBytes, asOneOf, asText, asUint, MAX_UINT32, trimmed, wide } from "./cbor.js";
import { packTerms, unpackTerms, type Terms } from "./claim-terms.js";

export const FORMATS = ["bytes", "text", "json"] as const;
export const PHASES = ["moving", "live", "vacant"] as const;
/** A move adds 1 to an epoch. A takeover goes past the next multiple of this, above any moves unknown to it. */
export const TAKEOVER_STEP = 2 ** 24;

/** Where a listener is. Claims are ordered by epoch, then station, then phase. */
export interface Location extends Terms {
  epoch: number;
  station: number;
  phase: (typeof PHASES)[number];
  /** Tells apart the listeners that have had this name. It is drawn at random, and a move keeps it. */
  registration: number;
}

export interface CastEvent {
  kind: "event";
  source: string;
  type: string;
  seq: number;
  /** The source's epoch, if the source is a listener that can move. */
  epoch: number;
  body: Body;
  /** What was left of the event's lifetime when the parcel was sealed. */
  ttlMs?: number;
  replaces?: string;
}

/** `serial` makes the parcel of a repeated record differ, so that relays do not drop it as a copy. */
export type EventRecord =
  | CastEvent
  | ({ kind: "location"; listener: string; serial?: number } & Location)
  | { kind: "seek"; listener: string; serial?: number };

const EVENT_CODES = { event: 9, location: 10, seek: 11 };

export const isEventRecord = (record: { kind: string }): record is EventRecord =>
  Object.hasOwn(EVENT_CODES, record.kind);

export function packEventRecord(record: EventRecord): unknown[] {
  if (record.kind === "seek") return [EVENT_CODES.seek, record.listener, wide(record.serial ?? 0)];
  if (record.kind === "location") {
    const { listener, epoch, station, phase, registration, serial } = record;
    return [
      EVENT_CODES.location,
      listener,
      wide(epoch),
      station,
      PHASES.indexOf(phase),
      registration,
      wide(serial ?? 0),
      ...packTerms(record),
    ];
  }
  const { source, type, seq, epoch, body, ttlMs, replaces } = record;
  const optional = [FORMATS.indexOf(body.format), replaces ?? 0, wide(ttlMs ?? 0), wide(epoch)];
  return trimmed([EVENT_CODES.event, source, type, wide(seq), body.bytes, ...optional]);
}

export function unpackEventRecord([code, ...fields]: unknown[]): EventRecord | undefined {
  const name = (value: unknown): string => asText(value, LIMITS.nameBytes);
  if (code === EVENT_CODES.seek) return { kind: "seek", listener: name(fields[0]), serial: asUint(fields[1]) };
  if (code === EVENT_CODES.location) {
    return {
      kind: "location",
      listener: name(fields[0]),
      epoch: asUint(fields[1], 2 ** 47),
      station: asStation(fields[2]),
      phase: asOneOf(PHASES, fields[3]),
      registration: asUint(fields[4], MAX_UINT32),
      serial: asUint(fields[5]),
      ...unpackTerms(fields.slice(6)),
    };
  }
  if (code !== EVENT_CODES.event) return undefined;
  const [source, type, seq, bytes, format = 0, replaces = 0, ttl = 0, epoch = 0] = fields;
  asUint(asBytes(bytes).length, LIMITS.eventBytes);
  return {
    kind: "event",
    source: name(source),
    type: name(type),
    seq: asUint(seq),
    epoch: asUint(epoch),
    body: { format: asOneOf(FORMATS, format), bytes: asBytes(bytes) },
    ttlMs: ttl === 0 ? undefined : asUint(ttl),
    replaces: replaces === 0 ? undefined : name(replaces),
  };
}
