import { createReadStream, fstatSync, writeFileSync } from "node:fs";
import { COURIER_MAGIC, MAX_COURIER_RECORD_BYTES, OLD_COURIER_MAGIC } from "../../../protocol/courier.js";
import type { Info } from "../../client/index.js";
import { DraftFile } from "../../common/files.js";

const MAGIC = Buffer.from(COURIER_MAGIC);
const LENGTH_BYTES = 4;
/** With one record more, and in base64, this is still well within what `import` takes at once. */
const CHUNK_BYTES = 256 * 1024;

export type Ending = "whole" | "truncated" | "damaged" | "foreign" | "old_wire";

/** Two nets can each have an hq, and share a stick. */
export const courierFileName = ({ name, net }: Info): string => `${name}-${net.slice(0, 8)}.courier`;
/** macOS leaves a hidden companion beside each file. */
export const isCourierFileName = (name: string): boolean => /^[^.].*\.courier$/i.test(name);

function withLength(record: Uint8Array): Buffer {
  const length = Buffer.alloc(LENGTH_BYTES);
  length.writeUInt32BE(record.length);
  return Buffer.concat([length, record]);
}

/** The file is whole and durable when this resolves, and is left as it was if it rejects. Returns its size. */
export async function writeCourierFile(path: string, pages: AsyncIterable<Uint8Array[]>): Promise<number> {
  const draft = new DraftFile(path);
  try {
    writeFileSync(draft.fd, MAGIC);
    for await (const records of pages) writeFileSync(draft.fd, Buffer.concat(records.map(withLength)));
    writeFileSync(draft.fd, Buffer.alloc(LENGTH_BYTES));
    draft.install();
    return fstatSync(draft.fd).size;
  } finally {
    draft.close();
  }
}

/** Gives `take` every whole record, in batches, with how far the file has been read. Returns how it ended. */
export async function readCourierFile(
  path: string,
  take: (records: Buffer[], readBytes: number) => Promise<void>,
): Promise<Ending> {
  const stream = createReadStream(path, { highWaterMark: CHUNK_BYTES });
  let rest = Buffer.alloc(0);
  let begun = false;
  for await (const chunk of stream as AsyncIterable<Buffer>) {
    rest = Buffer.concat([rest, chunk]);
    if (!begun) {
      if (rest.toString("latin1", 0, OLD_COURIER_MAGIC.length) === OLD_COURIER_MAGIC) return "old_wire";
      if (!rest.subarray(0, MAGIC.length).equals(MAGIC.subarray(0, rest.length))) return "foreign";
      if (rest.length < MAGIC.length) continue;
      [rest, begun] = [rest.subarray(MAGIC.length), true];
    }
    const records: Buffer[] = [];
    let damaged = false;
    while (rest.length > LENGTH_BYTES) {
      const length = rest.readUInt32BE();
      // Nothing follows the end mark, so a zero here is a blank stretch of the disk.
      damaged = length === 0 || length > MAX_COURIER_RECORD_BYTES;
      if (damaged || rest.length < LENGTH_BYTES + length) break;
      records.push(rest.subarray(LENGTH_BYTES, LENGTH_BYTES + length));
      rest = rest.subarray(LENGTH_BYTES + length);
    }
    if (records.length > 0) await take(records, stream.bytesRead);
    if (damaged) return "damaged";
  }
  return rest.equals(Buffer.alloc(LENGTH_BYTES)) ? "whole" : "truncated";
}
