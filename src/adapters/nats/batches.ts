import { setImmediate as nextTurn } from "node:timers/promises";

/** Yields what has arrived, up to `most` at a time, and never waits to fill a batch. The caller closes the source. */
export async function* batches<T>(source: AsyncIterable<T>, most: number): AsyncGenerator<T[]> {
  const iterator = source[Symbol.asyncIterator]();
  const read = (): Promise<IteratorResult<T>> => {
    const result = iterator.next();
    // It is awaited only after the batch in hand, if ever.
    result.catch(() => undefined);
    return result;
  };
  let next = read();
  while (!(await next).done) {
    const batch: T[] = [];
    const idle = nextTurn(undefined);
    while (batch.length < most) {
      const result = await Promise.race([next, idle]);
      if (!result || result.done) break;
      batch.push(result.value);
      next = read();
    }
    yield batch;
  }
}
