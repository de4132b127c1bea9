import type { ErrorCode } from "../../protocol/api/errors.js";

/** The gateway's codes, and four that the client gives itself. */
export type WilcoErrorCode = ErrorCode | "no_gateway" | "closed" | "withdrawn" | "superseded";

export class WilcoError extends Error {
  constructor(
    readonly code: WilcoErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
    this.name = "WilcoError";
  }
}
