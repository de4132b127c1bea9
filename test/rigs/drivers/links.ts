import { once } from "node:events";
import { createServer, type AddressInfo, type Socket } from "node:net";
import { onTestFinished } from "vitest";
import type { ZodObject } from "zod";
import { createLink, familyOf, type LinkSettings } from "../../../firmware-bridge/families.js";
import type { Link } from "../../../firmware-bridge/link/link.js";
import { resolveSettings } from "../../../firmware-bridge/profiles/resolve.js";
import type { OpenPort } from "../../../firmware-bridge/stream/port.js";
import type { StreamFamily } from "../../../firmware-bridge/stream/stream-family.js";
import type { LinkEvent } from "../../../protocol/link-event.js";
import { hex } from "../protocol/hex.js";
import { eventually } from "../system/waiting.js";

/** Starts a link, records what it reports, and closes it after the test. */
export function watch(link: Link) {
  const events: LinkEvent[] = [];
  link.start((event) => events.push(event));
  onTestFinished(() => link.close());
  const states = () => events.flatMap((event) => (event.kind === "up" ? "up" : "reason" in event ? event.reason : []));
  return {
    link,
    events,
    /** "up", or the reason for being down, in order. */
    states,
    frames: () => events.flatMap((event) => (event.kind === "frame" ? hex(event.bytes) : [])),
    until: (state: RegExp) =>
      eventually(() => {
        if (!state.test(states().at(-1) ?? "")) throw new Error(`not ${state} after: ${states().join(", ")}`);
      }),
  };
}

export const linkFor = (profile: string, overrides: object, warn: (text: string) => void = () => {}) =>
  createLink(resolveSettings(profile, overrides), { warn });

/** A radio's driver on a port that the test provides. */
export function createRadioLink(settings: LinkSettings, openPort: OpenPort, warn: (text: string) => void = () => {}) {
  return (familyOf(settings.driver) as StreamFamily<ZodObject>).createLink(settings, { warn }, openPort);
}

/** The far end of a TCP modem's cable, on loopback. */
export async function fakeModem() {
  let chunks: Buffer[] = [];
  let cable: Socket | undefined;
  const server = createServer((socket) => {
    cable = socket.on("data", (chunk) => chunks.push(chunk)).on("error", () => {});
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;
  const powerOff = () => {
    cable?.destroy();
    [cable, chunks] = [undefined, []];
    return new Promise<void>((resolve) => server.close(() => resolve()));
  };
  onTestFinished(powerOff);
  return {
    address: `127.0.0.1:${port}`,
    received: () => Buffer.concat(chunks),
    send: (data: Uint8Array) => eventually(() => void cable!.write(data)),
    powerOff,
    powerOn: () => once(server.listen(port, "127.0.0.1"), "listening"),
  };
}
