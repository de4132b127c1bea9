import fc from "fast-check";
import { expect, test } from "vitest";
import { decodeKissData, encodeKiss, FEND } from "../../../firmware-bridge/kiss/kiss-framing.js";
import { Splitter } from "../../../firmware-bridge/stream/splitter.js";
import { cobsOverhead, decodeCobsFrame, encodeCobsFrame } from "../../../firmware-bridge/transparent/cobs-framing.js";
import { hex, unhex } from "../../rigs/protocol/hex.js";

const awkwardByte = fc.oneof(fc.constantFrom(0, 0xc0, 0xdb, 0xdc, 0xdd, 0xff), fc.nat(255));
const frame = fc.array(awkwardByte, { minLength: 1, maxLength: 600, size: "max" }).map((all) => Uint8Array.from(all));

function receive(stream: Uint8Array, chunkBytes: number, delimiter: number, decode: typeof decodeKissData) {
  const splitter = new Splitter(delimiter, 1300);
  const frames: (Uint8Array | undefined)[] = [];
  for (let at = 0; at < stream.length; at += chunkBytes) {
    splitter.push(stream.subarray(at, at + chunkBytes), (piece) => frames.push(decode(piece)));
  }
  return frames.filter((frame) => frame !== undefined).map(hex);
}

test("known bytes", () => {
  expect(hex(encodeKiss(0, unhex("68 c0 db 69")))).toBe("c00068dbdcdbdd69c0");
  // cbf43926 is CRC-32's published check value, for "123456789".
  expect(hex(encodeCobsFrame(Buffer.from("123456789")))).toBe("000e313233343536373839cbf4392600");
});

test("KISS frames survive any chunking", () => {
  fc.assert(
    fc.property(fc.array(frame), fc.integer({ min: 1, max: 700 }), (frames, chunkBytes) => {
      const stream = Buffer.concat(frames.map((frame) => encodeKiss(0, frame)));
      expect(receive(stream, chunkBytes, FEND, decodeKissData)).toEqual(frames.map(hex));
    }),
  );
});

test("KISS commands, other ports, empty frames, bad escapes and endless frames are skipped", () => {
  const stream = unhex(`c0c0 0601 c0 1055 c0 00 c0 00db01 c0 0011db c0 00${"55".repeat(5000)} c0 00aa c0`);
  expect(receive(stream, 7, FEND, decodeKissData)).toEqual(["aa"]);
});

test("transparent frames survive any chunking and any noise between them", () => {
  const noise = fc.uint8Array({ maxLength: 2000, size: "max" });
  fc.assert(
    fc.property(fc.array(fc.tuple(noise, frame)), fc.integer({ min: 1, max: 700 }), (parts, chunkBytes) => {
      const stream = Buffer.concat(parts.flatMap(([noise, frame]) => [noise, encodeCobsFrame(frame)]));
      expect(receive(stream, chunkBytes, 0, decodeCobsFrame)).toEqual(parts.map(([, frame]) => hex(frame)));
    }),
  );
});

test("frames with no zero, the worst case, round-trip at every length within the stated overhead", () => {
  for (let length = 1; length < 800; length++) {
    const frame = Buffer.alloc(length, 0x55);
    const encoded = encodeCobsFrame(frame);
    expect(encoded.length).toBeLessThanOrEqual(length + cobsOverhead(length));
    expect(receive(encoded, 1000, 0, decodeCobsFrame)).toEqual([hex(frame)]);
  }
});

test("a bit error costs its own frame and no other", () => {
  const [before, hit, after] = ["0100", "02000300ff", "04"].map((text) => encodeCobsFrame(unhex(text)));
  for (let bit = 8; bit < (hit!.length - 1) * 8; bit++) {
    const damaged = Buffer.from(hit!);
    damaged[bit >> 3]! ^= 1 << (bit & 7);
    expect(receive(Buffer.concat([before!, damaged, after!]), 3, 0, decodeCobsFrame)).toEqual(["0100", "04"]);
  }
});
