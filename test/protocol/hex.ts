export const hex = (bytes: Uint8Array): string => Buffer.from(bytes).toString("hex");
export const unhex = (text: string): Buffer => Buffer.from(text, "hex");

/** A value as vectors.json shows it: bytes in hex, and no absent fields. */
export function toJson(value: unknown) {
  return JSON.parse(
    JSON.stringify(value, function (this: Record<string, unknown>, key, shown) {
      const original = this[key];
      return original instanceof Uint8Array ? hex(original) : shown;
    }),
  );
}

/** The reverse, for frames and records. */
export function fromJson(value: unknown) {
  return JSON.parse(JSON.stringify(value), (key, shown) =>
    key === "bytes" || key === "parcel" ? unhex(shown) : shown,
  );
}
