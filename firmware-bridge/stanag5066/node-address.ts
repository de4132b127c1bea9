const DOTTED = /^(\d{1,2})\.(\d{1,3})\.(\d{1,3})\.(\d{1,3})$/;
/** Three bits that say the address has all seven nibbles. */
const FULL_LENGTH = 0xe0;
const GROUP = 0x10;

/** The four bytes for `1.2.3.4`. An address has 28 bits, so its first number ends at 15. */
export function encodeNodeAddress(text: string, isGroup: boolean): Uint8Array | undefined {
  const [first, ...rest] = DOTTED.exec(text)?.slice(1).map(Number) ?? [];
  if (first === undefined || first > 15 || rest.some((part) => part > 255)) return undefined;
  return Uint8Array.of(FULL_LENGTH | (isGroup ? GROUP : 0) | first, ...rest);
}
