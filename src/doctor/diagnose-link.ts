import { deviceOf, familyOf, traitsOf, whyNeverSilent } from "../../firmware-bridge/families.js";
import type { FrameVerdict } from "../../protocol/api/link-types.js";
import { counted, size, span } from "../../protocol/api/units.js";
import { keyUpOf } from "../config/key-up.js";
import { diagnosePort } from "./diagnose-port.js";
import { diagnoseRig } from "./diagnose-rig.js";
import {
  deniesHearingUs,
  MISSES_THAT_COUNT,
  RECENT_MS,
  standings,
  type LinkEvidence,
  type SeenFrame,
  type Standing,
} from "./evidence.js";
import { fault, note, ok, type Finding, type WilcoCommand } from "./finding.js";

/** Plugging a cable in makes a stray byte or two. */
const STRAY_BYTES = 8;

const namesOf = (stations: { name: string }[]): string => stations.map(({ name }) => name).join(", ");
const familyAdvice = ({ settings }: LinkEvidence): string[] =>
  [(settings && familyOf(settings.driver).adviceIfUnheard) ?? []].flat();

function rtsAdvice({ name, settings }: LinkEvidence, wilco: WilcoCommand): string[] {
  if (!settings || !deviceOf(settings) || !("rts" in familyOf(settings.driver).settings.shape)) return [];
  const { rts, keying = "data" } = settings as { rts?: string; keying?: string };
  if (rts === "high" || keying !== "data") return [];
  return [
    "A modem with hardware flow control, or on an ESP32 board, needs RTS high. Unless RTS keys the radio, try:",
    wilco("link", "set", name, "rts=high"),
  ];
}

const isIp = ({ settings }: LinkEvidence): boolean => settings !== undefined && traitsOf(settings).medium === "ip";

/** From evidence to findings. It reads no clock, file or device. */
export function diagnoseLink(evidence: LinkEvidence, wilco: WilcoCommand): Finding[] {
  const { name, state } = evidence;
  const port = diagnoseRig(evidence) ?? diagnosePort(evidence, wilco);
  const findings = port ? [port] : state?.up ? diagnoseTraffic(evidence, wilco) : [down(evidence, wilco)];
  if (state?.emcon) findings.push(ourEmcon(evidence, wilco));
  return findings.map((finding) => ({ ...finding, link: name }));
}

function down(evidence: LinkEvidence, wilco: WilcoCommand): Finding {
  const { state, tookMs } = evidence;
  if (!state) {
    const text = `It neither came up nor failed in ${span(tookMs)}.`;
    return note("unproven", text, "Give it longer:", wilco("doctor", "--for", "2m"));
  }
  const text = state.reason ?? "It is down.";
  if (state.fault === "emcon") {
    const advice = state.emcon ? [] : ["--passive keeps radio silence. Check again without it."];
    return note("unproven", text, ...advice);
  }
  if (state.fault === "garbled") return fault("no_frames", text, ...fitAdvice(evidence, wilco));
  return fault(state.fault === "mute" ? "no_bytes" : "link_down", text);
}

function diagnoseTraffic(evidence: LinkEvidence, wilco: WilcoCommand): Finding[] {
  const all = standings(evidence);
  const answered = all.filter((each) => each.answered);
  const heard = all.filter((each) => each.heard);
  const silent = all.filter((each) => each.silent);
  const deaf = all.filter(
    (each) =>
      !each.silent &&
      (each.missedSinceHeard >= MISSES_THAT_COUNT || (deniesHearingUs(each) && each.missed >= MISSES_THAT_COUNT)),
  );
  const works = heard.length > 0;
  // Where the only known neighbours keep silence, stations that were never on this link prove nothing by theirs.
  const unanswered = all.filter(
    (each) => !each.silent && each.missed >= MISSES_THAT_COUNT && (silent.length === 0 || each.earlier),
  );
  const findings = [
    ...(answered.length > 0 ? [good(evidence, answered)] : []),
    ...(deaf.length > 0 ? [oneWay(evidence, deaf, answered.length > 0, wilco)] : []),
    ...keyFaults(evidence, works, wilco),
  ];
  if (findings.length === 0 && !works && isNoisy(evidence))
    findings.push(noise(evidence, unanswered.length > 0, wilco));
  if (findings.length === 0 && !works && unanswered.length > 0) findings.push(nothing(evidence, unanswered, wilco));
  if (findings.every(({ level }) => level === "note") && (silent.length === 0 || heard.some((each) => !each.silent)))
    findings.push(unproven(evidence, heard, wilco));
  if (silent.length > 0) findings.push(theirEmcon(silent));
  return findings;
}

