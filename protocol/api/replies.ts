import { bodyPieces, formatWithBody } from "./body.js";
import type { Method, Results } from "./methods.js";
import type { ErrorCode, Refusal } from "./errors.js";
import { withoutLineBreaks } from "./lines.js";
import type { Body, Notification } from "./types.js";

/** JSON-RPC 2.0, section 5.1. */
const NUMERIC_CODES: Partial<Record<ErrorCode, number>> = {
  parse_error: -32700,
  invalid_request: -32600,
  unknown_method: -32601,
  invalid_params: -32602,
  too_large: -32602,
  internal: -32603,
};
const SERVER_ERROR = -32000;
/** The results that have a list whose items have bodies, with that list's name. */
const LISTS_WITH_BODIES: Partial<Record<Method, string>> = { picture: "values", journal: "entries" };

const line = (json: string): string => `${withoutLineBreaks(json)}\n`;

export function formatResult(id: string, result: object, method?: Method): string {
  const listed = method && LISTS_WITH_BODIES[method];
  const json =
    method === "listen" ? formatListening(result) : listed ? formatList(listed, result) : JSON.stringify(result);
  return line(`{"jsonrpc":"2.0","id":${id},"result":${json}}`);
}

/** The state goes back as it was written, so that no number is rounded. */
function formatListening({ state, ...rest }: Results["listen"]): string {
  const json = JSON.stringify(rest);
  return state === undefined ? json : `${json.slice(0, -1)}${json === "{}" ? "" : ","}"state":${state}}`;
}

function formatList(name: string, result: object): string {
  const { [name]: items, ...rest } = result as Record<string, { body?: Body }[]>;
  const others = JSON.stringify(rest).slice(1);
  return `{"${name}":[${items!.map(formatWithBody).join(",")}]${others === "}" ? "" : ","}${others}`;
}

export function formatRefusal(id: string, refusal: Refusal): string {
  const { code, message } = refusal;
  const error = { code: NUMERIC_CODES[code] ?? SERVER_ERROR, message, data: { code, id: refusal.id } };
  return line(`{"jsonrpc":"2.0","id":${id},"error":${JSON.stringify(error)}}`);
}

/** Returns a notification's line, in pieces. */
export function formatNotification({ method, params }: Notification): string[] {
  if (!("body" in params) || !params.body)
    return [`{"jsonrpc":"2.0","method":"${method}","params":${withoutLineBreaks(JSON.stringify(params))}}\n`];
  const head = withoutLineBreaks(JSON.stringify({ ...params, body: undefined })).slice(0, -1);
  return [`{"jsonrpc":"2.0","method":"${method}","params":${head},`, ...bodyPieces(params.body), "}}\n"];
}
