/** First in, first out. Array.shift would copy a long backlog once for each item. */
export class Queue<T> {
  private incoming: T[] = [];
  private reversed: T[] = [];

  get length(): number {
    return this.incoming.length + this.reversed.length;
  }

  push(item: T): void {
    this.incoming.push(item);
  }

  shift(): T | undefined {
    if (this.reversed.length === 0) [this.reversed, this.incoming] = [this.incoming.reverse(), this.reversed];
    return this.reversed.pop();
  }
}
