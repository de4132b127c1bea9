import { JsonScanner } from "../../../protocol/api/json-scanner.js";
import { WilcoError } from "./errors.js";

/** A body that is already JSON. It is sent as written, so that `1.10` or a long decimal is not changed. */
export class JsonText {
  readonly text: string;

  constructor(text: string) {
    try {
      // A valid value has line breaks only as white space, and the socket has no room for them.
      this.text = new JsonScanner(Buffer.from(text))
        .value()
        .bytes.toString()
        .replace(/[\r\n]/g, " ");
    } catch (error) {
      throw new WilcoError("invalid_params", `The body is not JSON: ${(error as Error).message}.`);
    }
  }
}
