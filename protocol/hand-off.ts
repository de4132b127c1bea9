// wire.md, "Messages between gateways": the bodies of the certified messages that gateways send each other about listeners.
// The order of each schema's fields and choices is part of the wire format.
import { z } from "zod";
import { LIMITS } from "./api/limits.js";
import type { Body } from "./api/types.js";
import { asArray, asOneOf, decode, encode, MAX_UINT, MAX_UINT32 } from "./cbor.js";
import { integer, station, TERMS, text } from "./claim-terms.js";
import { packBySchema, unpackBySchema } from "./schema-cbor.js";

const uint = integer(0, MAX_UINT);
const seq = integer(1, 2 ** 47);
/** Absent in a message that a store of format 3 or earlier holds. */
const registration = integer(0, MAX_UINT32).optional();
const precedence = integer(0, 3);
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
  listener: name,
  epoch: integer(1, 2 ** 47),
  /** JSON text. */
  state: text(LIMITS.eventBytes).optional(),
  unicastFrom: z.array(name),
  streams: z.array(carriedStream),
  lanes: z.array(sourceLane),
  castSeq: uint,
  forgotten: z.array(forgottenBound).optional(),
  registration,
  ...TERMS,
});

/** A claim of its sender, for a station that has lost the listener or must not miss the claim. */
const takeover = z.object({ listener: name, epoch: integer(0, 2 ** 47), registration, ...TERMS });

/** `awaited`: a listener waits for one of the recipient's streams. `settled`: its sender has no more to send. */
const inquiry = z.object({ listener: name, end: streamEnd });

export type StreamEnd = z.infer<typeof streamEnd>;
export type Inquiry = { kind: "awaited" | "settled" } & z.infer<typeof inquiry>;
export type CarriedStream = z.infer<typeof carriedStream>;
export type ForgottenBound = z.infer<typeof forgottenBound>;
export type SourceLane = z.infer<typeof sourceLane>;
export type HandOff = { kind: "hand-off" } & z.infer<typeof handOff>;
export type GatewayMessage = HandOff | ({ kind: "takeover" } & z.infer<typeof takeover>) | Inquiry;

const KINDS = ["hand-off", "takeover", "awaited", "settled"] as const;
const anyMessage = z.object({ kind: z.enum(KINDS) });
const SCHEMAS = { "hand-off": handOff, takeover, awaited: inquiry, settled: inquiry };

export function encodeGatewayMessage(message: GatewayMessage): Body {
  const fields = asArray(packBySchema(SCHEMAS[message.kind], message));
  return { format: "bytes", bytes: encode([KINDS.indexOf(message.kind), ...fields]) };
}

/** Returns undefined or throws `Malformed` if the body is none of these messages. A JSON body must be valid JSON. */
export function readGatewayMessage({ format, bytes }: Body): GatewayMessage | undefined {
  // Stores of format 3 and earlier hold these messages as JSON.
  const read: unknown = format === "json" ? JSON.parse(Buffer.from(bytes).toString()) : unpackMessage(decode(bytes));
  const kind = anyMessage.safeParse(read).data?.kind;
  const fields = kind && SCHEMAS[kind].safeParse(read).data;
  return fields && ({ kind, ...fields } as GatewayMessage);
}

function unpackMessage(value: unknown): unknown {
  const [code, ...fields] = asArray(value);
  const kind = asOneOf(KINDS, code);
  return { kind, ...(unpackBySchema(SCHEMAS[kind], fields) as object) };
}
