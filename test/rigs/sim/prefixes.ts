import { NAMED_TABLES } from "../../../src/engine/recovery/tables.js";

/** Each table's key prefix, by the table's name. */
export const PREFIXES = Object.fromEntries(NAMED_TABLES.map(([name, { prefix }]) => [name, prefix]));
