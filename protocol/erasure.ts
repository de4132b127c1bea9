// wire.md, "Repair". A systematic Cauchy Reed-Solomon code over GF(256).
// A block of k source symbols is numbered 0 to k - 1, and its repair symbols k to 255.

export const SYMBOLS = 256;

const PRODUCT = new Uint8Array(256 * 256);
const INVERSE = new Uint8Array(256);
{
  const power = new Uint8Array(255);
  for (let exponent = 0, value = 1; exponent < 255; exponent++) {
    power[exponent] = value;
    value = (value << 1) ^ (value & 0x80 ? 0x11d : 0);
  }
  for (let a = 0; a < 255; a++) {
    INVERSE[power[a]!] = power[(255 - a) % 255]!;
    for (let b = 0; b < 255; b++) PRODUCT[power[a]! * 256 + power[b]!] = power[(a + b) % 255]!;
  }
}

const coefficient = (repair: number, source: number): number => INVERSE[repair ^ source]!;

function addMultiple(target: Uint8Array, source: Uint8Array, factor: number): void {
  const row = factor * 256;
  for (let at = 0; at < source.length; at++) target[at]! ^= PRODUCT[row + source[at]!]!;
}

/** A source shorter than `length` counts as padded with zeros. */
export function repairSymbol(sources: readonly Uint8Array[], symbol: number, length: number): Uint8Array {
  const repair = new Uint8Array(length);
  sources.forEach((source, at) => addMultiple(repair, source, coefficient(symbol, at)));
  return repair;
}

/** Fills the gaps in `sources`, given at least as many repair symbols as gaps. */
export function recover(
  sources: readonly (Uint8Array | undefined)[],
  repairs: ReadonlyMap<number, Uint8Array>,
): Uint8Array[] {
  const gaps = sources.flatMap((source, at) => (source ? [] : [at]));
  // Each row is an equation: the gaps' coefficients, then the repair symbol less the sources that are known.
  const rows = [...repairs].slice(0, gaps.length).map(([symbol, repair]) => {
    const row = new Uint8Array(gaps.length + repair.length);
    row.set(gaps.map((gap) => coefficient(symbol, gap)));
    const value = row.subarray(gaps.length);
    value.set(repair);
    sources.forEach((source, at) => source && addMultiple(value, source, coefficient(symbol, at)));
    return row;
  });
  // Every square part of a Cauchy matrix is invertible, so no pivot is zero.
  rows.forEach((pivot, column) => {
    const scale = INVERSE[pivot[column]!]! * 256;
    for (let at = column; at < pivot.length; at++) pivot[at] = PRODUCT[scale + pivot[at]!]!;
    for (const row of rows) if (row !== pivot) addMultiple(row, pivot, row[column]!);
  });
  return sources.map((source, at) => source ?? rows[gaps.indexOf(at)]!.subarray(gaps.length));
}
