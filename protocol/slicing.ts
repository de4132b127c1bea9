// wire.md, "Slices". Slice i is symbol floor(i / blocks) of block i mod blocks, so a fade is spread over the blocks.
import { repairSymbol, SYMBOLS } from "./erasure.js";

export const MIN_SLICE_BYTES = 8;
/** This limit leaves each block at least as many repair symbols as source symbols. */
const MAX_BLOCK_SOURCES = SYMBOLS / 2;

export interface Slicing {
  size: number;
  sliceBytes: number;
  sources: number;
  blocks: number;
}

export function slicing(size: number, sliceBytes: number): Slicing {
  const sources = Math.ceil(size / sliceBytes);
  return { size, sliceBytes, sources, blocks: Math.ceil(sources / MAX_BLOCK_SOURCES) };
}

export const symbolCount = ({ blocks }: Slicing): number => blocks * SYMBOLS;

/** How many source slices each block has. */
export function blockSizes({ sources, blocks }: Slicing): number[] {
  return Array.from({ length: blocks }, (_, block) => Math.ceil((sources - block) / blocks));
}

/** Views of a block's source slices. The parcel's last one may be short. */
export function blockSources(
  parcel: Uint8Array,
  { sources, blocks, sliceBytes }: Slicing,
  block: number,
): Uint8Array[] {
  const views: Uint8Array[] = [];
  for (let index = block; index < sources; index += blocks) {
    views.push(parcel.subarray(index * sliceBytes, (index + 1) * sliceBytes));
  }
  return views;
}

export function cutSlice(parcel: Uint8Array, cut: Slicing, index: number): Uint8Array {
  const { sources, blocks, sliceBytes } = cut;
  if (index >= sources)
    return repairSymbol(blockSources(parcel, cut, index % blocks), Math.floor(index / blocks), sliceBytes);
  const source = parcel.subarray(index * sliceBytes, (index + 1) * sliceBytes);
  return source.length === sliceBytes ? source : Buffer.concat([source], sliceBytes);
}
