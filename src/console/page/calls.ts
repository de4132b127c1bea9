import type { Failure } from "../api.js";
import type { Api } from "../calls.js";

const TOKEN_KEY = "wilco-token";
const REASON_KEY = "wilco-signed-out";
const PATIENCE_MS = 20_000;

export class CallError extends Error {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

export const hasToken = (): boolean => localStorage.getItem(TOKEN_KEY) !== null;
export const whySignedOut = (): string => localStorage.getItem(REASON_KEY) ?? "";

/** All tabs share the reason, because any of them may be the first to find that the token is refused. */
export function forgetToken(reason = ""): void {
  localStorage.setItem(REASON_KEY, reason);
  localStorage.removeItem(TOKEN_KEY);
}

/** Takes the token, or the whole link. It is no cookie, which other ports of this host would be sent. */
export function keepToken(text: string): void {
  localStorage.setItem(TOKEN_KEY, encodeURIComponent(text.trim().replace(/^.*#token=/, "")));
}

export async function call<Name extends keyof Api>(
  name: Name,
  params: Api[Name][0],
  signal = AbortSignal.timeout(PATIENCE_MS),
): Promise<Api[Name][1]> {
  let response: Response;
  let answer: unknown;
  try {
    response = await fetch(`api/${name}`, {
      method: "POST",
      headers: { authorization: `Bearer ${localStorage.getItem(TOKEN_KEY)}`, "content-type": "application/json" },
      body: JSON.stringify(params),
      signal,
    });
    answer = await response.json();
  } catch {
    throw new CallError("no_console", "The console did not answer, so check whether this took effect.");
  }
  if (response.ok) return answer;
  throw new CallError((answer as Failure).code, (answer as Failure).message);
}
