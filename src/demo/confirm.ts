export function confirm(holds: boolean, claim: string): void {
  if (!holds) throw new Error(`it did not turn out that ${claim}`);
}
