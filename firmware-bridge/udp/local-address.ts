import { parseAddress, type Address } from "../settings/address.js";
import type { UdpSettings } from "./udp-settings.js";

/** Where a link's socket is bound. One that only calls out takes any port, and IPv6 only if it has a use for it. */
export function localAddress({ listen, peers, multicast = "" }: UdpSettings): Address {
  if (listen !== undefined) return parseAddress(listen)!;
  return { host: [multicast, ...peers].some((address) => address.startsWith("[")) ? "::" : "0.0.0.0", port: 0 };
}
