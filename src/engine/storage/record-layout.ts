/** How a value is written without the names of its fields. */
export interface RecordLayout<Value> {
  pack(this: void, value: Value): unknown;
  unpack(this: void, packed: unknown): Value;
}

/** Null for a field that is written as it is. */
type Fields<Value> = { [Name in keyof Required<Value>]: RecordLayout<NonNullable<Value[Name]>> | null };

export const asIs = <Value,>(): RecordLayout<Value> => ({
  pack: (value) => value,
  unpack: (packed) => packed as Value,
});

export const listOf = <Value,>(form: RecordLayout<Value>): RecordLayout<Value[]> => ({
  pack: (values) => values.map(form.pack),
  unpack: (packed) => (packed as unknown[]).map(form.unpack),
});

/**
 * An object as the list of its values, up to the last that it has. Stores depend on the order of `fields`, so a new
 * one goes at the end.
 */
export function structOf<Value extends object>(fields: Fields<Value>): RecordLayout<Value> {
  const names = Object.keys(fields) as (keyof Value)[];
  const forms = Object.values<RecordLayout<unknown> | null>(fields);
  return {
    pack(value) {
      let length = names.length;
      while (length > 0 && value[names[length - 1]!] === undefined) length--;
      const packed = new Array<unknown>(length);
      for (let at = 0; at < length; at++) {
        const field = value[names[at]!];
        packed[at] = field !== undefined && forms[at] ? forms[at]!.pack(field) : field;
      }
      return packed;
    },
    unpack(packed) {
      const value: Partial<Record<keyof Value, unknown>> = {};
      (packed as unknown[]).forEach((field, at) => {
        if (field !== undefined) value[names[at]!] = forms[at] ? forms[at].unpack(field) : field;
      });
      return value as Value;
    },
  };
}
