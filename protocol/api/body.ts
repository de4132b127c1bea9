import { Refusal } from "./errors.js";
import type { JsonSpan } from "./json-scanner.js";
import { LIMITS } from "./limits.js";
import { withoutLineBreaks } from "./lines.js";
import type { Body } from "./types.js";

const BACKSLASH = 0x5c;
/** A large body is decoded in pieces, so that it is never held as text. */
const BASE64_PIECE = 64 * 1024;

/** Reads a call's body, if it has one, from its `body` and `bodyBase64` parameters. */
export function readBody(json: JsonSpan | undefined, base64: JsonSpan | undefined, maxBytes: number): Body | undefined {
  if (json && base64) throw new Refusal("invalid_params", 'Give "body" or "bodyBase64", not both.');
  const body = json ? fromJson(json) : base64 && fromBase64(base64);
  if (body && body.bytes.length > maxBytes) {
    const rounded = maxBytes < 2 ** 20 ? `${maxBytes / 2 ** 10} KiB` : `${maxBytes / 2 ** 20} MiB`;
    throw new Refusal("too_large", `The body is ${body.bytes.length} bytes. The limit is ${maxBytes} (${rounded}).`);
  }
  return body;
}

function fromJson(span: JsonSpan): Body {
  if (span.depth > LIMITS.jsonDepth) {
    throw new Refusal("too_large", `The body is nested too deeply. The limit is ${LIMITS.jsonDepth} levels.`);
  }
  if (span.isString) {
    const text = span.parse() as string;
    // A lone surrogate has no UTF-8, so such a string travels as it was written.
    if (text.isWellFormed()) return { format: "text", bytes: Buffer.from(text) };
  }
  return { format: "json", bytes: Buffer.from(span.bytes) };
}

function fromBase64(span: JsonSpan): Body {
  const bytes = span.isString && decodeBase64(unescaped(span));
  if (bytes) return { format: "bytes", bytes };
  throw new Refusal("invalid_params", '"bodyBase64" must be standard base64, with padding and without line breaks.');
}

/** Some JSON writers escape every slash. */
function unescaped(string: JsonSpan): Buffer {
  const inside = string.bytes.subarray(1, -1);
  return inside.includes(BACKSLASH) ? Buffer.from(string.parse() as string) : inside;
}

function decodeBase64(source: Buffer): Buffer | undefined {
  const bytes = Buffer.allocUnsafe(Math.floor(source.length / 4) * 3);
  let length = 0;
  for (let at = 0; at < source.length; at += BASE64_PIECE) {
    const [text, start] = [source.toString("latin1", at, at + BASE64_PIECE), length];
    length += bytes.write(text, start, "base64");
    // Node's decoder skips what it does not know, so the proof is that the bytes encode to the same text.
    if (start * 4 !== at * 3 || bytes.toString("base64", start, length) !== text) return undefined;
  }
  return bytes.subarray(0, length);
}

/** The body as a member of a JSON object. */
export const formatBody = (body: Body): string => bodyPieces(body).join("");

/** An object as JSON, with any body as it was sent. */
export function formatWithBody({ body, ...head }: { body?: Body }): string {
  const json = JSON.stringify(head);
  return body ? `${json.slice(0, -1)},${formatBody(body)}}` : json;
}

/** The body as a member of a JSON object, in pieces, so that a large body is not copied to join its line. */
export function bodyPieces({ format, bytes }: Body): string[] {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  if (format === "bytes") return ['"bodyBase64":"', buffer.toString("base64"), '"'];
  const text = buffer.toString();
  return ['"body":', withoutLineBreaks(format === "text" ? JSON.stringify(text) : text)];
}
