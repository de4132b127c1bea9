import { z } from "zod";
import { LIMITS } from "../../protocol/api/limits.js";
import { parseAddress, parseGroup, type Address } from "../settings/address.js";
import { address, bitRate, mtu } from "../settings/kinds.js";

const MAX_DATAGRAM = 65_507;
const GROUP_AND_PORT =
  'a multicast group and a port, such as 239.255.47.1:4747, or "[ff02::4747%eth0]:4747" with its interface';

export const udpSettings = z.strictObject({
  driver: z.literal("udp"),
  listen: address.optional().describe("HOST:PORT on this box. Without it the link only calls out, from any port."),
  multicast: z
    .string(GROUP_AND_PORT)
    .refine((text) => parseGroup(text) !== undefined, GROUP_AND_PORT)
    .optional()
    .describe("GROUP:PORT on which stations on one network find each other. Unset: off."),
  peers: z
    .array(address, "a list, such as [192.0.2.1:4700, 192.0.2.2:4700]")
    .max(LIMITS.stations, `a list of at most ${LIMITS.stations}`)
    .default([])
    .describe("HOST:PORT of the other stations."),
  mtu: mtu(MAX_DATAGRAM).describe("Largest datagram in bytes, without IP and UDP headers."),
  bitRate: bitRate.describe("Bits a second that the network can carry."),
});

export type UdpSettings = z.output<typeof udpSettings>;

/** Where a link's socket is bound. One that only calls out takes any port, and IPv6 only if it has a use for it. */
export function localAddress({ listen, peers, multicast = "" }: UdpSettings): Address {
  if (listen !== undefined) return parseAddress(listen)!;
  return { host: [multicast, ...peers].some((address) => address.startsWith("[")) ? "::" : "0.0.0.0", port: 0 };
}
