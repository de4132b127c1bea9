import type { Info, LinkInfo } from "../../client/index.js";
import type { LinkChart } from "../api.js";
import { app, type View } from "./app.js";
import { call } from "./calls.js";
import { h, type Content, type Shape } from "./dom.js";
import { askEmcon } from "./emcon.js";
import { percent, rate } from "./format.js";
import { badge, button, empty, facts, quoted, segments, toolbar } from "./parts.js";
import { counted, size, span } from "./units.js";

const SPANS: [number, string][] = [
  [300_000, "5 min"],
  [3_600_000, "1 h"],
  [21_600_000, "6 h"],
];
const SCALES = [0.02, 0.1, 0.2, 0.5, 1];

let spanMs = SPANS[0]![0];
let shown = { spanMs, charts: [] as LinkChart[] };

function chooseSpan(chosen: number): void {
  spanMs = chosen;
  app.poll();
}

export const links: View = {
  async refresh() {
    shown = { spanMs, charts: await call("charts", { spanMs }) };
  },
  draw: (info) => [
    toolbar(
      h("p", {}, "The charts go back to when the console was started."),
      segments("Period", spanMs, SPANS, chooseSpan),
    ),
    info.links.length === 0 && empty("This station has no links. Add one under Radio."),
    info.links.map((link) => card(link, info)),
  ],
};

function card(link: LinkInfo, info: Info): Shape {
  const { name, up, emcon, reason, counters, device, bitRate, airtimeLeftMs } = link;
  const history = shown.charts.find((each) => each.link === name);
  const unit = (value: number | undefined, text: string): Content => value && `${value} ${text}`;
  return h(
    "section",
    { key: name, class: "card", "aria-label": `Link ${name}` },
    h(
      "header",
      {},
      h("h2", {}, name),
      up ? badge("good", "Up") : badge("bad", "Down"),
      emcon && silenceBadge(name, info),
      button(emcon ? "Lift silence…" : "Silence this link…", () => askEmcon(!emcon, name), { class: "last" }),
    ),
    !!reason && h("p", { class: "reason" }, quoted(reason)),
    h(
      "div",
      { class: "charts" },
      chart("Airtime", "share of time transmitting", history?.airtime ?? [], history?.now.airtime),
      chart("Loss", "to the worst neighbour that answers", history?.loss ?? [], history?.now.loss),
    ),
    facts([
      ["Rate", bitRate && rate(bitRate)],
      ["Neighbours", neighboursOn(name, info)],
      ["Sent", `${counted(counters.framesSent, "frame")}, ${size(counters.bytesSent)}`],
      ["Received", `${counted(counters.framesReceived, "frame")}, ${size(counters.bytesReceived)}`],
      ["On air", span(counters.airtimeMs)],
      ["Duty cycle left", airtimeLeftMs === undefined ? undefined : span(airtimeLeftMs)],
      ["Repairs", counters.repairsSent],
      ["Unanswered", counters.unanswered],
      ["Damaged", counters.damaged],
      ["Foreign", counters.foreign],
      ["Signal", unit(device?.rssiDbm, "dBm")],
      ["Noise", unit(device?.noiseDbm, "dBm")],
    ]),
  );
}

function silenceBadge(name: string, { notSilent, unproven }: Info): Shape {
  const doubt = notSilent?.find(({ link }) => link === name);
  if (doubt) return badge("bad", doubt.waitMs === undefined ? "Not silent" : "Not yet silent");
  return unproven?.some(({ link }) => link === name)
    ? badge("wait", "Not proven silent", "?")
    : badge("hold", "Silent");
}

function neighboursOn(name: string, { neighbours }: Info): string {
  const heard = neighbours.filter(({ link }) => link === name);
  const silent = heard.filter((each) => each.silent).length;
  const answering = heard.filter((each) => each.answering && !each.silent).length;
  const others = Object.entries({ "not answering": heard.length - answering - silent, silent });
  const counts = others.filter(([, count]) => count > 0).map(([state, count]) => `${count} ${state}`);
  return [`${answering} answering`, ...counts].join(", ");
}

/** A measured zero is a thin bar, and a time without measurement has none. */
function chart(title: string, meaning: string, shares: (number | null)[], latest: number | undefined): Content {
  const peak = Math.max(0, ...shares.map(Number));
  const top = SCALES.find((scale) => peak <= scale) ?? 1;
  const now = latest === undefined ? "not measured" : `now ${percent(latest)}`;
  const summary = shares.some((share) => share !== null) ? `${now}, peak ${percent(peak)}` : now;
  const width = 100 / shares.length;
  const bars = shares.map((share, index) => {
    const height = Math.max(1.5, (100 * (share ?? 0)) / top);
    const box = { x: `${index * width}%`, y: `${100 - height}%`, width: `${0.8 * width}%`, height: `${height}%` };
    return share !== null && h("rect", box);
  });
  const rule = (y: string): Shape => h("line", { x1: 0, x2: "100%", y1: y, y2: y });
  const labels = (kind: string, ...texts: string[]): Shape =>
    h(
      "div",
      { class: kind, "aria-hidden": "true" },
      texts.map((text) => h("span", {}, text)),
    );
  return h(
    "figure",
    { class: `chart ${title.toLowerCase()}` },
    h("figcaption", {}, h("span", {}, h("b", {}, title), ` ${meaning}`), h("b", {}, summary)),
    labels("scale", percent(top), percent(top / 2), "0"),
    h("svg", { role: "img", "aria-label": `${title}: ${summary}` }, ["0", "50%", "100%"].map(rule), bars),
    labels("times", `${SPANS.find(([ms]) => ms === shown.spanMs)![1]} ago`, "now"),
  );
}
