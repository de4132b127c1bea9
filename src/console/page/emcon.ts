import type { Info, NotSilent, Unproven } from "../../client/index.js";
import { call } from "./calls.js";
import { h, type Content } from "./dom.js";
import { ask, button, checkbox } from "./parts.js";

/** Longer than the gateway waits for any modem. */
const QUIET_WITHIN_MS = 900_000;

const sentence = ({ link, reason, waitMs }: NotSilent): string =>
  `${link} is ${waitMs === undefined ? "NOT" : "not yet"} silent. ${reason}`;

const unprovenSentences = (unproven: Unproven[] = []): string =>
  unproven.map(({ link, reason }) => ` ${link} is not proven silent. ${reason}`).join("");

/** Without `link`, for the whole station. */
export function askEmcon(on: boolean, link?: string): void {
  const who = link === undefined ? "This station" : `Link ${link}`;
  let announce = false;
  const explain = (): Content =>
    on
      ? [
          h("p", {}, `${who} will transmit nothing, even after a restart. It goes on receiving, and messages wait.`),
          checkbox("Tell the neighbours first (transmits once more)", announce, (to) => (announce = to)),
        ]
      : h("p", {}, `${who} will transmit again, and what has been waiting goes out at once.`);
  ask(on ? "Impose radio silence?" : "Lift radio silence?", explain, on ? "Go silent" : "Lift silence", async () => {
    const result = await call("emcon", { on, link, announce }, AbortSignal.timeout(QUIET_WITHIN_MS));
    if (!on) return `${who} may transmit again.`;
    const isOrdered = (each: Unproven): boolean => each.link === (link ?? each.link);
    const left = result.notSilent?.filter(isOrdered).map(sentence).join(" ") ?? "";
    return (left + unprovenSentences(result.unproven?.filter(isOrdered))).trim() || `${who} is now silent.`;
  });
}

const silentLinks = ({ links }: Info): string[] => links.filter(({ emcon }) => emcon).map(({ name }) => name);

/** With no `info` the state is not known, and is not guessed. Silence can still be ordered. */
export function emconSwitch(info: Info | undefined): Content {
  const silent = info ? silentLinks(info).length : 0;
  const all = silent > 0 && silent === info?.links.length;
  const state = !info ? "unknown" : info.links.length === 0 ? "no links" : all ? "on" : silent > 0 ? "partly" : "off";
  return button(`EMCON: ${state}${info?.notSilent ? ", not silent" : ""}`, () => askEmcon(!all), {
    class: silent > 0 && "silent",
  });
}

export function emconBanner(info: Info | undefined): Content {
  if (info?.notSilent) {
    const text = `Radio silence is ordered, but this station may still transmit. ${info.notSilent.map(sentence).join(" ")}`;
    return h("p", { class: "banner silent broken", role: "alert" }, text);
  }
  const silent = info ? silentLinks(info) : [];
  if (silent.length === 0) return false;
  const all = silent.length === info?.links.length;
  const text = all ? "this station transmits nothing" : `on ${silent.join(", ")}. Other links still transmit`;
  const doubts = unprovenSentences(info?.unproven);
  return h("p", { class: "banner silent", role: "status" }, `Radio silence${all ? ":" : ""} ${text}.${doubts}`);
}
