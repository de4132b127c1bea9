/** Keeps a map or set within `most` entries, by dropping those that were added first. */
export function dropOldest<Key>(entries: Map<Key, unknown> | Set<Key>, most: number): void {
  while (entries.size > most) entries.delete(entries.keys().next().value!);
}
