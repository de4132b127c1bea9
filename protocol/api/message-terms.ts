// The terms that both types.ts and journal-types.ts are made of.

/** Most urgent first. A precedence's index here is its rank on air. */
export const PRECEDENCES = ["flash", "immediate", "priority", "routine"] as const;
export type Precedence = (typeof PRECEDENCES)[number];

/**
 * A body as gateways carry it. `text` is the UTF-8 of a well-formed JSON string, without quotes or escapes.
 * `json` is any other JSON value, as the text that the application wrote, so that no number is rounded.
 */
export interface Body {
  format: "bytes" | "text" | "json";
  bytes: Uint8Array;
}

/** Names and values that an application gives a message. Any name is plain text, `__proto__` included. */
export type MessageHeaders = Record<string, string>;

export type Outcome = "pending" | "pass" | "fail";
export type Stage = "queued" | "sending" | "relayed" | "delivered" | "held";
export type Cause = "rejected" | "expired" | "cancelled" | "removed";
