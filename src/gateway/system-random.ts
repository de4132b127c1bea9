import { randomBytes } from "node:crypto";
import type { Random } from "../engine/base/index.js";

export const systemRandom: Random = {
  bytes: (length) => randomBytes(length),
  // Fractions are only for jitter. Keys and nonces come from `bytes`.
  fraction: () => Math.random(),
};
