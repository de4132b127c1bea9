import type { Context } from "../base/index.js";

/** Varies a wait at random. Nothing acknowledges a flood, so two stations that repeat in step would always collide. */
export const jittered = ({ random }: Context, waitMs: number): number => waitMs * (0.75 + random.fraction() / 2);
