import { setTimeout as sleep } from "node:timers/promises";
import { counted, size, span } from "../../../protocol/api/units.js";
import { readConfig } from "../../config/config.js";
import { DeviceTap } from "../../doctor/device-tap.js";
import { GatewayTap } from "../../doctor/gateway-tap.js";
import { reachHome } from "../../doctor/home-access.js";
import { SAMPLE_MS, type LinkState, type Tap } from "../../doctor/tap.js";
import { unknownLink } from "../../engine/link/index.js";
import { emconFile } from "../../gateway/emcon-file.js";
import { readFill } from "../../home/fill-file.js";
import { homePaths } from "../../home/home.js";
import { stopSignal } from "../../terminal/stop-signal.js";
import { print, printJson, warn } from "../../terminal/terminal.js";
import type { StationOptions } from "../support/station.js";
import { frameLine } from "./frame-line.js";

type MonitorOptions = StationOptions & { for?: number };

const RECONNECT_FOR_MS = 30_000;
/** An open squelch would otherwise bury the frames. */
const NOISE_EVERY_MS = 1000;

export async function linkMonitor(link: string, options: MonitorOptions): Promise<void> {
  const { home } = options;
  const stopped = stopSignal();
  const access = await reachHome(home, RECONNECT_FOR_MS);
  if (access.kind === "gateway") {
    const { client } = access;
    return watch(new GatewayTap(client, home, link), link, options, stopped).finally(() => client.close());
  }
  try {
    // Read first, so that a folder that is no home gets that answer.
    const paths = homePaths(home);
    const fill = readFill(paths.fill);
    if (access.kind !== "devices") throw new Error(access.reason);
    const { links } = readConfig(paths.config);
    const settings = links.get(link);
    if (!settings) throw unknownLink(link, links.keys());
    const silence = emconFile(paths.emcon, warn).read();
    const tap = await DeviceTap.open({ name: link, settings, fill, silence, passive: true });
    if (!options.json)
      await print("No gateway is running, and none can start until this ends. Nothing is transmitted.");
    await watch(tap, link, options, stopped).finally(() => tap.close());
  } finally {
    if (access.kind === "devices") await access.lock.release();
  }
}

async function watch(tap: Tap, link: string, options: MonitorOptions, stopped: AbortSignal): Promise<void> {
  const show = (kind: string, fields: object, text: string, ageMs = 0): Promise<void> => {
    const at = new Date(Date.now() - ageMs);
    const clock = `${at.toTimeString().slice(0, 8)}.${String(at.getMilliseconds()).padStart(3, "0")}`;
    return options.json ? printJson({ kind, at: at.toISOString(), link, ...fields }) : print(`${clock}  ${text}`);
  };
  const totals = { framesIn: 0, bytesIn: 0, framesOut: 0, bytesOut: 0, unusable: 0, noiseBytes: 0, skipped: 0 };
  const startedAtMs = performance.now();
  let stateShown: string | undefined;
  let unframed: number | undefined;
  let noiseShown = { bytes: 0, atMs: -Infinity };
  for (let first = true, last = false; !last; first = false) {
    if (!first) await sleep(SAMPLE_MS);
    last = stopped.aborted || performance.now() - startedAtMs >= (options.for ?? Infinity);
    const { state, frames, skipped } = await tap.sample();
    if (state && stateLine(link, state) !== stateShown) {
      const { up, reason, fault, emcon, notSilent } = state;
      await show("link", { up, reason, fault, emcon, notSilent }, (stateShown = stateLine(link, state)));
    }
    totals.skipped += skipped;
    if (skipped > 0)
      await show("skipped", { frames: skipped }, `${counted(skipped, "frame")} went by too fast to show`);
    // The first sample is the gateway's past.
    for (const frame of first ? [] : frames) {
      const way = frame.direction === "in" ? "In" : "Out";
      totals[`frames${way}`]++;
      totals[`bytes${way}`] += frame.bytes;
      if (frame.verdict !== "ok") totals.unusable++;
      await show("frame", { ...frame, ageMs: undefined }, frameLine(frame), frame.ageMs);
    }
    const unframedNow = state?.device?.bytesUnframed ?? unframed ?? 0;
    totals.noiseBytes += Math.max(unframedNow - (unframed ?? unframedNow), 0);
    unframed = unframedNow;
    const bytes = totals.noiseBytes - noiseShown.bytes;
    if (bytes === 0 || (!last && performance.now() - noiseShown.atMs < NOISE_EVERY_MS)) continue;
    noiseShown = { bytes: totals.noiseBytes, atMs: performance.now() };
    await show("noise", { bytes }, `in  ${String(bytes).padStart(4)} B  noise: part of no frame`);
  }
  const forMs = Math.round(performance.now() - startedAtMs);
  const summary =
    `In ${span(forMs)}: ${counted(totals.framesIn, "frame")} in (${size(totals.bytesIn)}), ` +
    `${totals.framesOut} out (${size(totals.bytesOut)}), ${totals.unusable} unusable, ` +
    `${totals.skipped} skipped, ${size(totals.noiseBytes)} of noise.`;
  await (options.json ? show("totals", { forMs, ...totals }, summary) : print(summary));
}

const stateLine = (link: string, { up, reason, emcon, notSilent }: LinkState): string =>
  `${link} is ${up ? "up" : "down"}${emcon ? ", under EMCON" : ""}${notSilent ? " but not silent" : ""}${up || !reason ? "." : `: ${reason}`}`;
