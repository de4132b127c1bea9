import { setTimeout as sleep } from "node:timers/promises";
import { attachmentOf, traitsOf, type LinkSettings } from "../../firmware-bridge/families.js";
import { channelOf } from "../engine/neighbours/index.js";
import { deniesHearingUs, standings, type LinkEvidence, type Standing } from "./evidence.js";
import { SAMPLE_MS, type Tap } from "./tap.js";

/** A link that loses one frame in five each way fails this many times running in one case of sixty. */
const ASKS_EACH = 4;
const SLACK_MS = 1000;
const UNKNOWN_LINK_MS = 5000;
const LISTEN_MS = 10_000;
const MAX_MS = 120_000;
/** Some modems take this long over their set-up before the driver gives a verdict. */
const OPENING_MS = 30_000;
const FRAMES_KEPT = 4096;

export interface ExamTerms {
  /** What is known beforehand. */
  known: Pick<LinkEvidence, "name" | "self" | "settings" | "neighbours" | "hindrance">;
  others: string[];
  forMs: number | undefined;
  stopped: AbortSignal;
}

/** Listens to a link and asks its neighbours to answer, until that settles the matter or the time is up. */
export async function examine(tap: Tap, { known, others, forMs, stopped }: ExamTerms): Promise<LinkEvidence> {
  const batch = Math.min(tap.maxAsked, Math.max(others.length, 1));
  const answerMs = answerTimeMs(known.settings, batch);
  const askingMs = Math.min(Math.ceil(others.length / batch) * answerMs * ASKS_EACH, MAX_MS);
  // Twice over, so that a station that is first heard late can still be asked.
  const limitMs = forMs ?? Math.max(LISTEN_MS, 2 * ASKS_EACH * answerMs, askingMs + 2 * answerMs);
  const evidence: LinkEvidence = { ...known, frames: [], noiseBytes: 0, tookMs: 0, answerMs };
  const startedAtMs = performance.now();
  let unframed: number | undefined;
  let askAtMs = 0;
  let upAtMs: number | undefined;
  for (let first = true; !stopped.aborted; first = false) {
    if (!first) await sleep(SAMPLE_MS);
    const { state, frames } = await tap.sample();
    const nowMs = (evidence.tookMs = performance.now() - startedAtMs);
    for (const { ageMs, ...frame } of frames) evidence.frames.push({ ...frame, atMs: (first ? -1 : nowMs) - ageMs });
    evidence.frames = evidence.frames.slice(-FRAMES_KEPT);
    evidence.state = state;
    const unframedNow = state?.device?.bytesUnframed ?? 0;
    evidence.noiseBytes = Math.max(unframedNow - (unframed ??= unframedNow), 0);
    evidence.hindrance = known.hindrance ?? tap.hindrance;
    if (state ? !state.up : nowMs >= (forMs ?? OPENING_MS)) break;
    if (!state) continue;
    if (nowMs - (upAtMs ??= nowMs) >= limitMs) break;

    const all = standings(evidence);
    const mayAsk = !state.emcon && known.hindrance === undefined && !hasNobodyToCall(evidence, all);
    if (!mayAsk) {
      if (!state.emcon) evidence.hindrance ??= "This link lists no peers, so it can only wait to be called.";
      if (all.some(({ answered, heard }) => answered || (heard && state.emcon))) break;
      continue;
    }
    const next = whomToAsk(all, others).slice(0, batch);
    const hasListened = forMs === undefined && nowMs - upAtMs >= LISTEN_MS;
    if (next.length === 0 && (hasListened || all.some(({ answered }) => answered))) break;
    // A gateway sends the question when the channel allows, and the wait for the answer starts then.
    const question = evidence.frames.findLast(({ direction, asked }) => direction === "out" && asked?.length);
    if (next.length === 0 || nowMs < askAtMs) continue;
    if (question && askAtMs > 0 && nowMs < Math.min(question.atMs, askAtMs) + answerMs) continue;
    await tap.ask(next);
    askAtMs = nowMs + answerMs;
  }
  return evidence;
}

/** Those in doubt first. Once one has answered, stations that show no sign of being on this link are left alone. */
function whomToAsk(all: Standing[], others: string[]): string[] {
  const inDoubt = all.filter(
    (each) =>
      !each.answered &&
      !each.silent &&
      (each.heard ? each.missedSinceHeard < ASKS_EACH : deniesHearingUs(each) && each.missed < ASKS_EACH),
  );
  if (inDoubt.length > 0 || all.some(({ answered }) => answered)) return inDoubt.map(({ name }) => name);
  return others
    .map((name) => {
      const { missed = 0, silent = false, earlier } = all.find((each) => each.name === name) ?? {};
      // A known neighbour gets a second chance before strangers get their first.
      return { name, missed, silent, rank: missed - (earlier ? 1.5 : 0), agoMs: earlier?.lastHeardMs ?? 0 };
    })
    .filter(({ missed, silent }) => !silent && missed < ASKS_EACH)
    .sort((a, b) => a.rank - b.rank || a.agoMs - b.agoMs)
    .map(({ name }) => name);
}

const hasNobodyToCall = ({ settings }: LinkEvidence, all: Standing[]): boolean =>
  settings !== undefined &&
  attachmentOf(settings).onlyAnswers === true &&
  !all.some(({ heard, earlier }) => heard || earlier);

/** Our question takes a turn, and so does each answer. */
function answerTimeMs(settings: LinkSettings | undefined, stations: number): number {
  if (!settings) return UNKNOWN_LINK_MS;
  const traits = traitsOf(settings);
  const { turnMs, verdictWaitMs } = channelOf(traits);
  return SLACK_MS + verdictWaitMs + (traits.medium === "ip" ? 2 : 1 + stations) * turnMs;
}
