export function day(isoTime: string): string {
  const [, month, date] = new Date(isoTime).toDateString().split(" ");
  return `${Number(date)} ${month}`;
}

export function dayAndTime(isoTime: string): string {
  return `${day(isoTime)} ${new Date(isoTime).toTimeString().slice(0, 5)}`;
}

/** A word that a person can paste into a shell. */
export const shellWord = (word: string): string =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
