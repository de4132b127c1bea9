import { WilcoError, type Info, type Precedence } from "../../client/index.js";

export const BATCH_RECORDS = 512;
export const BATCH_BYTES = 4 * 1024 * 1024;

const PASSING_REFUSALS: readonly string[] = [
  "store_full",
  "store_failed",
  "busy",
  "internal",
  "out_of_order",
  "closed",
  "forbidden",
];

export interface SendTerms {
  topic: string;
  precedence: Precedence;
  ttlMs?: number;
}

/** Whether a refusal is about the gateway, and would meet any other message too. */
export const isPassing = (error: unknown): boolean =>
  error instanceof WilcoError && PASSING_REFUSALS.includes(error.code);

/** A key belongs to one row, so a conflict means that the row was handed over before a crash, and edited or given another ttl since. */
export function idOrRefusal(error: WilcoError): { id: string } | WilcoError {
  return error.code === "key_conflict" && error.id !== undefined ? { id: error.id } : error;
}

export const namesIn = (recipient: string): string[] => recipient.split(",").map((name) => name.trim());

/** The stations that a record's recipient stands for today. */
export function stationsIn({ name: self, stations, groups }: Info, recipient: string): string[] {
  const named = namesIn(recipient.toLowerCase()).flatMap((name) => {
    const members = name === "all" ? stations : Object.hasOwn(groups, name) ? groups[name] : undefined;
    return members?.filter((member) => member !== self) ?? [name];
  });
  return stations.filter((station) => named.includes(station));
}

/** With no names given, every station is among them. */
export const isAmong = (station: string, names: string[] | undefined): boolean =>
  names?.some((name) => name.toLowerCase() === station) ?? true;
