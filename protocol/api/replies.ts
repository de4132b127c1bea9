import { bodyPieces, formatBody } from "./body.js";
import type { Method, Results } from "./methods.js";
import type { ErrorCode, Refusal } from "./errors.js";
import { withoutLineBreaks } from "./lines.js";
import type { Notification } from "./types.js";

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

const line = (json: string): string => `${withoutLineBreaks(json)}\n`;

export function formatResult(id: string, result: object, method?: Method): string {
  const json =
    method === "listen"
      ? formatListening(result)
      : method === "picture"
        ? formatPicture(result as Results["picture"])
        : JSON.stringify(result);
  return line(`{"jsonrpc":"2.0","id":${id},"result":${json}}`);
}

/** The state goes back as it was written, so that no number is rounded. */
function formatListening({ state, ...rest }: Results["listen"]): string {
  const json = JSON.stringify(rest);
  return state === undefined ? json : `${json.slice(0, -1)}${json === "{}" ? "" : ","}"state":${state}}`;
}

function formatPicture({ values, next }: Results["picture"]): string {
  const each = values.map(({ body, ...head }) => `${JSON.stringify(head).slice(0, -1)},${formatBody(body)}}`);
  return `{"values":[${each.join(",")}]${next === undefined ? "" : `,"next":${JSON.stringify(next)}`}}`;
}

export function formatRefusal(id: string, refusal: Refusal): string {
  const { code, message } = refusal;
  const error = { code: NUMERIC_CODES[code] ?? SERVER_ERROR, message, data: { code, id: refusal.id } };
  return line(`{"jsonrpc":"2.0","id":${id},"error":${JSON.stringify(error)}}`);
}

/** Returns a notification's line, in pieces. */
export function formatNotification({ method, params }: Notification): string[] {
  if (method !== "message" && method !== "event")
    return [line(`{"jsonrpc":"2.0","method":"${method}","params":${JSON.stringify(params)}}`)];
  const { body, ...head } = params;
  const start = `{"jsonrpc":"2.0","method":"${method}","params":${JSON.stringify(head).slice(0, -1)},`;
  return [withoutLineBreaks(start), ...bodyPieces(body), "}}\n"];
}
