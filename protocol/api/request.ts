import { isUtf8 } from "node:buffer";
import { METHODS, type Call } from "./methods.js";
import { Refusal, refusalOr } from "./errors.js";
import { JsonScanner, type JsonSpan, type Members } from "./json-scanner.js";
import { LIMITS } from "./limits.js";
import type { Line } from "./lines.js";
import { isMethod, quote, readCall } from "./params.js";

/** `id` is JSON text, to be given back as it was written. Without one the caller wants no reply. */
export type Request = { id: string | undefined } & ({ call: Call } | { refusal: Refusal });

const NO_ID = "null";
const MEMBERS = new Set(["jsonrpc", "id", "method", "params"]);
const ID_START = /^["\dn-]/;

/** Reads one line as a JSON-RPC 2.0 request. */
export function readRequest(line: Line): Request {
  const members: Members = new Map();
  const fault = scan(line.bytes, members);
  const id = readId(members);
  const method = readString(members.get("method")) ?? "";
  const malformed = line.isCut
    ? new Refusal("too_large", `The line is too long. The limit is ${LIMITS.lineBytes} bytes (64 MiB).`)
    : (fault ?? checkEnvelope(line.bytes, members, id));
  if (malformed) return { id: fault && !line.isCut ? NO_ID : (id ?? NO_ID), refusal: malformed };
  if (!isMethod(method)) {
    const known = Object.keys(METHODS).join(", ");
    return { id, refusal: new Refusal("unknown_method", `There is no method ${quote(method)}. Methods: ${known}.`) };
  }
  const call = refusalOr(() => readCall(method, members.get("params")));
  return call instanceof Refusal ? { id, refusal: call } : { id, call };
}

function scan(bytes: Buffer, members: Members): Refusal | undefined {
  try {
    new JsonScanner(bytes).members(members, "params");
    return undefined;
  } catch (fault) {
    try {
      // An object can get this far, since its deepest levels are only stepped over.
      if (new JsonScanner(bytes).value().bytes[0] === "{".charCodeAt(0)) return notJson(fault as SyntaxError);
      return new Refusal("invalid_request", "Each line must be one JSON object. For a batch, send several lines.");
    } catch (error) {
      return notJson(error as SyntaxError);
    }
  }
}

const notJson = (error: SyntaxError): Refusal => new Refusal("parse_error", `The line is not JSON: ${error.message}.`);

function checkEnvelope(bytes: Buffer, members: Members, id: string | undefined): Refusal | undefined {
  const invalid = (message: string): Refusal => new Refusal("invalid_request", message);
  if (!isUtf8(bytes)) return new Refusal("parse_error", 'The line is not UTF-8. Send bytes as "bodyBase64".');
  if (members.has("id") && id === undefined) {
    return invalid(`"id" must be a number or a string of at most ${LIMITS.textBytes} bytes.`);
  }
  if (readString(members.get("jsonrpc")) !== "2.0") return invalid('A request needs "jsonrpc": "2.0".');
  if (!members.get("method")?.isString) return invalid('A request needs the name of a "method".');
  for (const name of members.keys()) {
    if (!MEMBERS.has(name)) return invalid(`A request has no member ${quote(name)}. Parameters go in "params".`);
  }
  return undefined;
}

function readId(members: Members): string | undefined {
  const span = members.get("id");
  const text = span && span.length <= LIMITS.textBytes + 2 ? span.text : "";
  return ID_START.test(text) ? text : undefined;
}

function readString(span: JsonSpan | undefined): string | undefined {
  return span?.isString ? (span.parse() as string) : undefined;
}
