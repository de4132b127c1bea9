import { sha256 } from "@noble/hashes/sha2.js";
import { z } from "zod";
import { LIMITS } from "./api/limits.js";
import { publicKeyBytes } from "./keys.js";
import { EVERYONE, openRoster, signRoster, type Roster, type SignedRoster } from "./roster.js";

/** One station's secrets and roster. */
export interface Fill {
  station: number;
  sealSecret: Uint8Array;
  signSecret: Uint8Array;
  /** Encrypts what the store holds. */
  storeKey: Uint8Array;
  netKey: Uint8Array;
  authorityKey: Uint8Array;
  signedRoster: SignedRoster;
  roster: Roster;
}

/** What the net's authority keeps, away from the boxes. */
export interface Authority {
  secret: Uint8Array;
  netKey: Uint8Array;
  signedRoster: SignedRoster;
}

export interface NetPlan {
  stations: string[];
  groups: Record<string, string[]>;
}

const FILL_FORMAT = 1;
const NAME = /^[a-z0-9][a-z0-9_-]{0,31}$/;

/** Names are lower case in the roster and match in any case. Throws a sentence for the person who made the plan. */
export function createNet(
  plan: NetPlan,
  randomBytes: (length: number) => Uint8Array,
): { authority: Authority; fills: Map<string, Fill> } {
  const stations = plan.stations.map((name) => name.toLowerCase());
  const groups = Object.entries(plan.groups).map(([name, members]) => ({
    name: name.toLowerCase(),
    members: [...new Set(members.map((member) => memberNumber(stations, name, member)))],
  }));
  checkNames(stations, groups);
  const secret = randomBytes(32);
  const netKey = randomBytes(32);
  const boxes = stations.map((name, index) => ({
    name,
    secrets: {
      station: index + 1,
      sealSecret: randomBytes(32),
      signSecret: randomBytes(32),
      storeKey: randomBytes(32),
    },
  }));
  const members = boxes.map(({ name, secrets }) => ({
    number: secrets.station,
    name,
    sealKey: publicKeyBytes("x25519", secrets.sealSecret),
    signKey: publicKeyBytes("ed25519", secrets.signSecret),
  }));
  const roster: Roster = {
    net: randomBytes(8),
    version: 1,
    keyGeneration: 0,
    netKeyHash: sha256(netKey),
    members,
    groups,
  };
  const signedRoster = signRoster(roster, secret);
  const common = { netKey, authorityKey: publicKeyBytes("ed25519", secret), signedRoster, roster };
  return {
    authority: { secret, netKey, signedRoster },
    fills: new Map(boxes.map(({ name, secrets }) => [name, { ...secrets, ...common }])),
  };
}

function memberNumber(stations: string[], group: string, member: string): number {
  const number = stations.indexOf(member.toLowerCase()) + 1;
  if (number === 0) throw new Error(`Group "${group}" lists "${member}", which is not one of the stations.`);
  return number;
}

function checkNames(stations: string[], groups: Roster["groups"]): void {
  if (stations.length < 1 || stations.length > LIMITS.stations) {
    throw new Error(`A net has 1 to ${LIMITS.stations} stations, not ${stations.length}.`);
  }
  const seen = new Set<string>();
  for (const name of [...stations, ...groups.map((group) => group.name)]) {
    if (!NAME.test(name)) {
      throw new Error(
        `"${name}" cannot be a name. Use up to 32 letters, digits, - and _, starting with a letter or digit.`,
      );
    }
    if (name === EVERYONE || name === "authority") throw new Error(`"${name}" is reserved. Choose another name.`);
    if (seen.has(name)) throw new Error(`"${name}" is used twice. Each station and group needs its own name.`);
    seen.add(name);
  }
}

const base64 = (bytes: Uint8Array): string => Buffer.from(bytes).toString("base64");
const binary = z.base64().transform((text): Uint8Array => Buffer.from(text, "base64"));
const key = binary.refine((bytes) => bytes.length === 32);
const fillFile = z.object({
  station: z.int(),
  sealSecret: key,
  signSecret: key,
  storeKey: key,
  netKey: key,
  authorityKey: key,
  roster: binary,
  rosterSignature: binary,
  check: z.string(),
});

function toFile(kind: string, fields: Record<string, number | string | Uint8Array>): string {
  const entries = Object.entries(fields).map(([name, value]) => [
    name,
    value instanceof Uint8Array ? base64(value) : value,
  ]);
  return `${JSON.stringify({ wilco: kind, format: FILL_FORMAT, ...Object.fromEntries(entries) }, null, 2)}\n`;
}

/** The roster vouches for every key but the store's, so the file carries a digest of that one. */
const storeKeyCheck = (storeKey: Uint8Array): string => base64(sha256(storeKey).subarray(0, 6));

export function formatFill(fill: Fill): string {
  const { station, sealSecret, signSecret, storeKey, netKey, authorityKey, signedRoster } = fill;
  const roster = { roster: signedRoster.bytes, rosterSignature: signedRoster.signature };
  const check = storeKeyCheck(storeKey);
  return toFile("fill", { station, sealSecret, signSecret, storeKey, netKey, authorityKey, ...roster, check });
}

export function formatAuthority({ secret, netKey, signedRoster }: Authority): string {
  return toFile("authority", { secret, netKey, roster: signedRoster.bytes, rosterSignature: signedRoster.signature });
}

/** Throws a clause that says what is wrong with the file, and never quotes it. */
export function parseFill(text: string): Fill {
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch {
    throw new Error("it is damaged, or is not a fill");
  }
  const kind = z.object({ wilco: z.literal("fill"), format: z.int() }).safeParse(json);
  if (!kind.success) throw new Error("it is not a fill");
  if (kind.data.format !== FILL_FORMAT) {
    throw new Error(`it has format ${kind.data.format}, and this release reads format ${FILL_FORMAT}`);
  }
  const parsed = fillFile.safeParse(json);
  if (!parsed.success) throw new Error("it is damaged");
  const { roster: bytes, rosterSignature: signature, check, ...keys } = parsed.data;
  const roster = openRoster({ bytes, signature }, keys.authorityKey);
  const member = roster.members.find(({ number }) => number === keys.station);
  const whole =
    member &&
    Buffer.compare(member.sealKey, publicKeyBytes("x25519", keys.sealSecret)) === 0 &&
    Buffer.compare(member.signKey, publicKeyBytes("ed25519", keys.signSecret)) === 0 &&
    Buffer.compare(roster.netKeyHash, sha256(keys.netKey)) === 0 &&
    check === storeKeyCheck(keys.storeKey);
  if (!whole) throw new Error("its keys do not match its roster");
  return { ...keys, signedRoster: { bytes, signature }, roster };
}