export const isNoisy = ({ noiseBytes }: LinkEvidence): boolean => noiseBytes > STRAY_BYTES;

function good({ state }: LinkEvidence, answered: Standing[]): Finding {
  const { rssiDbm, snrDb } = state?.device ?? {};
  const signal =
    rssiDbm === undefined ? "" : ` Signal ${rssiDbm} dBm${snrDb === undefined ? "" : `, SNR ${snrDb} dB`}.`;
  return ok("good", `It works both ways: ${namesOf(answered)} answered.${signal}`);
}

function oneWay(evidence: LinkEvidence, deaf: Standing[], othersHearUs: boolean, wilco: WilcoCommand): Finding {
  const names = namesOf(deaf);
  const causes = isIp(evidence)
    ? "Check peers here, and listen and the firewall there."
    : othersHearUs
      ? "Others hear us, so look there: its receiver, squelch and antenna, and noise near it."
      : "Here, check the transmit wire, PTT, power and transmit frequency. There, check the receiver and squelch.";
  const { setting, ms: waitMs = Infinity } = (evidence.settings && keyUpOf(evidence.settings)) ?? {};
  const keyUp = [
    "A radio that is slow to key up loses short frames. Try:",
    wilco("link", "set", evidence.name, `${setting}=1000`),
  ];
  const mayBeKeyUp = !othersHearUs && waitMs < 1000;
  const text = `One way only: we hear ${names}, but are not heard there.`;
  const there = `At ${names}, wilco doctor shows the same fault as nothing heard.`;
  return fault("one_way", text, causes, ...(mayBeKeyUp ? keyUp : []), ...familyAdvice(evidence), there);
}

/** Frames that do not open. Beside a link that works, those of another net are only a note. */
function keyFaults(evidence: LinkEvidence, works: boolean, wilco: WilcoCommand): Finding[] {
  const recent = evidence.frames.filter(
    ({ direction, atMs }) => direction === "in" && atMs >= (works ? 0 : -RECENT_MS),
  );
  const lastGood = recent.findLastIndex(({ verdict, from }) => verdict === "ok" && from !== evidence.self);
  // What came before the last good frame does not explain why a link is quiet now.
  const frames = works ? recent : recent.slice(lastGood + 1);
  const having = (...kinds: FrameVerdict[]): SeenFrame[] => frames.filter(({ verdict }) => kinds.includes(verdict));
  const lastHeardAs = (kind: FrameVerdict): (string | undefined)[] =>
    [...new Set(having(kind).map(({ from }) => from))].filter(
      (name) => frames.findLast(({ from }) => from === name)?.verdict === kind,
    );
  const [behind, outdated] = [lastHeardAs("old_key"), lastHeardAs("old_wire")];
  const findings: Finding[] = [];
  if (outdated.length > 0) {
    const names = outdated.join(", ");
    const text = `Wilco at ${names} seems to be on wire version 1, and needs the update: we heard frames whose headers say so.`;
    const advice = [
      `Update Wilco at ${names}. Until then, nothing passes between there and here.`,
      "A header proves nothing. If the update is there already, another net on this channel has the old version.",
    ];
    findings.push(fault("their_wire_old", text, ...advice));
  }
  if (behind.length > 0) {
    const text = `The keys at ${behind.join(", ")} are behind ours: the frames from there are under a past key of this net.`;
    const advice = [
      "A running gateway here brings them up to date over the air, if it is heard there and is not under EMCON.",
      "Otherwise take the latest update file there, and run:",
    ];
    findings.push(fault("their_keys_stale", text, ...advice, "$ wilco net apply FILE"));
  }
  const newer = having("unknown_key");
  // Anything can have the shape of a continuation. It is taken for one only where this net is heard.
  const strangers = lastGood < 0 ? having("stranger", "continuation") : having("stranger");
  // Noise can fall into the shape of a frame where the framing has no checksum.
  const areFrames = strangers.reduce((sum, { bytes }) => sum + bytes, 0) >= evidence.noiseBytes;
  const foreign = [...having("bad_seal", "malformed"), ...(areFrames ? strangers : [])];
  const finding = works ? note : fault;
  const compare = ["Compare the net and the roster's version at both ends:", wilco("fill", "show")];
  // Another net's hails name the next key generation too, but they are fewer than its other frames.
  if (newer.length > having("bad_seal").length) {
    const text = `We heard ${counted(newer.length, "frame")} under a key that we lack. Our keys are behind, or it is another net.`;
    const update =
      "If ours is older, a neighbour that hears our gateway updates it, unless this station was removed. Or run:";
    findings.push(finding("our_keys_stale", text, ...compare, update, wilco("net", "apply", "FILE")));
  } else if (foreign.length > 0) {
    const text = `We heard ${counted(foreign.length, "frame")} that failed authentication: another net is on this channel.`;
    const load = ["If the nets differ, load the right fill at the end that is wrong:", wilco("fill", "load", "FILE")];
    const advice = works ? ["They are dropped, and cost only airtime."] : [...compare, ...load];
    findings.push(finding("another_net", text, ...advice));
  }
  return findings;
}

