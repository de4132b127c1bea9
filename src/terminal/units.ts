const MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

export function day(isoTime: string): string {
  const date = new Date(isoTime);
  return `${date.getDate()} ${MONTHS[date.getMonth()]}`;
}

export function dayAndTime(isoTime: string): string {
  return `${day(isoTime)} ${new Date(isoTime).toTimeString().slice(0, 5)}`;
}

/** A word that a person can paste into a shell. */
export const shellWord = (word: string): string =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
