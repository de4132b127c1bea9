import { createCipheriv } from "node:crypto";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { encode, itemEnd, Malformed } from "../../../protocol/cbor.js";
import { openHop, sealHop } from "../../../protocol/hop-seal.js";
import { deriveKey } from "../../../protocol/keys.js";
import {
  openParcel,
  readParcelHeader,
  sealParcel,
  type ParcelHeader,
  type ParcelKeys,
} from "../../../protocol/parcel.js";
import { bytesOf, upTo } from "../../rigs/protocol/arbitraries.js";
import { check } from "../../rigs/seeds/check.js";
import { hex } from "../../rigs/protocol/hex.js";
import { seededNet } from "../../rigs/protocol/net.js";

const { hop, keysOf } = seededNet("seals");
const anotherNet = seededNet("another net");
const [HQ, ALPHA, BRAVO, CHARLIE, DELTA] = [1, 2, 3, 4, 5];
const SEED = Buffer.alloc(16, 7);
const ORDER = Buffer.from("hold the bridge");
const FORGERY = Buffer.from("blow the bridge");
const WRAP_BYTES = 32;

const common = { precedence: 3, overtakes: false, codec: 0, from: HQ };
const ONE = { ...common, to: [ALPHA] };
const SEVERAL = { ...common, to: [ALPHA, BRAVO] };
const EVERYONE = { ...common, to: [ALPHA, BRAVO, CHARLIE], generation: 0 };

const seal = (header: ParcelHeader, content = ORDER, keys: ParcelKeys = keysOf(header.from)) =>
  Buffer.from(sealParcel(header, content, keys, () => SEED));
const open = (parcel: Uint8Array, keys: ParcelKeys) => openParcel(parcel, readParcelHeader(parcel), keys);

function withHeader(parcel: Buffer, { codec, precedence, from, to, generation }: ParcelHeader): Buffer {
  const fields = [codec * 8 + precedence, from, to, generation].filter((field) => field !== undefined);
  return Buffer.concat([encode(fields), parcel.subarray(itemEnd(parcel, 0))]);
}

function flipped(bytes: Uint8Array, at: number): Buffer {
  const changed = Buffer.from(bytes);
  changed[at] ^= 1 << (at % 8);
  return changed;
}

describe.each<[string, ParcelHeader]>([
  ["one recipient", ONE],
  ["several", SEVERAL],
  ["everyone", EVERYONE],
])("the seal for %s", (_, header) => {
  const parcel = seal(header);

  test("opens at each recipient", () => {
    check(
      fc.property(bytesOf(0, 200), upTo(3), upTo(255), fc.boolean(), (content, precedence, codec, overtakes) => {
        const sealed = seal({ ...header, precedence, codec, overtakes }, content);
        expect(readParcelHeader(sealed)).toEqual({ ...header, precedence, codec, overtakes });
        for (const station of header.to) expect(hex(open(sealed, keysOf(station)))).toBe(hex(content));
      }),
      40,
    );
  });

  test("hides the content", () => {
    expect(parcel.includes("bridge")).toBe(false);
  });

  test("refuses a change to any byte, and any shortening", () => {
    // The last wrap is bravo's, and means nothing to alpha.
    const guardedBytes = parcel.length - (header === SEVERAL ? WRAP_BYTES : 0);
    for (let at = 0; at < parcel.length; at++) {
      const keys = keysOf(at < guardedBytes ? ALPHA : BRAVO);
      expect(() => open(flipped(parcel, at), keys), `byte ${at}`).toThrow(Malformed);
      expect(() => open(parcel.subarray(0, at), keys), `${at} bytes`).toThrow(Malformed);
    }
  });

  test("refuses a station that is no recipient, even if it is written in", () => {
    const redirected = withHeader(parcel, { ...header, to: [...header.to.slice(0, -1), DELTA] });
    expect(() => open(parcel, keysOf(DELTA))).toThrow(Malformed);
    expect(() => open(redirected, keysOf(DELTA))).toThrow(Malformed);
    expect(() => open(parcel, anotherNet.keysOf(ALPHA))).toThrow(Malformed);
  });

  test("refuses a parcel that is reflected to its sender", () => {
    const turned = withHeader(parcel, { ...header, from: ALPHA, to: [HQ, ...header.to.slice(1)] });
    expect(() => open(parcel, keysOf(HQ))).toThrow(Malformed);
    expect(() => open(turned, keysOf(HQ))).toThrow(Malformed);
  });

  test("refuses what another member seals in the sender's name", () => {
    const bravo = keysOf(BRAVO);
    const posing = Object.assign(Object.create(bravo), { pair: (_: number, to: number) => bravo.pair(BRAVO, to) });
    expect(() => open(seal(header, FORGERY, posing), keysOf(ALPHA))).toThrow(Malformed);
  });
});

test("a co-recipient that knows the seed cannot put other content under the sender's wraps", () => {
  const parcel = seal(SEVERAL);
  const cipher = () => createCipheriv("aes-256-ctr", deriveKey("content", SEED, keysOf(BRAVO).net), Buffer.alloc(16));
  const holding = (content: Buffer) =>
    Buffer.concat([parcel.subarray(0, itemEnd(parcel, 0)), cipher().update(content), parcel.subarray(-2 * WRAP_BYTES)]);
  expect(hex(open(holding(ORDER), keysOf(ALPHA)))).toBe(hex(ORDER));
  expect(() => open(holding(FORGERY), keysOf(ALPHA))).toThrow(Malformed);
});

test("a member that holds the net key cannot put other content under the sender's signature", () => {
  const unsigned = seal(EVERYONE, FORGERY, keysOf(BRAVO)).subarray(0, -64);
  expect(() => open(Buffer.concat([unsigned, seal(EVERYONE).subarray(-64)]), keysOf(ALPHA))).toThrow(Malformed);
});

test("the hop seal refuses a change to any byte, and another net's key", () => {
  const frame = sealHop(hop, { version: 2, generation: 0, station: HQ, counter: 9n }, ORDER);
  expect(openHop(hop, frame)).toEqual(ORDER);
  expect(openHop(anotherNet.hop, frame)).toBeUndefined();
  for (const at of frame.keys()) expect(openHop(hop, flipped(frame, at)), `byte ${at}`).toBeUndefined();
});