function noise(evidence: LinkEvidence, asked: boolean, wilco: WilcoCommand): Finding {
  const text = `Bytes arrive, but no frames: ${size(evidence.noiseBytes)} in ${span(evidence.tookMs)}.`;
  // An open squelch on an idle net looks the same, until a question goes unanswered.
  return (asked || evidence.fit ? fault : note)("no_frames", text, ...fitAdvice(evidence, wilco));
}

function fitAdvice(evidence: LinkEvidence, wilco: WilcoCommand): string[] {
  const { name, fit, settings } = evidence;
  if (fit === "text")
    return ["The bytes are text. The modem is in its command mode, or a console or a GPS is on this port."];
  if (fit) {
    const changes = Object.entries(fit).filter(([, value]) => value !== undefined);
    const how = changes.map(([setting, value]) => `${setting} ${value}`).join(" and ");
    return [`They make frames with ${how}:`, wilco("link", "set", name, ...changes.map((change) => change.join("=")))];
  }
  const baud = deviceOf(evidence.settings) && settings && "baud" in settings ? `baud (now ${settings.baud}) or ` : "";
  return [
    `Most likely the ${baud}profile is wrong, here or at the other end. An open squelch looks the same.`,
    "With the gateway stopped and a neighbour sending, wilco doctor tries other bauds and framings. Profiles:",
    wilco("profile", "list"),
  ];
}

function nothing(evidence: LinkEvidence, unanswered: Standing[], wilco: WilcoCommand): Finding {
  const { name, tookMs, state, neighbours } = evidence;
  const [latest] = neighbours.toSorted((a, b) => a.lastHeardMs - b.lastHeardMs);
  const earlierNoise = latest ? 0 : (state?.device?.bytesUnframed ?? 0);
  return fault(
    "no_bytes",
    `Nothing was heard in ${span(tookMs)}, and ${namesOf(unanswered)} did not answer.`,
    ...(latest ? [`${latest.name} was last heard ${span(latest.lastHeardMs)} ago.`] : []),
    ...(earlierNoise > STRAY_BYTES ? [`Earlier, ${size(earlierNoise)} made no frames. Check baud and profile.`] : []),
    "Check that the other station's gateway is running, in this net, and not under EMCON.",
    isIp(evidence)
      ? "Check the network cable, listen and peers at both ends, and any firewall between."
      : "Check the radio's power, frequency, antenna and squelch, the cable, and the baud.",
    ...familyAdvice(evidence),
    ...(latest ? [] : rtsAdvice(evidence, wilco)),
    "Run wilco doctor at both ends at once. If that end says one way only, the fault is in what we receive.",
    "To see whether anything arrives while that station sends:",
    wilco("link", "monitor", name),
  );
}

function unproven({ state, hindrance, tookMs }: LinkEvidence, heard: Standing[], wilco: WilcoCommand): Finding {
  const text =
    heard.length > 0
      ? `We hear ${namesOf(heard)}. Nothing shows whether we are heard.`
      : `It is open, and no station was heard in ${span(tookMs)}. An idle net is quiet, so that proves nothing.`;
  const longer = ["There was too little time for answers. Give it longer:", wilco("doctor", "--for", "2m")];
  return note("unproven", text, ...(state?.emcon ? [] : hindrance ? [hindrance] : longer));
}

function ourEmcon({ name: link, state, settings }: LinkEvidence, wilco: WilcoCommand): Finding {
  const reason = state?.notSilent?.reason ?? (settings && whyNeverSilent(settings));
  if (state?.notSilent?.waitMs !== undefined)
    return note(
      "not_silent",
      `It is under EMCON, but not yet silent. ${reason}`,
      "To wait until it is:",
      wilco("emcon", "on", "--link", link),
    );
  if (reason) return fault("not_silent", "It is under EMCON, but is not silent.", reason);
  const advice = ["When the silence is lifted, with the gateway running:", wilco("emcon", "off", "--link", link)];
  return note("emcon", "It is under EMCON: it receives, and sends nothing. Neither did this check.", ...advice);
}

function theirEmcon(silent: Standing[]): Finding {
  const text = `${namesOf(silent)} announced EMCON, and will not answer until it ends.`;
  return note("neighbour_emcon", text, "There is nothing to mend. Messages for it stay pending until then.");
}
