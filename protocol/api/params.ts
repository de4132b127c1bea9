import type { z } from "zod";
import { readBody } from "./body.js";
import { METHODS, type Call, type Method } from "./methods.js";
import { Refusal } from "./errors.js";
import type { JsonSpan, Members } from "./json-scanner.js";
import { LIMITS } from "./limits.js";
import { PAST_LIMIT } from "./fields.js";

/** Far above any valid parameter but a body. A longer one is refused before it is built in memory. */
const MAX_PARAMETER_BYTES = 1024 * 1024;
const OWN_LIMITS = new Map([
  ["records", "1 MiB"],
  ["update", "1 MiB"],
  ["headers", `${LIMITS.headerBytes} bytes`],
]);
const QUOTED_CHARACTERS = 64;

export const isMethod = (name: string): name is Method => Object.hasOwn(METHODS, name);

/** Quotes the caller's own word, cut short enough to repeat in an error. */
export const quote = (word: string): string => JSON.stringify(word.slice(0, QUOTED_CHARACTERS));

/** Throws a Refusal that names the parameter at fault. */
export function readCall(method: Method, params: JsonSpan | undefined): Call {
  if (params && !params.members) throw new Refusal("invalid_params", '"params" must be an object.');
  const spans: Members = params?.members ?? new Map<string, JsonSpan>();
  const schema = METHODS[method].params;
  const values: Record<string, unknown> = {};
  for (const [name, span] of spans) {
    const isBody = name === "body" || name === "bodyBase64";
    if (!Object.hasOwn(schema.shape, isBody ? "body" : name)) throw unknownParameter(method, name);
    if (!isBody) values[name] = name === "state" ? readState(span) : readValue(name, span);
  }
  const maxBytes = method === "emit" ? LIMITS.eventBytes : LIMITS.bodyBytes;
  const body = readBody(spans.get("body"), spans.get("bodyBase64"), maxBytes);
  if (body) values.body = body;
  const parsed = schema.safeParse(values);
  if (!parsed.success) throw explain(method, parsed.error.issues, values);
  return { method, params: parsed.data } as Call;
}

/** A listener's state is kept as it was written, like a body. */
function readState({ bytes, depth }: JsonSpan): string {
  if (depth > LIMITS.jsonDepth)
    throw new Refusal("too_large", `"state" is nested too deeply. The limit is ${LIMITS.jsonDepth}.`);
  return bytes.subarray(0, LIMITS.eventBytes + 4).toString();
}

function readValue(name: string, span: JsonSpan): unknown {
  if (span.length > MAX_PARAMETER_BYTES) {
    const limits =
      OWN_LIMITS.get(name) ??
      `${LIMITS.nameBytes} bytes for a name and ${LIMITS.textBytes} for a subject, reason or note`;
    throw new Refusal("too_large", `"${name}" is too long. The limit is ${limits}.`);
  }
  if (span.depth > LIMITS.jsonDepth) throw new Refusal("invalid_params", `"${name}" must not be nested.`);
  return span.parse();
}

function unknownParameter(method: Method, name: string): Refusal {
  const known = Object.keys(METHODS[method].params.shape).flatMap((key) =>
    key === "body" ? [key, "bodyBase64"] : key,
  );
  const takes = known.join(", ") || "none";
  return new Refusal("invalid_params", `${method} has no parameter ${quote(name)}. It takes ${takes}.`);
}

function explain(method: Method, [issue]: z.core.$ZodIssue[], values: Record<string, unknown>): Refusal {
  const name = String(issue?.path[0]);
  if (!issue || !(name in values)) {
    return new Refusal("invalid_params", `${method} needs "${name}"${name === "body" ? ' or "bodyBase64"' : ""}.`);
  }
  const code = issue.code === "custom" && issue.params === PAST_LIMIT ? "too_large" : "invalid_params";
  const each = `Each ${name === "records" ? "record" : "name"} in `;
  return new Refusal(code, `${issue.path.length > 1 ? each : ""}"${name}" ${issue.message}.`);
}
