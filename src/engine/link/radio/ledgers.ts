import type { Table } from "../../storage/index.js";
import type { Ledger } from "../tables.js";

/** The `untilMs` of a first entry that is a reserve: airtime that may have been used at any time since it was stored. */
export const RESERVED = Infinity;
/** The longest window that a link can have. */
const KEPT_MS = 24 * 3_600_000;
/** What a radio was given before its link went has left it by then. */
const DRAINED_MS = 60_000;

export const keyOfLedger = (link: string, radio: string | undefined): string =>
  [link, ...(radio === undefined ? [] : [radio])].map(encodeURIComponent).join("@");

function parse(key: string): { key: string; link: string; radio: string | undefined } {
  const [link = "", radio] = key.split("@");
  return { key, link: decodeURIComponent(link), radio };
}

/**
 * The other ledgers that count against a link: those with its name or its radio, and those of links that are gone,
 * unless another link has their radio now. It may be one of those links, with a new name and a new address.
 */
export function inheritedKeys(keys: string[], ownKey: string, links: readonly string[]): string[] {
  const own = parse(ownKey);
  const others = keys.filter((key) => key !== ownKey).map(parse);
  const taken = others.flatMap(({ link, radio }) => (link !== own.link && links.includes(link) ? (radio ?? []) : []));
  return others
    .filter(
      ({ link, radio }) =>
        link === own.link ||
        (radio !== undefined && radio === own.radio) ||
        !(links.includes(link) || (radio !== undefined && taken.includes(radio))),
    )
    .map(({ key }) => key);
}

/** For a link that comes up, with or without a duty cycle: deletes the old ledgers that no other link keeps. */
export function releaseLedgers(table: Table<Ledger>, otherLinks: readonly string[], poweredMs: number): void {
  for (const { key, link } of table.keys().map(parse))
    if (!otherLinks.includes(link)) settledLedger(table, key, poweredMs, DRAINED_MS);
}

/** A copy of a stored ledger. Its reserve is booked as used until `overInMs` from now, and one that is too old is deleted. */
export function settledLedger(table: Table<Ledger>, key: string, poweredMs: number, overInMs: number): Ledger {
  let ledger = table.get(key) ?? [];
  const [first, ...rest] = ledger;
  if (first?.untilMs === RESERVED) {
    const untilMs = Math.max(Math.ceil(poweredMs + overInMs), rest.at(-1)?.untilMs ?? 0);
    table.put(key, (ledger = [...rest, { untilMs, usedMs: first.usedMs }]));
  } else if (first && ledger.every(({ untilMs }) => untilMs + KEPT_MS < poweredMs)) table.delete(key);
  return ledger.map((entry) => ({ ...entry }));
}
