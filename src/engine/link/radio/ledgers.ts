import type { Table } from "../../storage/index.js";
import type { AirtimeUse, Ledger } from "../tables.js";

/** The longest window that a link can have. */
const MAX_WINDOW_MS = 24 * 3_600_000;
/** A radio has sent all its frames this long after its link has gone. */
const DRAINED_MS = 60_000;

export const keyOfLedger = (link: string, radio: string | undefined): string =>
  [link, ...(radio === undefined ? [] : [radio])].map(encodeURIComponent).join("@");

function parse(key: string): { key: string; link: string; radio: string | undefined } {
  const [link = "", radio] = key.split("@");
  return { key, link: decodeURIComponent(link), radio };
}

/**
 * The other ledgers that count against a link: ledgers with its name or its radio, and ledgers of links that are gone,
 * unless another link has their radio now. The link may be one of those, with a new name and address.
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

/** Deletes the old ledgers that no other link keeps. This is done for any link that comes up. */
export function releaseLedgers(table: Table<Ledger>, otherLinks: readonly string[], poweredMs: number): void {
  for (const { key, link } of table.keys().map(parse))
    if (!otherLinks.includes(link)) settleLedger(table, key, poweredMs, DRAINED_MS);
}

/** Returns a copy of a ledger's uses. A reserve is booked as used until `overInMs` from now. An old ledger goes. */
export function settleLedger(table: Table<Ledger>, key: string, poweredMs: number, overInMs: number): AirtimeUse[] {
  const { reserveMs = 0, uses = [] } = table.get(key) ?? {};
  const untilMs = Math.max(Math.ceil(poweredMs + overInMs), uses.at(-1)?.untilMs ?? 0);
  const settled = reserveMs > 0 ? [...uses, { untilMs, usedMs: reserveMs }] : uses;
  if (reserveMs > 0) table.put(key, { reserveMs: 0, uses: settled });
  else if (uses.length > 0 && uses.every((use) => use.untilMs + MAX_WINDOW_MS < poweredMs)) table.delete(key);
  return structuredClone(settled);
}
