import type { Value } from "./cbor.js";
import { readTerms } from "./gateways.js";
import { idOf } from "./parcels.js";

export function readCast(item: Value[]) {
  const bytes = item[1] as Buffer;
  const [id = idOf(bytes), size = bytes.length, index = 0] = item.slice(3) as number[];
  return { kind: "cast", id, size, index, bytes } as const;
}

export function readEventRecord([code, name, ...rest]: Value[]) {
  if (code === 11) return { kind: "seek", listener: name, serial: rest[0] } as const;
  if (code === 10) {
    const [epoch, station, phase, registration, serial] = rest as number[];
    return {
      kind: "location",
      listener: name,
      epoch,
      station,
      phase: ["moving", "live", "vacant"][phase],
      registration,
      serial,
      ...readTerms(rest.slice(5)),
    } as const;
  }
  if (code !== 9) return undefined;
  const [type, seq, bytes, format = 0, replaces = 0, ttl = 0, epoch = 0] = rest;
  const body = { format: ["bytes", "text", "json"][format as number], bytes };
  return {
    kind: "event",
    source: name,
    type,
    seq,
    epoch,
    body,
    replaces: replaces || undefined,
    ttlMs: ttl || undefined,
  } as const;
}
