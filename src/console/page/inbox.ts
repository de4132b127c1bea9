import type { InboxEntry } from "../../client/index.js";
import type { View } from "./app.js";
import { call } from "./calls.js";
import { h, type Content } from "./dom.js";
import { capital } from "./format.js";
import { Pager } from "./pager.js";
import { aside, badge, quoted, searchField, table, toolbar, type Tone } from "./parts.js";
import { size, span } from "./units.js";
import { headerLines, heldBehind, precedenceMark, titleOf } from "./verdicts.js";

const STATES: Record<InboxEntry["state"], [Tone, string]> = {
  arriving: ["wait", "part of it is here"],
  waiting: ["wait", "no application has taken it"],
  handed: ["wait", "an application has it, and has not answered"],
  held: ["hold", "an earlier message failed"],
  rejected: ["bad", "it waits for the sender"],
  expired: ["off", "it keeps its place"],
};

let topic = "";
const pager = new Pager((page) => call("inbox", { topic: topic.trim() || undefined, page }));

function refilter(text: string): void {
  topic = text;
  pager.reset();
}

function cellsOf(entry: InboxEntry, rows: InboxEntry[]): Content[] {
  const { heldBy, application, headers } = entry;
  const why = heldBy ? heldBehind(heldBy, rows.find(({ id }) => id === heldBy)?.subject) : entry.reason;
  const [tone, meaning] = STATES[entry.state];
  return [
    [
      precedenceMark(entry.precedence),
      quoted(titleOf(entry)),
      aside(quoted(entry.topic), ` · ${size(entry.bytes)}`),
      headerLines(headers),
    ],
    [quoted(entry.from), !!application && aside(quoted(application))],
    span(entry.ageMs),
    [badge(tone, capital(entry.state)), aside(quoted(why ?? meaning))],
  ];
}

export const inbox: View = {
  refresh: () => pager.refresh(),
  draw: () => [
    toolbar(
      h("p", {}, "What waits here for an application. Looking takes nothing."),
      searchField("Topic", topic, refilter),
    ),
    pager.draw(topic ? "Nothing waits on such a topic." : "Nothing waits here.", (rows) =>
      table(
        ["Message", "From", "Age", "State"],
        rows.map((entry) => ({ key: entry.id, cells: cellsOf(entry, rows) })),
      ),
    ),
  ],
};
