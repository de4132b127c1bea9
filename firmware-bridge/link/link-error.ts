import type { LinkFault } from "../../protocol/api/types.js";

/** Why a link is down: a code for programs, and a sentence for a technician that says what to do. */
export class LinkError extends Error {
  constructor(
    readonly fault: LinkFault,
    sentence: string,
    options?: ErrorOptions,
  ) {
    super(sentence, options);
    this.name = "LinkError";
  }

  static from(error: unknown): LinkError {
    return error instanceof LinkError ? error : new LinkError("other", (error as Error).message, { cause: error });
  }
}
