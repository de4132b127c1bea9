import type { LinkTraits } from "../protocol/airtime.js";
import type { LinkSettings, RadioSettings, UdpSettings } from "./settings/schema.js";
import { cobsOverhead } from "./transparent/cobs-framing.js";
import { localAddress } from "./udp/local-address.js";

/** 8N1: a start bit, eight of data and a stop bit. */
const CABLE_BITS_PER_BYTE = 10;
/** Two delimiters and the type byte. */
const KISS_CABLE_BYTES = 3;
const IP_HEADER_BYTES = { v4: 28, v6: 48 };

export function traitsOf(settings: LinkSettings): LinkTraits {
  switch (settings.driver) {
    case "kiss": {
      const { slotMs, persistence } = settings;
      const accessMs = (slotMs * (1 - persistence)) / persistence;
      return { ...radioTraits(settings, KISS_CABLE_BYTES), carrierSense: true, accessMs };
    }
    case "transparent": {
      const overhead = cobsOverhead(settings.mtu);
      const framingBytes = settings.framingBytes + overhead;
      return { ...radioTraits(settings, overhead), framingBytes, blockMs: settings.blockMs };
    }
    case "udp":
      return udpTraits(settings);
  }
}

function radioTraits(settings: RadioSettings, cableFramingBytes: number): LinkTraits {
  const { mtu, bitsPerByte, framingBytes, keyUpMs, tailMs, maxBurstMs, dutyCycle } = settings;
  const cableBytesPerSecond = settings.tcp === undefined ? settings.baud / CABLE_BITS_PER_BYTE : Infinity;
  return {
    medium: "radio",
    mtu,
    bitRate: Math.min(settings.bitRate, cableBytesPerSecond * bitsPerByte),
    bitsPerByte,
    framingBytes,
    keyUpMs,
    tailMs,
    blockMs: 0,
    carrierSense: false,
    accessMs: 0,
    cableMs: ((mtu + cableFramingBytes) * 1000) / cableBytesPerSecond,
    maxBurstMs,
    ...(dutyCycle && { dutyCycle: { share: dutyCycle.percent / 100, windowMs: dutyCycle.windowMs } }),
  };
}

function udpTraits(settings: UdpSettings): LinkTraits {
  const { mtu, bitRate } = settings;
  return {
    medium: "ip",
    mtu,
    bitRate,
    bitsPerByte: 8,
    framingBytes: localAddress(settings).host.includes(":") ? IP_HEADER_BYTES.v6 : IP_HEADER_BYTES.v4,
    keyUpMs: 0,
    tailMs: 0,
    blockMs: 0,
    carrierSense: false,
    accessMs: 0,
    cableMs: 0,
  };
}
