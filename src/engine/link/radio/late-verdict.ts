import type { Exchange } from "./exchange.js";
import type { RadioParts } from "./radio-parts.js";

/** Long enough for an application on a busy box to reply. */
const LATE_VERDICT_MS = 800;
export const CLEAN_LOSS = 0.01;

/**
 * How much longer than `verdictWaitMs` the answer to an exchange with `station` may wait for a verdict or a reply.
 * Only its two ends allow for that, so the channel must be one that loses nothing and that others hardly use.
 */
export function lateVerdictMs(
  { timers, channel, link, turns }: RadioParts,
  exchange: Exchange,
  station: number,
): number {
  const { order, more, reserveMs, isShort } = exchange;
  const isLone = isShort && order.length === 1 && !more && reserveMs === 0;
  const isQuiet = !link.isCrowded(timers.nowMs) && !turns.hasRivals && link.about(station).loss.share < CLEAN_LOSS;
  return isLone && isQuiet ? Math.max(LATE_VERDICT_MS - channel.verdictWaitMs, 0) : 0;
}
