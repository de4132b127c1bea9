/**
 * The text that the bytes hold, or undefined if they are not UTF-8. A byte order mark at the start is left out, unless
 * the text must encode to the same bytes again.
 */
export function decodeUtf8(bytes: Uint8Array, { keepBom = false } = {}): string | undefined {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: keepBom }).decode(bytes);
  } catch {
    return undefined;
  }
}
