import { KissModem } from "./kiss/kiss-modem.js";
import type { Link } from "./link.js";
import type { LinkSettings, RadioSettings } from "./settings/schema.js";
import type { OpenPort } from "./stream/port.js";
import { serialPort } from "./stream/serial-port.js";
import { StreamLink } from "./stream/stream-link.js";
import { tcpPort } from "./stream/tcp-port.js";
import { traitsOf } from "./traits.js";
import { TransparentModem } from "./transparent/transparent-modem.js";
import { UdpLink } from "./udp/udp-link.js";

/** Opens nothing until `start`. `warn` gets sentences about faults that leave the link up. */
export function createLink(settings: LinkSettings, warn: (text: string) => void): Link {
  return settings.driver === "udp" ? new UdpLink(settings, warn) : createRadioLink(settings, portOf(settings));
}

export function createRadioLink(settings: RadioSettings, openPort: OpenPort): Link {
  const traits = traitsOf(settings);
  return new StreamLink(traits, openPort, (report) =>
    settings.driver === "kiss" ? new KissModem(settings, report) : new TransparentModem(traits, report),
  );
}

function portOf({ device, baud, tcp }: RadioSettings): OpenPort {
  if (tcp !== undefined) return tcpPort(tcp);
  if (device !== undefined) return serialPort(device, baud);
  throw new Error("A radio link needs device or tcp.");
}
