import type { ErrorCode } from "../../../protocol/api/errors.js";
import type { Cause } from "../../../protocol/api/types.js";

/** The gateway's codes, the causes for which a request gets no reply, and four that the client gives itself. */
export type WilcoErrorCode = ErrorCode | Cause | "no_gateway" | "closed" | "withdrawn" | "superseded";

export class WilcoError extends Error {
  /** With `key_conflict`, the message that has the key. From `request`, the request. */
  readonly id: string | undefined;
  /** With `rejected`, what the application there said. */
  readonly reason?: string;

  constructor(
    readonly code: WilcoErrorCode,
    message: string,
    options?: ErrorOptions & { id?: string; reason?: string },
  ) {
    super(message, options);
    this.name = "WilcoError";
    this.id = options?.id;
    if (options?.reason !== undefined) this.reason = options.reason;
  }
}
