import { z } from "zod";
import { delayMs } from "../settings/kinds.js";
import { radio } from "../stream/radio-settings.js";

export const transparentSettings = z.strictObject({
  driver: z.literal("transparent"),
  ...radio,
  blockMs: delayMs.describe("Length of the modem's interleaver block. 0 for none."),
});

export type TransparentSettings = z.output<typeof transparentSettings>;
