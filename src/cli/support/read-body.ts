import { createReadStream } from "node:fs";
import { decodeUtf8, JsonText, LIMITS } from "../../client/index.js";
import { fileError } from "../../common/files.js";
import { warn } from "../../terminal/terminal.js";

export interface BodyOptions {
  text?: string;
  file?: string;
  as?: "text" | "json" | "bytes";
}

/** From `--text`, `--file` or standard input. */
export async function readBody({ text, file, as }: BodyOptions): Promise<string | JsonText | Uint8Array> {
  const bytes = text === undefined ? await readSource(file ?? "-") : Buffer.from(text);
  const format = as ?? (file === undefined ? "text" : "bytes");
  if (format === "bytes") return bytes;
  const body = decodeUtf8(bytes, { keepBom: format === "text" });
  if (body === undefined) {
    const source = file === undefined || file === "-" ? "Standard input" : file;
    throw new Error(`${source} is not UTF-8 text. Save it as UTF-8, or send it as it is with --as bytes.`);
  }
  try {
    return format === "json" ? new JsonText(body) : body;
  } catch (error) {
    const advice = "JSON has no comments, code fences, NaN or commas before a closing bracket.";
    throw new Error(`${(error as Error).message} ${advice}`, { cause: error });
  }
}

async function readSource(file: string): Promise<Buffer> {
  if (file === "-" && process.stdin.isTTY) warn("Type the message, then press Ctrl-D on an empty line.");
  const chunks: Buffer[] = [];
  let length = 0;
  try {
    for await (const chunk of (file === "-" ? process.stdin : createReadStream(file)) as AsyncIterable<Buffer>) {
      chunks.push(chunk);
      length += chunk.length;
      if (length > LIMITS.bodyBytes) break;
    }
  } catch (error) {
    throw fileError(`Cannot read ${file}`, error, "Check --file.");
  }
  if (length > LIMITS.bodyBytes) throw new Error("The body is over the limit of 16 MiB. Send it in parts.");
  return Buffer.concat(chunks);
}
