/** Splits lists such as "hq, alpha" into their names. */
export function splitNames(...lists: string[]): string[] {
  return lists
    .flatMap((list) => list.split(","))
    .map((name) => name.trim())
    .filter((name) => name !== "");
}
