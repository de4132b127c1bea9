// This folder follows wire.md and imports nothing of the gateway's, so a gap in the specification shows as a failure.

export type Value = number | string | Buffer | Value[];

export function must(holds: unknown, what: string): asserts holds {
  if (!holds) throw new Error(`wire.md requires ${what}`);
}

/** The value at `start`, and where it ends. */
export function readValue(bytes: Buffer, start = 0): [Value, number] {
  const [major, minor] = [bytes.readUInt8(start) >> 5, bytes[start] & 31];
  must([0, 2, 3, 4].includes(major) && minor < 28, "its subset of CBOR");
  let at = start + 1 + (minor < 24 ? 0 : 2 ** (minor - 24));
  const number = minor < 24 ? minor : parseInt(bytes.toString("hex", start + 1, at), 16);
  must(at + (major === 0 ? 0 : number) <= bytes.length, "whole values");
  if (major === 0) return [number, at];
  if (major === 2) return [bytes.subarray(at, at + number), at + number];
  if (major === 3) return [bytes.toString("utf8", at, at + number), at + number];
  const array: Value[] = [];
  while (array.length < number) [array[array.length], at] = readValue(bytes, at);
  return [array, at];
}

export function readSequence(bytes: Buffer): Value[] {
  const values: Value[] = [];
  for (let at = 0; at < bytes.length;) [values[values.length], at] = readValue(bytes, at);
  return values;
}

export function readAudience(value: Value): number[] {
  const stations = Buffer.isBuffer(value)
    ? [...Array(value.length * 8).keys()].filter((station) => (value[Math.floor(station / 8)] >> (station % 8)) & 1)
    : ([value].flat() as number[]);
  const ascending = stations.every((station, at) => station > (stations[at - 1] ?? 0) && station <= 4095);
  must(stations.length > 0 && ascending, "stations in ascending order");
  return stations;
}
