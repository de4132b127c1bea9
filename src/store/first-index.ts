/** A binary search for the first index at which `reached` is true. Returns `length` if there is none. */
export function firstIndex(length: number, reached: (index: number) => boolean): number {
  let low = 0;
  for (let high = length; low < high;) {
    const middle = (low + high) >> 1;
    if (reached(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}
