import { z } from "zod";
import { between } from "../settings/kinds.js";
import { radio } from "../stream/radio-settings.js";

export const kissSettings = z.strictObject({
  driver: z.literal("kiss"),
  ...radio,
  persistence: between(0.004, 1, "as a chance", "at 0 the modem would never transmit").describe(
    "Chance that the modem takes a clear slot.",
  ),
  slotMs: between(0, 2550, "milliseconds", "KISS sends it as one byte of 10 ms units").describe(
    "Time between the modem's tries for a clear channel.",
  ),
});

export type KissSettings = z.output<typeof kissSettings>;
