const MAX_SPANS = 8;

/** The versions above `after`, up to and including `through`. */
export interface Span {
  after: number;
  through: number;
}

/** In order and without overlaps. Too many become one, which only makes more be sent again. */
export function withSpan(spans: readonly Span[], added: Span): Span[] {
  const result: Span[] = [];
  for (const span of [...spans, added]
    .filter(({ after, through }) => after < through)
    .sort((a, b) => a.after - b.after)) {
    const previous = result.at(-1);
    if (previous && (span.after <= previous.through || spans.length >= MAX_SPANS))
      previous.through = Math.max(previous.through, span.through);
    else result.push({ after: span.after, through: span.through });
  }
  return result;
}

export function withoutSpan(spans: readonly Span[], removed: Span): Span[] {
  if (removed.after >= removed.through) return [...spans];
  const pieces = spans.flatMap(({ after, through }) => [
    { after, through: Math.min(through, removed.after) },
    { after: Math.max(after, removed.through), through },
  ]);
  return pieces.filter(({ after, through }) => after < through);
}
