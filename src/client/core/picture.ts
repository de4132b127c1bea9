import type { ValueHead } from "../../../protocol/api/types.js";
import type { Channel } from "./channel.js";
import { bytesOf, decodeBody, member } from "./received.js";
import type { PicturePage, PictureQuery } from "./types.js";
import type { WireBody } from "./wire.js";

const STRING_OR_BRACE = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}]/g;

export async function readPicture(channel: Channel, query: PictureQuery): Promise<PicturePage> {
  const [page, line] = await new Promise<[{ values: unknown[]; next?: string }, Buffer]>((resolve, reject) =>
    channel.request("picture", query, { resolve: (...reply) => resolve(reply), reject }),
  );
  const written = objectsIn(member(member(line, "result"), "values"));
  const values = (page.values as (ValueHead & WireBody)[]).map(({ body, bodyBase64, ...head }, at) => {
    const decoded = decodeBody({ body, bodyBase64 });
    return { ...head, ...decoded, bytes: bytesOf(decoded, () => written[at]!) };
  });
  return { ...page, values };
}

/** Each object of a valid JSON array as it was written, since parsing would turn a body's `1.10` into `1.1`. */
export function objectsIn(array: Buffer): Buffer[] {
  const objects: Buffer[] = [];
  let [depth, start] = [0, 0];
  for (const { 0: token, index } of array.toString("latin1").matchAll(STRING_OR_BRACE)) {
    if (token === "{" && depth++ === 0) start = index;
    if (token === "}" && --depth === 0) objects.push(array.subarray(start, index + 1));
  }
  return objects;
}
