import { aessiv } from "@noble/ciphers/aes.js";
import { expect, test } from "vitest";
import { aesSiv } from "../../../protocol/aes-siv.js";
import { SeededRandom } from "../../../src/sim/index.js";
import { unhex } from "../../rigs/protocol/hex.js";

test("it gives RFC 5297's example A.1", () => {
  const key = unhex("fffefdfcfbfaf9f8f7f6f5f4f3f2f1f0f0f1f2f3f4f5f6f7f8f9fafbfcfdfeff");
  const sealed = aesSiv(key).seal(
    unhex("101112131415161718191a1b1c1d1e1f2021222324252627"),
    unhex("112233445566778899aabbccddee"),
  );
  expect(sealed.toString("hex")).toBe("85632d07c6e8f37f950acd320a2ecc9340c02b9690c4dc04daef7f6afe5c");
});

test("it agrees with another implementation at every length, changes no input, and opens nothing altered", () => {
  const random = new SeededRandom(1);
  for (const length of [...Array.from({ length: 70 }, (_, n) => n), 4096, 70_001]) {
    for (const associatedBytes of [0, 1, 15, 16, 17, 32]) {
      const [key, associated, plain] = [random.pick([32, 64]), associatedBytes, length].map((bytes) =>
        Buffer.from(random.bytes(bytes)),
      );
      const siv = aesSiv(key);
      const sealed = siv.seal(associated, plain);
      expect(sealed.equals(aessiv(key, associated).encrypt(plain))).toBe(true);
      expect(siv.open(associated, sealed).equals(plain)).toBe(true);
      expect(() => siv.open(Buffer.concat([associated, unhex("00")]), sealed)).toThrow("the seal");
      expect(() => siv.open(associated, sealed.subarray(0, -1))).toThrow("the seal");
      sealed[random.integer(0, sealed.length - 1)] ^= 1 << random.integer(0, 7);
      expect(() => siv.open(associated, sealed)).toThrow("the seal");
    }
  }
});
