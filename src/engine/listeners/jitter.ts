import type { Context } from "../base/index.js";

/** Nothing acknowledges a flood, so two stations that repeat theirs in step would collide for ever. */
export const jittered = ({ random }: Context, waitMs: number): number => waitMs * (0.75 + random.fraction() / 2);
