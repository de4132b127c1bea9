import { z } from "zod";
import { address, between, delayMs, flag, MINUTE_MS, whole } from "../settings/kinds.js";
import { radio } from "../stream/radio-settings.js";
import { encodeNodeAddress } from "./node-address.js";
import { TTL_UNIT_MS } from "./primitives.js";

const AN_ADDRESS = "a STANAG 5066 address from 0.0.0.0 to 15.255.255.255";
const nodeAddress = z.string(AN_ADDRESS).refine((text) => encodeNodeAddress(text, false) !== undefined, AN_ADDRESS);

export const stanag5066Settings = z.strictObject({
  driver: z.literal("stanag5066"),
  tcp: address.describe("HOST:PORT of the STANAG 5066 server. The port is usually 5066."),
  sap: whole(between(0, 15, "as a SAP"))
    .refine((sap) => ![2, 6, 7].includes(sap), "another SAP, since 2, 6 and 7 expect a header of their own")
    .describe("Service access point, which is like a port. 13 to 15 are unassigned. The same on every station."),
  group: nodeAddress.describe("The group address that frames go to, unless peer is set. Every server must be in it."),
  peer: nodeAddress.optional().describe("The address of the one other station's server. Unset: frames go to group."),
  arq: flag.describe(
    "Whether the servers acknowledge and repeat frames. It needs peer, and closes the link under EMCON.",
  ),
  priority: whole(between(0, 15, "as a priority")).describe(
    "Of Wilco's frames among the server's traffic. 15 is highest.",
  ),
  ttlMs: between(TTL_UNIT_MS, 10 * MINUTE_MS, "milliseconds").describe(
    "How long a frame may wait in the servers, whose clocks must differ by less. EMCON is confirmed only this long after the last frame.",
  ),
  mtu: radio.mtu.describe("Largest frame in bytes. The server's own MTU applies if it is less."),
  bitRate: radio.bitRate,
  bitsPerByte: radio.bitsPerByte.describe("What a byte costs on air, with the headers of the server's segments."),
  framingBytes: radio.framingBytes,
  accessMs: delayMs.describe("Mean time that the server waits on a clear channel before it keys up."),
  keyUpMs: radio.keyUpMs,
  tailMs: radio.tailMs,
  blockMs: delayMs.describe("Length of the modem's interleaver block. 0 for none."),
  maxBurstMs: radio.maxBurstMs,
  dutyCycle: radio.dutyCycle,
  transmitsByItself: radio.transmitsByItself,
});

export type Stanag5066Settings = z.output<typeof stanag5066Settings>;
