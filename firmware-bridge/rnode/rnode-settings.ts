import { z } from "zod";
import { tuning } from "../lora/lora-settings.js";
import { mtu } from "../settings/kinds.js";
import { radio } from "../stream/radio-settings.js";
import { PACKET_BYTES } from "./rnode-airtime.js";

/** One less than two packets hold: an RNode follows a second packet that is full with a third that is empty. */
const MAX_MTU = 2 * PACKET_BYTES - 1;

export const rnodeSettings = z.strictObject({
  driver: z.literal("rnode"),
  device: radio.device,
  tcp: radio.tcp,
  baud: radio.baud,
  ...tuning,
  mtu: mtu(MAX_MTU).describe(
    `Largest frame in bytes. Above ${PACKET_BYTES} it takes two packets, and both must arrive.`,
  ),
  maxBurstMs: radio.maxBurstMs,
  dutyCycle: radio.dutyCycle,
});

export type RNodeSettings = z.output<typeof rnodeSettings>;
