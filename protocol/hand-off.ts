// wire.md, "Events": the bodies of the certified messages that gateways send each other about listeners.
import { z } from "zod";
import { LIMITS } from "./api/limits.js";
import { MAX_UINT, MAX_UINT32 } from "./cbor.js";
import { MAX_STATION_NUMBER } from "./roster.js";

const integer = (min: number, max: number): z.ZodNumber => z.int().min(min).max(max);
const uint = integer(0, MAX_UINT);
const seq = integer(1, 2 ** 47);
const station = integer(1, MAX_STATION_NUMBER);
const precedence = integer(0, 3);
const text = (maxBytes: number): z.ZodString =>
  z.string().refine((value) => value.isWellFormed() && Buffer.byteLength(value) <= maxBytes);
const name = text(LIMITS.nameBytes).regex(/^[^\0\ufeff][^\0]*$/);
const stream = { run: uint, number: integer(0, MAX_UINT32) };
const streamEnd = z.object({ ...stream, last: uint });
const after = streamEnd.extend({ from: station.optional() });

const carriedStream = z.object({
  ...stream,
  from: station,
  source: name,
  precedence,
  ordered: z.boolean(),
  floor: seq,
  after: after.nullable().optional(),
  /** The application may have seen the places up to here that are not settled. */
  seenThrough: uint,
  ranges: z.array(
    z.tuple([seq, seq, z.enum(["pass", "cancelled", "expired", "forgotten", "discarded", "rejected", "lapsed"])]),
  ),
  details: z.array(
    z.object({ seq, attempt: integer(0, MAX_UINT32 - 1), revision: uint, text: text(LIMITS.textBytes).optional() }),
  ),
  owed: z.array(z.tuple([seq, seq])),
  /** The highest number among the stream's messages. */
  highest: uint.optional(),
});

/** The listener may have seen that station's events up to `highest`, in runs that have one of these 24-bit tags. */
const forgottenBound = z.object({ from: station, highest: uint, runTags: z.array(integer(0, 2 ** 24 - 1)) });

/** What a source has sent to one listener: how many events, and for each precedence a stream that may be unsettled. */
const sourceLane = z.object({
  listener: name,
  count: uint,
  follows: z.array(streamEnd.extend({ from: station, precedence, takeovers: uint.optional() })),
});

const handOff = z.object({
  kind: z.literal("hand-off"),
  listener: name,
  epoch: integer(1, 2 ** 47),
  /** JSON text. */
  state: text(LIMITS.eventBytes).optional(),
  unicastFrom: z.array(name),
  streams: z.array(carriedStream),
  lanes: z.array(sourceLane),
  castSeq: uint,
  forgotten: z.array(forgottenBound).optional(),
});

/** Tells a station that another now has its listener. */
const takeover = z.object({ kind: z.literal("takeover"), listener: name, epoch: integer(0, 2 ** 47) });

/** `awaited`: a listener waits for one of the recipient's streams. `settled`: its sender has no more to send. */
const inquiry = z.object({ kind: z.enum(["awaited", "settled"]), listener: name, end: streamEnd });

export type StreamEnd = z.infer<typeof streamEnd>;
export type Inquiry = z.infer<typeof inquiry>;
export type CarriedStream = z.infer<typeof carriedStream>;
export type ForgottenBound = z.infer<typeof forgottenBound>;
export type SourceLane = z.infer<typeof sourceLane>;
export type HandOff = z.infer<typeof handOff>;
export type GatewayMessage = HandOff | z.infer<typeof takeover> | Inquiry;

/** `json` must be valid JSON. Returns undefined if it is none of these messages. */
export function readGatewayMessage(json: string): GatewayMessage | undefined {
  return z.discriminatedUnion("kind", [handOff, takeover, inquiry]).safeParse(JSON.parse(json)).data;
}
