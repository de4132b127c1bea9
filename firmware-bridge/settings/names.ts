const fold = (name: string): string =>
  name
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[\s_-]/g, "");

/** `bitRate`, `bitrate` and `BIT_RATE` are one name. */
export const sameName = (a: string, b: string): boolean => fold(a) === fold(b);

/** "Did you mean ...?" if one of the names is near, else the list of them. */
export function suggest(typed: string, names: string[]): string {
  const nearest = nearestName(typed, names);
  return nearest ? `Did you mean "${nearest}"?` : `Choose from: ${names.join(", ")}.`;
}

export function nearestName(typed: string, names: string[]): string | undefined {
  const wrong = fold(typed);
  const distanceTo = (name: string): number =>
    Math.min(wrong.length, name.length) >= 3 && (name.includes(wrong) || wrong.startsWith(name))
      ? 1
      : editDistance(wrong, name);
  const [nearest] = names
    .map((name) => ({ name, distance: distanceTo(fold(name)) }))
    .sort((a, b) => a.distance - b.distance);
  return nearest && nearest.distance <= Math.max(1, Math.floor(wrong.length / 3)) ? nearest.name : undefined;
}

/** Letters added, dropped, changed or swapped with a neighbour. */
function editDistance(a: string, b: string): number {
  let earlier: number[] = [];
  let previous = Array.from({ length: b.length + 1 }, (_, j) => j);
  for (let i = 1; i <= a.length; i++) {
    const row = [i];
    for (let j = 1; j <= b.length; j++) {
      const changed = previous[j - 1]! + (a[i - 1] === b[j - 1] ? 0 : 1);
      const swapped = i > 1 && j > 1 && a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1] ? earlier[j - 2]! + 1 : Infinity;
      row.push(Math.min(previous[j]! + 1, row[j - 1]! + 1, changed, swapped));
    }
    [earlier, previous] = [previous, row];
  }
  return previous[b.length]!;
}
