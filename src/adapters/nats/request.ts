import { createHash, hash } from "node:crypto";
import type { JsMsg } from "@nats-io/jetstream";
import { Match, type MsgHdrs } from "@nats-io/transport-node";
import { decodeUtf8, JsonText, WilcoError, type Precedence, type SendParams } from "../../client/index.js";
import { unescape } from "./escape.js";

/** A message of the `out` stream. */
export interface Published extends Pick<JsMsg, "seq" | "subject" | "headers" | "data"> {
  /** When the stream stored it, in nanoseconds. It only tells this message from one of an earlier stream. */
  stamp: bigint;
}

const HEADERS = [
  "To",
  "Topic",
  "Subject",
  "Headers",
  "Reply-To",
  "Precedence",
  "Ttl-Ms",
  "Ordered",
  "Retain",
  "Hold-On-Expiry",
  "Format",
];
/** Escaped, it must fit in the server's longest protocol line. */
const MAX_ID_BYTES = 256;

const refusal = (message: string): WilcoError => new WilcoError("invalid_params", message);
const givenId = ({ headers }: Published): string => headers?.get("Nats-Msg-Id", Match.IgnoreCase) ?? "";
const isTooLong = (id: string): boolean => Buffer.byteLength(id) > MAX_ID_BYTES;

/** The publisher's own name for the message, if it gave one that can be used. */
export function referenceOf(published: Published): string | undefined {
  const id = givenId(published);
  return id === "" || isTooLong(id) ? undefined : id;
}

/** The gateway's key for this one entry of the stream. */
export const entryKeyOf = ({ seq, stamp }: Published): string => `nats:${seq}:${stamp}`;

/** A publisher's retry is another entry of the stream, so a message that has a name is keyed by that. */
function keyOf(published: Published, root: string): string {
  const reference = referenceOf(published);
  return reference === undefined
    ? entryKeyOf(published)
    : `nats:${hash("sha256", `${root} ${reference}`, "base64url")}`;
}

/** Equal for a message and its retry. Other headers, such as those of tracing, may differ between the two. */
export function digestOf({ subject, headers, data }: Published): string {
  const fields = [...(headers ?? [])].filter(([name]) => /^wilco-/i.test(name));
  const labels = [subject, fields.map(([name, values]) => [name.toLowerCase(), values]).sort()];
  return createHash("sha256").update(JSON.stringify(labels)).update(data).digest("base64url").slice(0, 22);
}

/** Throws a WilcoError that says what is wrong. The gateway checks the names, sizes and precedence. */
export function readRequest(published: Published, root: string): SendParams {
  if (isTooLong(givenId(published))) throw refusal(`Nats-Msg-Id is too long. The limit is ${MAX_ID_BYTES} bytes.`);
  const given = readHeaders(published.headers);
  const [toToken = "", ...topicTokens] = published.subject.slice(root.length + 1).split(".");
  const topic = given.get("Topic") ?? unescape(topicTokens.join("."));
  if (topic === "") throw refusal(`There is no topic. Publish to ${root}.TO.TOPIC, or give Wilco-Topic.`);
  const ttl = given.get("Ttl-Ms");
  if (ttl !== undefined && !/^[1-9]\d{0,14}$/.test(ttl))
    throw refusal("Wilco-Ttl-Ms must be a whole number of milliseconds, 1 or more.");
  return {
    to: (given.get("To") ?? unescape(toToken)).split(",").map((name) => name.trim()),
    topic,
    body: readBody(published.data, given.get("Format")?.toLowerCase() ?? "bytes"),
    subject: given.get("Subject"),
    headers: readMessageHeaders(given.get("Headers")),
    replyTo: given.get("Reply-To"),
    precedence: (given.get("Precedence")?.toLowerCase() ?? "routine") as Precedence,
    ttlMs: ttl === undefined ? undefined : Number(ttl),
    ordered: readFlag(given, "Ordered"),
    retain: readFlag(given, "Retain"),
    holdOnExpiry: readFlag(given, "Hold-On-Expiry"),
    key: keyOf(published, root),
  };
}

function readHeaders(headers: MsgHdrs | undefined): Map<string, string> {
  if (headers?.has("Wilco-Id", Match.IgnoreCase))
    throw refusal("It has Wilco-Id, so it came from Wilco and could loop. To forward it, give it new headers.");
  const given = new Map<string, string>();
  for (const [key, values] of headers ?? []) {
    if (!/^wilco-/i.test(key)) continue;
    const name = HEADERS.find((known) => `wilco-${known.toLowerCase()}` === key.toLowerCase());
    if (!name) throw refusal(`There is no header ${key.slice(0, 64)}. After Wilco- comes ${HEADERS.join(", ")}.`);
    if (given.has(name) || values.length > 1) throw refusal(`Wilco-${name} is given more than once.`);
    given.set(name, unescape(values.join()));
  }
  return given;
}

function readMessageHeaders(json: string | undefined): SendParams["headers"] {
  try {
    return json === undefined ? undefined : (JSON.parse(json) as SendParams["headers"]);
  } catch {
    throw refusal('Wilco-Headers must be a JSON object, such as {"trace":"7f3a"}.');
  }
}

function readFlag(given: Map<string, string>, name: string): boolean | undefined {
  const value = given.get(name)?.toLowerCase();
  if (value === undefined) return undefined;
  if (value !== "true" && value !== "false") throw refusal(`Wilco-${name} must be true or false.`);
  return value === "true";
}

function readBody(data: Uint8Array, format: string): unknown {
  if (format === "bytes") return data;
  if (format !== "text" && format !== "json") throw refusal("Wilco-Format must be bytes, text or json.");
  const text = decodeUtf8(data, { keepBom: format === "text" });
  if (text === undefined) throw refusal(`Wilco-Format is ${format}, but the body is not UTF-8.`);
  return format === "json" ? new JsonText(text) : text;
}
