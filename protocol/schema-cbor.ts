// wire.md, "Messages between gateways": a value that fits a schema, in the wire's subset of CBOR.
import { z } from "zod";
import { asArray, asOneOf, asUint, wide } from "./cbor.js";

type Schema = z.core.$ZodType;
type Fields = Record<string, unknown>;

const fieldsOf = (schema: z.ZodObject): [string, Schema][] => Object.entries<Schema>(schema.shape);

/** An object is the array of its fields, in the schema's order. A value that may be absent is an array of none or one. */
export function packBySchema(schema: Schema, value: unknown): unknown {
  if (schema instanceof z.ZodOptional) return value === undefined ? [] : [packBySchema(schema.unwrap(), value)];
  if (schema instanceof z.ZodNullable) return value === null ? [] : [packBySchema(schema.unwrap(), value)];
  if (schema instanceof z.ZodObject)
    return fieldsOf(schema).map(([name, field]) => packBySchema(field, (value as Fields)[name]));
  if (schema instanceof z.ZodArray) return asArray(value).map((each) => packBySchema(schema.element, each));
  if (schema instanceof z.ZodTuple) return schema.def.items.map((item, at) => packBySchema(item, asArray(value)[at]));
  if (schema instanceof z.ZodEnum) return schema.options.indexOf(value as string);
  return typeof value === "string" || value instanceof Uint8Array ? value : wide(Number(value));
}

/** Throws `Malformed` if the value has the wrong shape. The schema itself must still check the result. */
export function unpackBySchema(schema: Schema, value: unknown): unknown {
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodNullable) {
    const [inner] = asArray(value);
    if (inner !== undefined) return unpackBySchema(schema.unwrap(), inner);
    return schema instanceof z.ZodNullable ? null : undefined;
  }
  if (schema instanceof z.ZodObject) {
    const fields = fieldsOf(schema).map(([name, field], at) => [name, unpackBySchema(field, asArray(value)[at])]);
    return Object.fromEntries(fields.filter(([, field]) => field !== undefined));
  }
  if (schema instanceof z.ZodArray) return asArray(value).map((each) => unpackBySchema(schema.element, each));
  if (schema instanceof z.ZodTuple) return schema.def.items.map((item, at) => unpackBySchema(item, asArray(value)[at]));
  if (schema instanceof z.ZodEnum) return asOneOf(schema.options, value);
  if (schema instanceof z.ZodBoolean) return asOneOf([false, true], value);
  return schema instanceof z.ZodString || schema instanceof z.ZodCustom ? value : asUint(value);
}
