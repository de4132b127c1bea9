import type { ErrorCode } from "../../../protocol/api/errors.js";

/** The gateway's codes, and four that the client gives itself. */
export type WilcoErrorCode = ErrorCode | "no_gateway" | "closed" | "withdrawn" | "superseded";

export class WilcoError extends Error {
  /** With `key_conflict`, the message that has the key. */
  readonly id: string | undefined;

  constructor(
    readonly code: WilcoErrorCode,
    message: string,
    options?: ErrorOptions & { id?: string },
  ) {
    super(message, options);
    this.name = "WilcoError";
    this.id = options?.id;
  }
}
