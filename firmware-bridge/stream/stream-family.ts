import type { z } from "zod";
import { answerAirMs, burstAirMs, chargedAirMs, frameAirMs, type LinkTraits } from "../../protocol/airtime.js";
import { LIMITS } from "../../protocol/api/limits.js";
import type { Attachment, Family, LinkHooks } from "../link/family.js";
import { KnownDevice } from "../link/known-device.js";
import { KnownWithRig } from "../rig/known-with-rig.js";
import { checkRig } from "../rig/rig-settings.js";
import { SettingError } from "../settings/setting-error.js";
import type { Modem, ModemHost } from "./modem.js";
import type { OpenPort } from "./port.js";
import type { Cable } from "./radio-settings.js";
import { serialPort, type Rts } from "./serial-port.js";
import { StreamLink } from "./stream-link.js";
import { tcpPort } from "./tcp-port.js";
import { withRig } from "./with-rig.js";

/** What a family of radios behind a serial port or a TCP connection declares. `streamFamily` adds the rest. */
interface StreamRadio<Schema extends z.ZodObject> extends Omit<
  Family<Schema>,
  "medium" | "perStation" | "attachment" | "createLink"
> {
  /** As a family's, without the port. */
  perStation?(settings: z.output<Schema>): string[];
  modem(settings: z.output<Schema>, host: ModemHost): Modem;
  /** Whether the port's RTS line keys the transmitter. */
  keying?(settings: z.output<Schema>): { openUnderEmcon: boolean } | undefined;
  /** The device is a development board, which needs RTS and DTR high. */
  board?: true;
  /** For a modem that needs more than one plain serial port or TCP connection. */
  port?(settings: z.output<Schema>): OpenPort;
}

export interface StreamFamily<Schema extends z.ZodObject> extends Family<Schema> {
  /** `openPort` stands in for the port that the settings name. */
  createLink(settings: z.output<Schema>, hooks: LinkHooks, openPort?: OpenPort): StreamLink;
}

export function streamFamily<Schema extends z.ZodObject>(radio: StreamRadio<Schema>): StreamFamily<Schema> {
  return {
    ...radio,
    medium: "radio",
    attachment: cableAttachment,
    perStation: (settings) => [
      ...(cableAttachment(settings).lacks ? ["device"] : []),
      ...(radio.perStation?.(settings) ?? []),
    ],
    check(settings) {
      radio.check(settings);
      checkRadio(settings, radio.traits(settings));
    },
    createLink(settings, hooks, standIn) {
      const { rig, rts: use = "low" }: Cable = settings;
      const traits = radio.traits(settings);
      const device = [String(settings.driver), cableAttachment(settings).endpoint] as const;
      const both = rig && new KnownWithRig(...device, rig.address);
      const known = both ?? new KnownDevice(...device);
      const keying = radio.keying?.(settings);
      const idle: Rts = radio.board ? { use: "board", isKnown: () => known.isKnown } : { use };
      const cable = standIn ?? radio.port?.(settings) ?? portOf(settings, keying ? { use: "keying", ...keying } : idle);
      const openPort = both ? withRig(cable, { settings: rig, known: both.rig, traits, warn: hooks.warn }) : cable;
      return new StreamLink(traits, known, openPort, (host) => radio.modem(settings, host), hooks);
    },
  };
}

function cableAttachment({ device, tcp }: Cable): Attachment {
  if (device !== undefined) return { endpoint: device, exclusive: { setting: "device", value: device } };
  if (tcp !== undefined) return { endpoint: `tcp ${tcp}`, exclusive: { setting: "tcp", value: tcp } };
  return { endpoint: "", lacks: 'its modem. Add "device: /dev/ttyUSB0" or "tcp: HOST:PORT".' };
}

function portOf({ device, baud, tcp }: Cable, rts: Rts): OpenPort {
  if (tcp !== undefined) return tcpPort(tcp);
  if (device === undefined || baud === undefined) throw new Error("A radio link needs device or tcp.");
  return serialPort(device, baud, rts);
}

function checkRadio({ device, tcp, rig }: Cable, traits: LinkTraits): void {
  if (rig) checkRig(rig, tcp);
  if (device !== undefined && tcp !== undefined) {
    throw new SettingError(["tcp"], "A link has one modem, so it cannot have both device and tcp. Remove one.");
  }
  const leastBurstMs = Math.ceil(Math.max(answerAirMs(traits), burstAirMs(traits, frameAirMs(traits, LIMITS.minMtu))));
  if (traits.maxBurstMs !== undefined && traits.maxBurstMs < leastBurstMs) {
    throw new SettingError(
      ["maxBurstMs"],
      `An acknowledgement can take ${leastBurstMs} ms on this radio, so maxBurstMs must be at least that.`,
    );
  }
  if (!traits.dutyCycle) return;
  const allowedMs = traits.dutyCycle.share * traits.dutyCycle.windowMs;
  const frameMs = burstAirMs(traits, frameAirMs(traits, traits.mtu));
  const leastMs = chargedAirMs(traits, frameAirMs(traits, LIMITS.minMtu));
  if (Math.max(frameMs, leastMs) <= allowedMs) return;
  const why =
    frameMs > allowedMs
      ? `one full frame takes ${Math.ceil(frameMs)} ms. Lower mtu, or raise`
      : `a frame of ${LIMITS.minMtu} bytes can take ${Math.ceil(leastMs)} ms. Raise`;
  throw new SettingError(
    ["dutyCycle"],
    `This duty cycle allows ${Math.floor(allowedMs)} ms on air in a window, and ${why} percent or windowMs.`,
  );
}
