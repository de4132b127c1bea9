import { randomUUID } from "node:crypto";
import { JsonScanner } from "../../../protocol/api/json-scanner.js";
import { WilcoError } from "./errors.js";
import { JsonText } from "./json-text.js";

/** Node 20's JSON knows no bigint, so one passes through it as a string with a mark that no data can contain. */
const MARK = `${randomUUID()}:`;
const MARKED = new RegExp(`"${MARK}(-?\\d+)"`, "g");
const UNSAFE_DIGITS = 16;
/** Written out in full, V8 skips through a text five times as fast as with a count. */
const LONG_NUMBER = new RegExp("\\d".repeat(UNSAFE_DIGITS));

/** Like JSON.parse, but an integer that a number cannot hold becomes a bigint. */
export function parseJson(bytes: Buffer): unknown {
  const text = bytes.toString();
  if (!LONG_NUMBER.test(text)) return JSON.parse(text);
  let marked = "";
  let copied = 0;
  new JsonScanner(bytes, (start, end) => {
    if (end - start < UNSAFE_DIGITS) return;
    const digits = bytes.toString("latin1", start, end);
    if (Number.isSafeInteger(Number(digits))) return;
    marked += `${bytes.toString("utf8", copied, start)}"${MARK}${digits}"`;
    copied = end;
  }).value();
  if (copied === 0) return JSON.parse(text);
  return JSON.parse(marked + bytes.toString("utf8", copied), (_name, value: unknown) =>
    typeof value === "string" && value.startsWith(MARK) ? BigInt(value.slice(MARK.length)) : value,
  );
}

function stringify(value: unknown): string | undefined {
  try {
    return JSON.stringify(value);
  } catch {
    const mark = (_name: string, item: unknown): unknown => (typeof item === "bigint" ? `${MARK}${item}` : item);
    return JSON.stringify(value, mark).replace(MARKED, "$1");
  }
}

function formatValue(value: unknown): string {
  if (value instanceof JsonText) return value.text;
  const json = value instanceof Uint8Array ? undefined : stringify(value);
  if (json === undefined)
    throw new TypeError(`a ${value instanceof Uint8Array ? "Uint8Array" : typeof value} is not a JSON value`);
  return json;
}

function formatBody(body: unknown): string {
  if (!(body instanceof Uint8Array)) return `"body":${formatValue(body)}`;
  return `"bodyBase64":"${Buffer.from(body.buffer, body.byteOffset, body.length).toString("base64")}"`;
}

const withMember = (json: string, member: string): string =>
  `${json.slice(0, -1)}${json === "{}" ? "" : ","}${member}}`;

const isPairs = (value: unknown): value is Iterable<[string, unknown]> =>
  typeof value === "object" && value !== null && !Array.isArray(value) && Symbol.iterator in value;

/** A call's `params` as JSON. */
export function formatParams({ body, state, ...rest }: { body?: unknown; state?: unknown; headers?: unknown }): string {
  try {
    // JSON would write a Map, or the Headers of fetch, as an empty object.
    if (isPairs(rest.headers)) rest.headers = Object.fromEntries(rest.headers);
    let json = JSON.stringify(rest);
    if (state !== undefined) json = withMember(json, `"state":${formatValue(state)}`);
    return body === undefined ? json : withMember(json, formatBody(body));
  } catch (error) {
    throw new WilcoError("invalid_params", `The call cannot be written as JSON: ${(error as Error).message}.`);
  }
}
