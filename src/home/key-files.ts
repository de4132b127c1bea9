import { readFileSync, statSync } from "node:fs";
import { decodeUtf8 } from "../../protocol/api/utf8.js";
import { fileError } from "../common/files.js";

/** Several times what a net of the most stations needs. */
const MAX_KEY_FILE_BYTES = 1_000_000;

/** The text of a fill, an update or an authority. `advice` ends the sentence that is thrown. */
export function readKeyFile(path: string, advice: string): string {
  try {
    if (statSync(path).size > MAX_KEY_FILE_BYTES) throw new Error("it is too large");
    const text = decodeUtf8(readFileSync(path));
    if (text === undefined) throw new Error("it is not UTF-8 text");
    return text;
  } catch (error) {
    throw fileError(`Cannot read ${path}`, error, advice);
  }
}

/** `parse` throws a clause that says what is wrong with the text. */
export function parseKeyFileAt<T>(path: string, parse: (text: string) => T, advice: string): T {
  const text = readKeyFile(path, advice);
  try {
    return parse(text);
  } catch (error) {
    throw new Error(`Cannot use ${path}: ${(error as Error).message}. ${advice}`, { cause: error });
  }
}
