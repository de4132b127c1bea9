import { readFileSync } from "node:fs";
import { decodeUtf8 } from "../../protocol/api/utf8.js";
import { parseFill, type Fill } from "../../protocol/fill.js";
import { fileError } from "../common/files.js";

/** Reads a station's fill, or throws one line for a technician. */
export function readFill(path: string): Fill {
  let bytes: Uint8Array;
  try {
    bytes = readFileSync(path);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    const text =
      code === "ENOENT" || code === "ENOTDIR"
        ? `There is no fill at ${path}. Point --home or WILCO_HOME at a station's home, load one with "wilco fill load", or make one: wilco net create`
        : `Cannot read ${path} (${code}). Run the gateway as the user who owns that file.`;
    throw new Error(text, { cause: error });
  }
  try {
    const text = decodeUtf8(bytes);
    if (text === undefined) throw new Error("it is not UTF-8 text");
    return parseFill(text);
  } catch (error) {
    throw fileError(`Cannot use ${path}`, error, "Copy this station's fill again from where the net was created.");
  }
}

export const stationName = ({ roster, station }: Fill): string =>
  roster.members.find(({ number }) => number === station)!.name;
