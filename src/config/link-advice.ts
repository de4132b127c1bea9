import { traitsOf, type LinkSettings } from "../../firmware-bridge/families.js";
import { checkSettings } from "../../firmware-bridge/profiles/resolve.js";
import { rigOf } from "../../firmware-bridge/rig/rig-settings.js";
import { orSettingError, SettingError } from "../../firmware-bridge/settings/setting-error.js";
import type { LinkTraits } from "../../protocol/airtime.js";
import { LIMITS } from "../../protocol/api/limits.js";
import type { LinkMeasurement, Share, Suggestion } from "../../protocol/api/link-types.js";
import { keyUpOf } from "./key-up.js";

/** Sampling and bit stuffing can make the measured rate differ from the setting by this share. */
const RATE_TOLERANCE = 0.15;
/** An IP link's own congestion control copes unless the setting is far too high. */
const IP_RATE_TOLERANCE = 0.75;
const SLOW_IP_BIT_RATE = 10_000_000;
/** The rates that most modems offer. */
const USUAL_RATES = [75, 150, 300, 600, 1200, 2400, 4800, 9600, 19_200, 38_400, 57_600, 115_200];
const HEAVY_LOSS = 0.2;
/** How unlikely by chance a difference in loss must be before a setting is blamed. */
const CHANCE = 0.01;
const SEAL_AND_HEADER_BYTES = 32;

interface Case {
  settings: LinkSettings & Record<string, unknown>;
  traits: LinkTraits;
  measured: LinkMeasurement;
}

/** `cure` tells how to change the setting. It is left out for a link that cannot take the change. */
type Advice = Suggestion & { cure?: string };

const shareOf = ({ sent, lost }: Share): number => lost / Math.max(sent, 1);
const together = (a: Share, b: Share): Share => ({ sent: a.sent + b.sent, lost: a.lost + b.lost });
const percent = (share: Share): string => `${Math.round(100 * shareOf(share))}%`;
const roundUp = (value: number, step: number): number => Math.ceil(value / step) * step;

/** Suggests the settings that a link test points to. */
export function adviseLink(settings: LinkSettings, measured: LinkMeasurement): Suggestion[] {
  const found = { settings, traits: traitsOf(settings), measured };
  const rate = wrongRate(found);
  // With the wrong rate, answers collide with bursts, which would be taken for any of the other faults.
  const rest = found.traits.medium === "ip" || rate ? [] : [clippedStart(found) ?? slowKeyUp(found), clippedEnd(found)];
  const suggestions = [rate, ...rest].filter((suggestion) => suggestion !== undefined);
  if (suggestions.length === 0) suggestions.push(...[longFrames(found) ?? weakPath(found) ?? []].flat());
  return suggestions.map(({ cure, why, ...change }) =>
    cure && isPossible(settings, change) ? { ...change, why: `${why} ${cure}` } : { why },
  );
}

/** Whether the link can take a suggestion. Not every driver has every setting, and some values conflict with others. */
function isPossible(settings: LinkSettings, { setting, value }: Omit<Suggestion, "why">): boolean {
  const change = setting === "rig.leadMs" ? { rig: { ...rigOf(settings), leadMs: value } } : { [setting!]: value };
  return !(orSettingError(() => checkSettings({ ...settings, ...change })) instanceof SettingError);
}

/** Fisher's exact test, one-sided: whether `suspect` lost more than `others` by more than chance. */
function losesMore(suspect: Share, others: Share): boolean {
  const all = together(suspect, others);
  const logChoose = (n: number, k: number): number =>
    Array.from({ length: k }, (_, i) => Math.log((n - i) / (k - i))).reduce((total, term) => total + term, 0);
  let chance = 0;
  for (let lost = suspect.lost; lost <= Math.min(suspect.sent, all.lost); lost++) {
    const ways = logChoose(all.lost, lost) + logChoose(all.sent - all.lost, suspect.sent - lost);
    chance += Math.exp(ways - logChoose(all.sent, suspect.sent));
  }
  return shareOf(suspect) >= HEAVY_LOSS && chance < CHANCE;
}

