export interface Backoff {
  firstMs: number;
  maxMs: number;
}

/** The pause before a retry. It doubles with each retry that came before. */
export const backoffMs = ({ firstMs, maxMs }: Backoff, retries: number): number =>
  Math.min(firstMs * 2 ** retries, maxMs);
