import { decodeSequence, encodeSequence, Malformed } from "../../../protocol/cbor.js";
import type { SeededRandom } from "../../../src/sim/seeded-random.js";

/** Delimiters, escapes, and CBOR's heads for long and endless things. */
const BYTES = [0, 1, 0x0a, 0x0d, 0x1b, 0x22, 0x5b, 0x5c, 0x7f, 0x80, 0x90, 0x9f, 0xc0, 0xd8, 0xdb, 0xeb, 0xfb, 0xff];
const EDGES = [0, 1, 2, 3, 24, 255, 256, 4095, 4096, 65_535, 65_536, 2 ** 24, 2 ** 32 - 1, 2 ** 32, 2 ** 48 - 1];
const ODDITIES = [-1, 1.5, 2 ** 53, null, true, "", "all", "\0", "\ufeff", "é".repeat(64), "x".repeat(257), [], [[]]];

/** One of the samples, with a few bytes changed, cut, repeated or taken from another. Now and then it is left whole. */
export function mutateBytes(random: SeededRandom, samples: readonly Uint8Array[]): Buffer {
  let bytes = Buffer.from(random.pick(samples));
  for (let edits = random.pick([0, 1, 1, 1, 1, 2, 2, 3, 5, 12]); edits > 0; edits--) {
    const at = random.integer(0, bytes.length);
    const put = (removed: number, added: Uint8Array) =>
      Buffer.concat([bytes.subarray(0, at), added, bytes.subarray(at + removed)]);
    bytes = random.pick([
      () => put(1, Buffer.of((bytes[at] ?? 0) ^ (1 << random.integer(0, 7)))),
      () => put(1, Buffer.of((bytes[at] ?? 0) + random.pick([1, -1]))),
      () => put(random.integer(0, 1), Buffer.of(random.pick(BYTES))),
      () => put(random.integer(0, 8), random.bytes(random.integer(0, 8))),
      () => put(random.integer(0, 8), random.pick(samples).subarray(random.integer(0, 40), random.integer(0, 200))),
      () => put(0, Buffer.alloc(random.pick([3, 30, 300, 3000]), Buffer.of(...bytes.subarray(at, at + 2), 0x81))),
      () => put(0, Buffer.alloc(random.pick([3, 70, 3000]), bytes[at])),
      () => put(bytes.length, Buffer.of()),
    ])();
  }
  return bytes;
}

/** A copy with one part changed, mostly to the edge of some range. */
export function mutateValue(random: SeededRandom, value: unknown): unknown {
  if (Array.isArray(value) && value.length > 0 && random.chance(0.95)) {
    const at = random.integer(0, value.length - 1);
    if (random.chance(0.9)) return value.with(at, mutateValue(random, value[at]));
    return random.chance(0.5) ? value.toSpliced(at, 1) : value.toSpliced(at, 0, random.pick(value));
  }
  if (value?.constructor === Object && random.chance(0.95)) {
    const [name, member] = random.pick(Object.entries(value)) ?? ["__proto__", {}];
    return { ...value, [name]: random.chance(0.1) ? undefined : mutateValue(random, member) };
  }
  if (random.chance(0.2)) return random.pick<unknown>([...ODDITIES, ...EDGES]);
  if (value instanceof Uint8Array) return mutateBytes(random, [value]);
  if (typeof value === "string") return mutateBytes(random, [Buffer.from(value)]).toString();
  if (typeof value === "boolean") return !value;
  return random.chance(0.5) ? random.pick(EDGES) : random.integer(0, 12);
}

/** Mostly good CBOR still, which gets past the check that stops most changed bytes. */
export function mutateCbor(random: SeededRandom, samples: readonly Uint8Array[]): Uint8Array {
  if (random.chance(0.3)) return mutateBytes(random, samples);
  const sample = random.pick(samples);
  try {
    let values: unknown = decodeSequence(sample);
    for (let edits = random.integer(1, 3); edits > 0; edits--) values = mutateValue(random, values);
    return encodeSequence(Array.isArray(values) ? values : [values]);
  } catch (error) {
    if (error instanceof Malformed) return mutateBytes(random, [sample]);
    throw error;
  }
}

export function mutateJson(random: SeededRandom, samples: readonly unknown[]): Buffer {
  const sample = random.pick(samples);
  if (random.chance(0.4)) return mutateBytes(random, [Buffer.from(JSON.stringify(sample))]);
  return Buffer.from(JSON.stringify(mutateValue(random, sample)));
}
