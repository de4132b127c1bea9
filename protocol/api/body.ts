import { Refusal } from "./errors.js";
import { holdsString, type JsonSpan } from "./json-scanner.js";
import { LIMITS } from "./limits.js";
import type { Body } from "./types.js";

/** The body of a call, if it has one, from its `body` and `bodyBase64` parameters. */
export function readBody(
  json: JsonSpan | undefined,
  base64: JsonSpan | undefined,
  maxBytes: number = LIMITS.bodyBytes,
): Body | undefined {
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
  if (holdsString(span)) {
    const text = JSON.parse(span.bytes.toString()) as string;
    // A lone surrogate has no UTF-8, so such a string travels as it was written.
    if (text.isWellFormed()) return { format: "text", bytes: Buffer.from(text) };
  }
  return { format: "json", bytes: Buffer.from(span.bytes) };
}

function fromBase64(span: JsonSpan): Body {
  if (holdsString(span)) {
    const text = JSON.parse(span.bytes.toString()) as string;
    const bytes = Buffer.from(text, "base64");
    // Node's decoder skips what it does not know, so the proof is that the bytes encode to the same text.
    if (bytes.toString("base64") === text) return { format: "bytes", bytes };
  }
  throw new Refusal("invalid_params", '"bodyBase64" must be standard base64, with padding and without line breaks.');
}

/** The body as a member of a JSON object. */
export function formatBody({ format, bytes }: Body): string {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  if (format === "bytes") return `"bodyBase64":"${buffer.toString("base64")}"`;
  return `"body":${format === "text" ? JSON.stringify(buffer.toString()) : buffer.toString()}`;
}
