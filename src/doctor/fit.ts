import { setTimeout as sleep } from "node:timers/promises";
import { attachmentOf, deviceOf, type LinkSettings } from "../../firmware-bridge/families.js";
import { decodeKissData, FEND } from "../../firmware-bridge/kiss/kiss-framing.js";
import { Splitter } from "../../firmware-bridge/stream/splitter.js";
import { decodeCobsFrame, DELIMITER } from "../../firmware-bridge/transparent/cobs-framing.js";
import type { Fill } from "../../protocol/fill.js";
import { Keyring } from "../engine/membership/index.js";
import { isSilenced } from "../gateway/emcon.js";
import { DeviceTap, type DeviceTerms } from "./device-tap.js";
import type { Fit } from "./evidence.js";
import { SAMPLE_MS } from "./tap.js";

/** The commonest first. */
const BAUDS = [9600, 115_200, 57_600, 19_200, 38_400, 4800, 2400, 1200];
const EACH_BAUD_MS = 2000;
const FEWEST_CHARACTERS = 16;

const FRAMINGS = [
  { profile: "kiss", delimiter: FEND, decode: decodeKissData },
  { profile: "transparent", delimiter: DELIMITER, decode: decodeCobsFrame },
];

/** The profile whose framing finds a frame of this net in the bytes. Noise cannot fake a seal. */
function recognise(raw: Uint8Array, fill: Fill): string | undefined {
  const keyring = new Keyring(fill);
  return FRAMINGS.find(({ delimiter, decode }) => {
    let found = false;
    new Splitter(delimiter, raw.length).push(raw, (piece) => {
      const frame = decode(piece);
      found ||= frame !== undefined && typeof keyring.openHop(frame) !== "string";
    });
    return found;
  })?.profile;
}

/** Looks for the settings under which a radio's bytes make sense. It sends no frame. */
export async function findFit(terms: DeviceTerms, raw: Buffer, stopped: AbortSignal): Promise<Fit | undefined> {
  const { settings, fill } = terms;
  const profile = recognise(raw, fill);
  if (profile && profile !== settings.driver) return { profile };
  if (raw.length >= FEWEST_CHARACTERS && /^[\t\r\n -~]+$/.test(raw.toString("latin1"))) return "text";
  if (profile || deviceOf(settings) === undefined || !("baud" in settings)) return undefined;
  // Other drivers speak to their device as they open it, and at a wrong baud that could come out as anything.
  const onlyListens = FRAMINGS.some((framing) => framing.profile === settings.driver);
  if (!onlyListens && (terms.passive || isSilenced(terms.silence, terms.name, attachmentOf(settings).endpoint)))
    return undefined;
  for (const baud of BAUDS.filter((each) => each !== settings.baud)) {
    if (stopped.aborted) break;
    const fit = await listenAt({ ...terms, settings: { ...settings, baud } satisfies LinkSettings, passive: true });
    if (fit) return { ...fit, baud };
  }
  return undefined;
}

async function listenAt(terms: DeviceTerms): Promise<{ profile?: string } | undefined> {
  const tap = await DeviceTap.open(terms);
  try {
    for (const untilMs = performance.now() + EACH_BAUD_MS; performance.now() < untilMs; await sleep(SAMPLE_MS)) {
      if ((await tap.sample()).frames.some(({ from }) => from !== undefined)) return {};
      const profile = recognise(tap.raw, terms.fill);
      if (profile && profile !== terms.settings.driver) return { profile };
    }
    return undefined;
  } finally {
    await tap.close();
  }
}
