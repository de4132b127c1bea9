// wire.md, "Heirs" and "Instances": what a claim says besides where its listener is.
// The order of each schema's fields is part of the wire format.
import { z } from "zod";
import { MAX_STANDBY } from "./api/listener-limits.js";
import { Malformed, MAX_UINT32 } from "./cbor.js";
import { MAX_STATION_NUMBER } from "./roster.js";
import { packBySchema, unpackBySchema } from "./schema-cbor.js";

/** A claim lists this many stations where its listener has lived, and as many warrants. */
export const MAX_LIVED = 8;
const MAX_GROUP_BYTES = 32;
const SIGNATURE_BYTES = 64;

export const integer = (min: number, max: number): z.ZodNumber => z.int().min(min).max(max);
export const text = (maxBytes: number): z.ZodString =>
  z.string().refine((value) => value.isWellFormed() && Buffer.byteLength(value) <= maxBytes);
export const station = integer(1, MAX_STATION_NUMBER);

/** `groups` can have `all`. They go by name, so that they follow the roster. */
export const standby = z.object({
  stations: z.array(station).max(MAX_STANDBY),
  groups: z.array(text(MAX_GROUP_BYTES)).max(MAX_STANDBY),
});

/** The word of the station `by` that these stations became heirs at `epoch`. */
const warrant = z.object({
  by: station,
  epoch: integer(0, 2 ** 47),
  heirs: standby,
  signature: z.custom<Uint8Array>((value) => value instanceof Uint8Array && value.length === SIGNATURE_BYTES),
});

/** `isFirst`: its station knew of no earlier listener of the name. `ageMs` is a lower bound. */
const instance = z.object({ id: integer(1, MAX_UINT32), isFirst: z.boolean(), ageMs: integer(0, 2 ** 47) });

export const TERMS = {
  /** The earlier stations of the listener, oldest first. */
  lived: z.array(station).max(MAX_LIVED).optional(),
  standby: standby.optional(),
  instance: instance.optional(),
  warrants: z.array(warrant).max(MAX_LIVED).optional(),
  /** Of a takeover that knew nothing of the name, and may yet give way. */
  blind: z.enum(["standing", "new"]).optional(),
};
const terms = z.object(TERMS);

export type Standby = z.infer<typeof standby>;
export type Warrant = z.infer<typeof warrant>;
export type Terms = z.infer<typeof terms>;

export const termsOf = ({ lived, standby, instance, warrants, blind }: Terms): Terms => ({
  lived,
  standby,
  instance,
  warrants,
  blind,
});

/** The last fields of a location. Those that are absent at the end are left out. */
export function packTerms(given: Terms): unknown[] {
  const fields = packBySchema(terms, given) as unknown[][];
  return fields.slice(0, fields.findLastIndex((field) => field.length > 0) + 1);
}

export function unpackTerms(fields: unknown[]): Terms {
  const padded = Object.keys(TERMS).map((_, at) => fields[at] ?? []);
  const { data } = terms.safeParse(unpackBySchema(terms, padded));
  if (!data) throw new Malformed("a claim's terms are out of range");
  return data;
}
