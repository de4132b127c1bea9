export interface Slice {
  index: number;
  bytes: Buffer;
}

function times(a: number, b: number): number {
  let product = 0;
  for (; b > 0; b >>= 1, a = a & 0x80 ? (a << 1) ^ 0x11d : a << 1) if (b & 1) product ^= a;
  return product;
}

const ELEMENTS = [...Array(256).keys()];
const INVERSES = ELEMENTS.map((a) => ELEMENTS.findIndex((b) => times(a, b) === 1));

/** From distinct slices of one length. Undefined while a block has too few. */
export function joinSlices(size: number, slices: Slice[]): Buffer | undefined {
  const sources = Math.ceil(size / slices[0].bytes.length);
  const blocks = Math.ceil(sources / 128);
  const pieces: Buffer[] = [];
  for (let block = 0; block < blocks; block++) {
    const k = Math.ceil((sources - block) / blocks);
    const own = slices.filter(({ index }) => index % blocks === block).slice(0, k);
    if (own.length < k) return undefined;
    const rows = own.map(({ index, bytes }) => [...weights(Math.floor(index / blocks), k), ...bytes]);
    solve(rows).forEach((row, symbol) => (pieces[symbol * blocks + block] = Buffer.from(row.slice(k))));
  }
  return Buffer.concat(pieces, size);
}

/** How much of each source a symbol holds. */
function weights(symbol: number, k: number): number[] {
  return ELEMENTS.slice(0, k).map((source) => (symbol < k ? Number(symbol === source) : INVERSES[symbol ^ source]));
}

function solve(rows: number[][]): number[][] {
  for (let column = 0; column < rows.length; column++) {
    const found = rows.findIndex((row, at) => at >= column && row[column] !== 0);
    const [unscaled] = rows.splice(found, 1);
    const pivot = unscaled.map((value) => times(value, INVERSES[unscaled[column]]));
    rows = rows.map((row) => row.map((value, at) => value ^ times(pivot[at], row[column])));
    rows.splice(column, 0, pivot);
  }
  return rows;
}
