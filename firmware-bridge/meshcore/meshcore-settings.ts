import { z } from "zod";
import { kissSettings } from "../kiss/kiss-settings.js";
import { tuning } from "../lora/lora-settings.js";
import { between, mtu, whole } from "../settings/kinds.js";
import { radio } from "../stream/radio-settings.js";

export const PACKET_BYTES = 255;

export const meshCoreSettings = z.strictObject({
  driver: z.literal("meshcore"),
  device: radio.device,
  tcp: radio.tcp,
  baud: radio.baud,
  ...tuning,
  amplifierDb: whole(between(0, 40, "dB"))
    .optional()
    .describe("Gain of the board's amplifier, if it has one. The LoRa chip is set this much below powerDbm."),
  persistence: kissSettings.shape.persistence.describe(
    "Chance that the modem takes a clear slot for the first frame of a burst.",
  ),
  slotMs: kissSettings.shape.slotMs
    .optional()
    .describe("Time between the modem's tries for a clear channel. Unset: 8 symbols, in which a preamble is noticed."),
  mtu: mtu(PACKET_BYTES).describe("Largest frame in bytes."),
  maxBurstMs: radio.maxBurstMs.describe(
    "Longest transmission before others get a turn. Unset: 10 to 20 s, or more where a turn costs much.",
  ),
  dutyCycle: radio.dutyCycle,
});

export type MeshCoreSettings = z.output<typeof meshCoreSettings>;

export const chipDbm = ({ powerDbm, amplifierDb = 0 }: MeshCoreSettings): number => powerDbm - amplifierDb;
