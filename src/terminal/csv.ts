/** A spreadsheet takes a cell for a formula by its first character, which some find after white space or in full width. */
const FORMULA = /^([\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20])/;
/** Some spreadsheets also end a cell at a semicolon or a tab. */
const NEEDS_QUOTES = /[",;\t\r\n]/;

function cellOf(text: string): string {
  const safe = FORMULA.test(text) ? `'${text}` : text;
  return NEEDS_QUOTES.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

/** One row as RFC 4180 has it. A cell that could be taken for a formula starts with an apostrophe. */
export const csvRow = (cells: string[]): string => `${cells.map(cellOf).join(",")}\r\n`;
