import type { z } from "zod";
import { endpointOf } from "./endpoint.js";
import { FAMILIES } from "./families.js";
import type { RadioFamily } from "./link/family.js";
import type { Link } from "./link/link.js";
import type { LinkSettings, RadioSettings } from "./settings/schema.js";
import { KnownDevice } from "./link/known-device.js";
import type { OpenPort } from "./stream/port.js";
import type { Cable } from "./stream/radio-settings.js";
import { serialPort } from "./stream/serial-port.js";
import { StreamLink } from "./stream/stream-link.js";
import { tcpPort } from "./stream/tcp-port.js";
import { UdpLink } from "./udp/udp-link.js";

type Warn = (text: string) => void;

const familyOf = ({ driver }: RadioSettings): RadioFamily<z.ZodObject> => FAMILIES[driver];

/** Opens nothing until `start`. `warn` gets sentences about faults that leave the link up. */
export function createLink(settings: LinkSettings, warn: Warn): Link {
  const link =
    settings.driver === "udp" ? new UdpLink(settings, warn) : createRadioLink(settings, portOf(settings), warn);
  return Object.assign(link, { endpoint: endpointOf(settings) });
}

export function createRadioLink(settings: RadioSettings, openPort: OpenPort, warn: Warn = () => {}): StreamLink {
  const family = familyOf(settings);
  const known = new KnownDevice(settings.driver, endpointOf(settings));
  return new StreamLink(family.traits(settings), known, openPort, (host) => family.modem(settings, host), warn);
}

export function portOf(settings: RadioSettings): OpenPort {
  const { device, baud, tcp }: Cable = settings;
  if (tcp !== undefined) return tcpPort(tcp);
  if (device === undefined || baud === undefined) throw new Error("A radio link needs device or tcp.");
  return serialPort(device, baud, familyOf(settings).keying?.(settings));
}
