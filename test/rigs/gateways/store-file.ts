import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { readFill } from "../../../src/home/fill-file.js";
import { DraftStore } from "../../../src/store/draft-store.js";
import { StoreReader } from "../../../src/store/store-reader.js";
import type { Station } from "./gateways.js";

export const dataFile = ({ home }: Station) => join(home, "store", "data.mdb");
export const fillOf = ({ home }: Station) => readFill(join(home, "fill"));

export function reading<T>(station: Station, work: (reader: StoreReader) => T): T {
  const reader = new StoreReader(dataFile(station), fillOf(station));
  try {
    return work(reader);
  } finally {
    reader.close();
  }
}

/** Writes the store again in the order of its keys. Which page holds a record otherwise depends on timing. */
export async function layOutInOrder(station: Station) {
  const draft = new DraftStore(join(station.home, "store"), fillOf(station), 0);
  reading(station, (reader) => {
    for (const [key, value] of reader.scan("")) if (key[0] !== "!") draft.put(key, value);
  });
  rmSync((await draft.install("replaced"))!);
  await draft.close();
}

/** The present record under the nth key of a table, as it lies on disk. */
export const recordOf = (station: Station, prefix: string, nth: number) =>
  reading(station, (reader) => [...reader.entries(prefix, `${prefix}~`)].at(nth)!.record);

/** In place, so that a running gateway sees it. `spoil` is given each place where the bytes lie. */
export function spoilAt(station: Station, sought: Buffer, spoil: (file: Buffer, at: number) => void) {
  const file = readFileSync(dataFile(station));
  for (let at = file.indexOf(sought); at >= 0; at = file.indexOf(sought, at + 1)) spoil(file, at);
  writeFileSync(dataFile(station), file, { flag: "r+" });
}

export const flipByte = (station: Station, prefix: string, nth: number) =>
  spoilAt(station, recordOf(station, prefix, nth), (file, at) => void (file[at + 2]! ^= 0x10));

export function garblePage(station: Station, prefix: string, nth: number) {
  const { pageBytes } = reading(station, ({ file }) => file.meta!);
  spoilAt(station, recordOf(station, prefix, nth), (file, at) =>
    file.fill(0xee, at - (at % pageBytes), at - (at % pageBytes) + pageBytes),
  );
}

/** Leaves a running gateway refusing calls. */
export async function spoilBeyondRecovery(station: Station) {
  const client = await station.connect();
  const { id } = await client.send({ to: "alpha", topic: "t", body: "" });
  await station.killAndRestart();
  // A folder is in the new store's way.
  mkdirSync(`${dataFile(station)}.new`);
  flipByte(station, "M", 0);
  await client.status(id).catch(() => undefined);
}
