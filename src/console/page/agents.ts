import type { AgentState } from "../../client/index.js";
import type { AgentAction, AgentRow, Order } from "../api.js";
import { Action, type View } from "./app.js";
import { call } from "./calls.js";
import { h, type Content, type Shape } from "./dom.js";
import { ago, capital } from "./format.js";
import {
  aside,
  ask,
  badge,
  button,
  empty,
  fault,
  quoted,
  searchField,
  textField,
  toolbar,
  type Tone,
} from "./parts.js";

const STATES: Record<AgentState, [Tone, sign: string]> = {
  running: ["wait", "►"],
  moving: ["wait", "→"],
  paused: ["hold", "‖"],
  suspended: ["hold", "‖"],
  stopped: ["off", "■"],
  finished: ["good", "✓"],
  failed: ["bad", "✕"],
};

const STATES_AT_END: AgentState[] = ["stopped", "finished", "failed"];
/** An agent that has not answered a roll call by then no longer shows as it last reported. */
const ANSWER_WITHIN_MS = 10_000;

let filter = "";
let known: { rows: AgentRow[]; total: number } | undefined;
const action = new Action();

export const agents: View = {
  async refresh() {
    known = await call("agents", { filter });
  },
  draw: () => [
    toolbar(
      h("p", {}, "Looking uses no airtime. A command or a roll call does."),
      button("Call the roll", () => action.run(() => call("rollCall", {}))),
      searchField("Name", filter, (text) => (filter = text)),
    ),
    fault(action.fault),
    known?.total === 0 && empty(filter ? "No agent matches." : "No agent has been heard in the last hour."),
    h("div", { class: "agents" }, known?.rows.map(card)),
    known && known.total > known.rows.length && empty(`And ${known.total - known.rows.length} more. Search by name.`),
  ],
};

function card(row: AgentRow): Shape {
  const { agent, state, vocal, parent, station, type, note, ageMs, orders, roll } = row;
  const [tone, sign, word] = standingOf(row);
  const latest = `${capital(type.replace(/^agent\./, ""))} ${type === "agent.departed" ? "from" : "at"} ${station}`;
  return h(
    "section",
    { key: agent, class: "card", "aria-label": agent },
    h("header", {}, h("h2", {}, quoted(agent)), badge(tone, capital(word), sign), !vocal && badge("off", "Quiet")),
    itinerary(row),
    aside(quoted(latest), `, ${ago(ageMs)}`, !!note && [": ", quoted(note)]),
    word === "unconfirmed" && h("p", { class: "reason" }, "No host runs it, or its station is out of reach."),
    roll && aside(`${roll.answered ? "Answered" : "No answer yet to"} the roll call, made ${ago(roll.ageMs)}`),
    !!parent && aside("Started by ", quoted(parent)),
    !STATES_AT_END.includes(state) && controls(row),
    h("div", { role: "status" }, orders.map(orderLine)),
  );
}

/** A state that nothing confirms is not shown as the present one. */
function standingOf({ state, unconfirmed, roll }: AgentRow): [Tone, sign: string, word: string] {
  const hasEnded = STATES_AT_END.includes(state);
  if (roll && !roll.answered && !hasEnded && roll.ageMs > ANSWER_WITHIN_MS) return ["bad", "?", "no answer"];
  if (unconfirmed && !roll?.answered && !hasEnded) return ["off", "?", "unconfirmed"];
  return [...STATES[state], state];
}

function orderLine({ id, action, answer, waitsBecause }: Order): Shape {
  const notObeyed = answer?.unanswered ? "not answered" : "refused";
  const outcome = !answer ? "waiting for its answer" : answer.obeyed ? "obeyed" : notObeyed;
  const why = answer ? answer.note : waitsBecause;
  const attributes = { key: id, class: answer?.obeyed === false && "reason" };
  return h("div", attributes, `${capital(action)}: ${outcome}`, !!why && [": ", quoted(why)]);
}

function itinerary(row: AgentRow): Shape {
  const { itinerary: stations, stop, state } = row;
  const [hereTone, hereSign, word] = standingOf(row);
  const now = word !== state ? `was ${state}` : state === "moving" ? "on its way" : state;
  const stops = stations.map((station, index) => {
    const here: [Tone, string, string] = [hereTone, hereSign, now];
    const [tone, sign, text] =
      index === stop ? here : index < stop ? ["good", "✓", "finished"] : ["ahead", "", "not yet reached"];
    return h(
      "li",
      { class: tone, "aria-current": index === stop && "step" },
      h("span", { class: "stop", "aria-hidden": "true" }, sign),
      h("b", {}, quoted(station)),
      h("span", { class: "aside" }, text),
    );
  });
  return h("ol", { class: "itinerary" }, stops);
}

function controls({ agent, state, vocal }: AgentRow): Shape {
  const give = (what: AgentAction) => () => action.run(() => call("order", { agent, action: what }));
  // Each button keeps its meaning, so a report that arrives under a finger cannot turn Pause into Resume.
  return h(
    "div",
    { class: "controls" },
    button("Pause", give("pause")),
    button("Resume", give("resume"), { class: (state === "paused" || state === "suspended") && "primary" }),
    button("Suspend", give("suspend")),
    button("Quiet", give(vocal ? "quiet" : "vocal"), { "aria-pressed": String(!vocal) }),
    button("Retask…", () => askRetask(agent)),
    button("Stop…", () => askStop(agent)),
  );
}

function askStop(agent: string): void {
  const explain = (): Content => h("p", {}, h("b", {}, quoted(agent)), " will end its task, and cannot be resumed.");
  ask("Stop this agent?", explain, "Stop it", () => call("order", { agent, action: "stop" }).then(() => ""));
}

function askRetask(agent: string): void {
  let params = "";
  const placeholder = '{"threshold": 5}';
  const explain = (): Content => [
    h("p", {}, h("b", {}, quoted(agent)), " takes the parameters given here, and keeps the rest."),
    textField("Parameters, as JSON", params, (text) => (params = text), { autofocus: true, placeholder }),
  ];
  ask("Retask", explain, "Send", () => call("order", { agent, action: "retask", params }).then(() => ""));
}