function wrongRate({ traits, measured: { bitRate } }: Case): Advice | undefined {
  if (bitRate === undefined) return undefined;
  const isNear = (rate: number): boolean => Math.abs(bitRate / rate - 1) <= RATE_TOLERANCE;
  const isWrong =
    traits.medium === "ip"
      ? bitRate < Math.min((1 - IP_RATE_TOLERANCE) * traits.bitRate, SLOW_IP_BIT_RATE)
      : !isNear(traits.bitRate);
  if (!isWrong) return undefined;
  const usual = traits.medium === "radio" ? USUAL_RATES.find(isNear) : undefined;
  const value = usual ?? Math.max(Number(bitRate.toPrecision(2)), LIMITS.minBitRate);
  const why = `Frames arrived at ${bitRate} bit/s, and the link is reckoned at ${Math.round(traits.bitRate)}.`;
  return { setting: "bitRate", value, why, cure: "Set bitRate to match, at both ends." };
}

function clippedStart({ settings, traits, measured: { frames } }: Case): Advice | undefined {
  const leading = together(frames.short, frames.first);
  const later = together(frames.middle, frames.last);
  if (!losesMore(leading, later)) return undefined;
  const why = `${percent(leading)} of the frames that open a burst were lost, and ${percent(later)} of the others: the radio is not ready in time.`;
  const keyUp = keyUpOf(settings);
  if (!keyUp) return { why };
  // Where the data keys the radio, keyUpMs only describes it, and delays nothing.
  if (settings.keying === "data" && keyUp.setting === "keyUpMs") {
    const value = roundUp(2 * Number(settings.leadInBytes) + traits.bitRate / traits.bitsPerByte / 10, 4);
    return { setting: "leadInBytes", value, why, cure: "Raise leadInBytes." };
  }
  return { setting: keyUp.setting, value: roundUp(1.5 * keyUp.ms + 100, 50), why, cure: `Raise ${keyUp.setting}.` };
}

function clippedEnd({ settings, measured: { frames } }: Case): Advice | undefined {
  const closing = together(frames.short, frames.last);
  const earlier = together(frames.first, frames.middle);
  if (!losesMore(closing, earlier) || !losesMore(frames.last, frames.middle)) return undefined;
  const why = `${percent(closing)} of the frames that end a burst were lost, and ${percent(earlier)} of the others: the radio unkeys too soon.`;
  return { setting: "tailMs", value: roundUp(2 * Number(settings.tailMs) + 50, 50), why, cure: "Raise tailMs." };
}

/** Where the data keys the radio and nothing waits for a clear channel, the time that is left over can only be the two key-ups. */
function slowKeyUp({ settings, measured: { roundTripMs, expectedRoundTripMs } }: Case): Advice | undefined {
  if (settings.keying !== "data" || roundTripMs === undefined) return undefined;
  const extraMs = roundTripMs - expectedRoundTripMs;
  if (Math.abs(extraMs) < Math.max(0.25 * expectedRoundTripMs, 150)) return undefined;
  const why = `A round trip takes ${roundTripMs} ms, and the settings predict ${expectedRoundTripMs}.`;
  const value = Math.max(roundUp(Number(settings.keyUpMs) + extraMs / 2, 50), 0);
  return value === settings.keyUpMs
    ? undefined
    : { setting: "keyUpMs", value, why, cure: "Set keyUpMs to match, at both ends." };
}

function longFrames({ traits, measured: { frames } }: Case): Advice | undefined {
  const full = [frames.first, frames.middle, frames.last].reduce(together);
  if (!losesMore(full, frames.short) || traits.mtu <= LIMITS.minMtu) return undefined;
  // One is added to both counts, so that losing every frame still gives a usable error rate.
  const survives = (full.sent - full.lost + 1) / (full.sent + 1);
  const worth = (bytes: number): number =>
    ((bytes - SEAL_AND_HEADER_BYTES) / (bytes + traits.framingBytes)) * survives ** (bytes / traits.mtu);
  const [value] = [1.5, 2, 3, 4, 6, 8]
    .map((parts) => Math.max(roundUp(traits.mtu / parts, 8), LIMITS.minMtu))
    .sort((a, b) => worth(b) - worth(a));
  if (worth(value!) <= worth(traits.mtu)) return undefined;
  return {
    setting: "mtu",
    value,
    why: `${percent(full)} of full frames were lost, and ${percent(frames.short)} of short ones.`,
    cure: "Lower mtu.",
  };
}

function weakPath({ traits, measured: { frames, answers, to } }: Case): Advice | undefined {
  if (losesMore(answers, frames.all))
    return { why: `${percent(answers)} of the answers were lost. Run this test at ${to}, to see why.` };
  if (shareOf(frames.all) < HEAVY_LOSS) return undefined;
  const check = traits.medium === "ip" ? "the network" : "antennas, cables, audio levels and power";
  return {
    why: `${percent(frames.all)} of the frames were lost, and no setting stands out. Check ${check}, or test for longer.`,
  };
}
