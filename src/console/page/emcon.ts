import type { Info, Unproven } from "../../client/index.js";
import { call } from "./calls.js";
import { h, type Content } from "./dom.js";
import { notSilentLine, unprovenLine } from "./not-silent.js";
import { ask, button, checkbox } from "./parts.js";

/** Longer than the gateway waits for any modem. */
const QUIET_WITHIN_MS = 900_000;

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
    const result = await call("emcon", { on, link, announce }, on ? AbortSignal.timeout(QUIET_WITHIN_MS) : undefined);
    if (!on) return `${who} may transmit again.`;
    const isOrdered = (each: Unproven): boolean => each.link === (link ?? each.link);
    const { notSilent = [], unproven = [] } = result;
    const doubts = [...notSilent.filter(isOrdered).map(notSilentLine), ...unproven.filter(isOrdered).map(unprovenLine)];
    return doubts.join(" ") || `${who} is now silent.`;
  });
}

const silentLinks = ({ links }: Info): string[] => links.filter(({ emcon }) => emcon).map(({ name }) => name);

/** With no `info` the state is not known, and is not guessed. Silence can still be ordered. */
export function emconSwitch(info: Info | undefined): Content {
  const state = !info ? "unknown" : info.emcon ? "on" : silentLinks(info).length > 0 ? "partly" : "off";
  return button(`EMCON: ${state}${info?.notSilent ? ", not silent" : ""}`, () => askEmcon(!info?.emcon), {
    class: (state === "on" || state === "partly") && "silent",
  });
}

export function emconBanner(info: Info | undefined): Content {
  if (!info || !(info.emcon || info.notSilent || silentLinks(info).length > 0)) return false;
  const { notSilent, unproven = [] } = info;
  const text = [extentOf(info), ...(notSilent ?? []).map(notSilentLine), ...unproven.map(unprovenLine)].join(" ");
  return h(
    "div",
    { class: `banner silent ${notSilent ? "broken" : ""}` },
    h("span", { role: notSilent ? "alert" : "status" }, text),
    button("Lift…", () => askEmcon(false), { "aria-label": "Lift all radio silence…" }),
  );
}

/** Only silence that was ordered for the whole station covers a link that is added later. */
function extentOf(info: Info): string {
  if (info.notSilent) return "Radio silence is ordered, but this station may still transmit.";
  if (info.emcon) return info.unproven ? "Radio silence is ordered." : "Radio silence: this station transmits nothing.";
  const silent = silentLinks(info);
  const rest = silent.length < info.links.length ? "Other links still transmit" : "A link that is added will transmit";
  return `Radio silence on ${silent.join(", ")} only. ${rest}.`;
}
