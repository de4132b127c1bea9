import { z } from "zod";

const FORMAT = 1;

export const binary = z.base64().transform((text): Uint8Array => Buffer.from(text, "base64"));
export const secretKey = binary.refine((bytes) => bytes.length === 32);

/** How a key file holds a signed roster. */
export const rosterFields = { roster: binary, rosterSignature: binary };

/** Returns the fields of `value` that the schema names, in the schema's order. */
export const fieldsOf = (schema: z.ZodObject, value: Record<string, unknown>): object =>
  Object.fromEntries(Object.keys(schema.shape).map((name) => [name, value[name]]));

/** Returns the JSON that fills, updates and the authority are kept in. Bytes are in base64. */
export function formatKeyFile(kind: string, fields: object): string {
  function inBase64(this: Record<string, unknown>, name: string, value: unknown): unknown {
    const original = this[name];
    return original instanceof Uint8Array ? Buffer.from(original).toString("base64") : value;
  }
  return `${JSON.stringify({ wilco: kind, format: FORMAT, ...fields }, inBase64, 2)}\n`;
}

/** Throws a clause that says what is wrong with the file, and never quotes it. `called` is, for example, "a fill". */
export function parseKeyFile<T>(text: string, kind: string, called: string, fields: z.ZodType<T>): T {
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch {
    throw new Error(`it is damaged, or is not ${called}`);
  }
  const head = z.object({ wilco: z.literal(kind), format: z.int() }).safeParse(json);
  if (!head.success) throw new Error(`it is not ${called}`);
  if (head.data.format !== FORMAT)
    throw new Error(`it has format ${head.data.format}, and this release reads format ${FORMAT}`);
  const parsed = fields.safeParse(json);
  if (!parsed.success) throw new Error("it is damaged");
  return parsed.data;
}
