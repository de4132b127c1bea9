import { createHash } from "node:crypto";
import { fstatSync, readSync, writeFileSync } from "node:fs";
import { allBackupKeys, backupKeyOf, ownBackupKeys, sameBytes, type Fill } from "../../protocol/fill.js";
import type { Work } from "../engine/base/index.js";
import { isReadableFormat } from "../engine/storage/index.js";
import { RecordCodec } from "./record-codec.js";
import {
  ANOTHER_FILL,
  cipherKeyOf,
  CLOCK_KEY,
  identityOf,
  IDENTITY_PREFIX,
  newerStore,
  otherOwnerOf,
} from "./store-identity.js";
import type { Entry } from "./store-reader.js";

// A backup is this title, then each record after the lengths of its key and of itself, then a SHA-256 of all that.
// Records are encoded as in the store, but under the backup key.
const TITLE = "wilco backup 1\n";
const LENGTHS_BYTES = 6;
const DIGEST_BYTES = 32;
const CHUNK_BYTES = 1 << 20;

export interface Contents {
  records: number;
  isFromEarlierBox: boolean;
  /** The name of the clock of powered time. See `CLOCK_KEY`. */
  clock: string | undefined;
}

export function* writeBackup(file: number, fill: Fill, entries: Iterable<Entry>): Work {
  const keyed = { ...fill, storeKey: backupKeyOf(fill) };
  const codec = new RecordCodec(cipherKeyOf(keyed));
  const hash = createHash("sha256");
  let [chunks, bytes]: [Buffer[], number] = [[Buffer.from(TITLE)], 0];
  const flush = (): void => {
    const chunk = Buffer.concat(chunks);
    hash.update(chunk);
    writeFileSync(file, chunk);
    [chunks, bytes] = [[], 0];
  };
  for (const { key, value } of entries) {
    const named = key === "!key" ? Buffer.from(identityOf(keyed)[key]) : value;
    const record = key.startsWith(IDENTITY_PREFIX) ? named : codec.encode(key, value);
    const head = Buffer.allocUnsafe(LENGTHS_BYTES + key.length);
    head.write(key, head.writeUInt32BE(record.length, head.writeUInt16BE(key.length)), "latin1");
    chunks.push(head, record);
    bytes += head.length + record.length;
    if (bytes > CHUNK_BYTES) flush();
    yield;
  }
  flush();
  writeFileSync(file, hash.digest());
}

/** Gives each of the engine's records to `take`. Throws a sentence if the backup is damaged, newer or not ours. */
export function* readBackup(
  file: number,
  name: string,
  fill: Fill,
  take: (key: string, value: Uint8Array) => void,
): Work<Contents> {
  const damaged = new Error(`The backup ${name} is damaged or incomplete. Use another copy.`);
  const input = new Input(file, damaged);
  const title = input.left >= TITLE.length ? input.read(TITLE.length).toString("latin1") : "";
  if (!title.startsWith("wilco backup "))
    throw new Error(`${name} is not a backup. Give a file that "wilco store backup" made.`);
  if (title !== TITLE) throw newerBackup(name);
  let keyed = fill;
  let codec = new RecordCodec(cipherKeyOf(keyed));
  const identity = new Map<string, string>();
  let [count, isWhole] = [0, true];
  while (input.left > DIGEST_BYTES) {
    const lengths = input.read(LENGTHS_BYTES);
    const key = input.read(lengths.readUInt16BE()).toString("latin1");
    const record = input.read(lengths.readUInt32BE(2));
    // "!key" sorts before the engine's records, so the backup's key is known before any of them is decoded.
    if (key === "!key") {
      const candidates = allBackupKeys(fill).map((storeKey) => ({ ...fill, storeKey }));
      keyed = candidates.find((candidate) => identityOf(candidate)[key] === record.toString()) ?? fill;
      codec = new RecordCodec(cipherKeyOf(keyed));
    }
    if (key.startsWith(IDENTITY_PREFIX)) identity.set(key, record.toString());
    else {
      const value = codec.decode(key, record);
      if (value) take(key, value);
      isWhole &&= value !== undefined;
    }
    count++;
    yield;
  }
  if (!input.digest().equals(input.read(DIGEST_BYTES))) throw damaged;
  if (!isReadableFormat(identity.get("!format"))) throw newerBackup(name);
  const otherOwner = otherOwnerOf(keyed, (key) => identity.get(key));
  const advice =
    otherOwner === ANOTHER_FILL
      ? "If that was an earlier box's, give a copy of it with --fill FILE."
      : "It can be restored only at the station that made it.";
  if (otherOwner) throw new Error(`The backup ${name} belongs to ${otherOwner}. ${advice}`);
  if (!isWhole) throw damaged;
  return {
    records: count,
    isFromEarlierBox: !ownBackupKeys(fill).some((key) => sameBytes(key, keyed.storeKey)),
    clock: identity.get(CLOCK_KEY),
  };
}

const newerBackup = (name: string): Error => newerStore(`The backup ${name}`, "a later format");

class Input {
  left: number;
  private position = 0;
  private readonly hash = createHash("sha256");

  constructor(
    private readonly file: number,
    private readonly cutShort: Error,
  ) {
    this.left = fstatSync(file).size;
  }

  read(length: number): Buffer {
    if (length > this.left || length > 2 ** 30) throw this.cutShort;
    const bytes = Buffer.allocUnsafe(length);
    if (readSync(this.file, bytes, 0, length, this.position) < length) throw this.cutShort;
    this.position += length;
    this.left -= length;
    this.hash.update(bytes);
    return bytes;
  }

  /** The digest of what has been read so far. */
  digest(): Buffer {
    return this.hash.copy().digest();
  }
}
