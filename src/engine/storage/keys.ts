/** Sorts after every key. */
export const END = "\x7f";

const HEX = Array.from({ length: 4096 }, (_, value) => value.toString(16).padStart(3, "0"));

/** A number below 2^48 as part of a key: fixed width, so that keys sort as the numbers do. */
export function keyOf(number: number, digits = 12): string {
  if (digits === 3) return HEX[number & 4095]!;
  const high = Math.floor(number / 2 ** 24);
  const low = number % 2 ** 24;
  return (HEX[high >> 12]! + HEX[high & 4095]! + HEX[low >> 12]! + HEX[low & 4095]!).slice(12 - digits);
}

export const numberOf = (key: string): number => parseInt(key, 16);

export const stationKey = (station: number): string => keyOf(station, 3);

/** A name as the first part of a key. The slash keeps one name from matching the start of a longer one. */
export const nameKey = (name: string): string => `${encodeURIComponent(name)}/`;
