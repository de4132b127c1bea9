/** Takes turns among some keys. */
export class RoundRobin<Key> {
  private readonly lastTurns = new Map<Key, number>();
  private turn = 0;

  /** The key that has waited longest comes first. */
  inOrder(keys: Key[]): Key[] {
    return keys.toSorted((a, b) => (this.lastTurns.get(a) ?? 0) - (this.lastTurns.get(b) ?? 0));
  }

  served(key: Key): void {
    this.lastTurns.set(key, ++this.turn);
  }
}
