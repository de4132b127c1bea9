import type { Info, RecipientStatus } from "../../client/index.js";
import type { OutboxRow, Standing } from "../api.js";
import type { View } from "./app.js";
import { call } from "./calls.js";
import { h, type Content, type Shape } from "./dom.js";
import { dayAndTime } from "./format.js";
import { openMessage } from "./message.js";
import { Pager } from "./pager.js";
import { aside, button, choiceField, named, quoted, searchField, segments, tableOf, toolbar } from "./parts.js";
import { size } from "./units.js";
import { canResend, precedenceMark, titleOf, verdict } from "./verdicts.js";

const MAX_COLUMNS = 5;
const OUTCOMES: [Standing | undefined, string][] = [
  [undefined, "All"],
  ["fail", "Failed"],
  ["pending", "Pending"],
  ["pass", "Passed"],
  ["cancelled", "Cancelled"],
];
const ORDERS: [string, string][] = [
  ["newest", "Newest"],
  ["oldest", "Oldest"],
];

const filter = { status: undefined as Standing | undefined, topic: "", to: "", order: "newest" };
const pager = new Pager((page) => {
  const { status, topic, to, order } = filter;
  const oldestFirst = order === "oldest";
  return call("outbox", { status, topic: topic.trim() || undefined, to: to || undefined, oldestFirst, page });
});

function refilter(change: Partial<typeof filter>): void {
  Object.assign(filter, change);
  pager.reset();
}

export const outbox: View = {
  refresh: () => pager.refresh(),
  draw: (info) => [
    filters(info),
    pager.draw(filter.status || filter.topic || filter.to ? "No message matches." : "Nothing has been sent.", matrix),
  ],
};

function filters({ stations, groups }: Info): Shape {
  const recipients: [string, string][] = [["", "Any"], ...named([...Object.keys(groups), ...stations])];
  return toolbar(
    segments("Status", filter.status, OUTCOMES, (status) => refilter({ status })),
    choiceField("Recipient", filter.to, recipients, (to) => refilter({ to })),
    searchField("Topic", filter.topic, (topic) => refilter({ topic })),
    choiceField("Start with", filter.order, ORDERS, (order) => refilter({ order })),
  );
}

/** A column for each station while they fit. An event goes to a listener, so it has no column. */
function matrix(rows: OutboxRow[]): Content {
  const messages = rows.filter(({ source }) => source === undefined);
  const names = [...new Set(messages.flatMap(({ recipients }) => recipients.map(({ name }) => name)))].sort();
  const columns = names.length <= MAX_COLUMNS ? names : [];
  const cellsOf = (row: OutboxRow): Content => {
    if (columns.length === 0 || row.source !== undefined)
      return h("td", { colspan: Math.max(columns.length, 1) }, crowd(row));
    return columns.map((column) => {
      const recipient = row.recipients.find(({ name }) => name === column);
      return h(
        "td",
        { key: column, "data-label": recipient && column },
        recipient && h("div", {}, verdict(recipient, row)),
      );
    });
  };
  const lines = rows.map((row) => h("tr", { key: row.id }, heading(row), cellsOf(row), opener(row)));
  return tableOf(["Message", ...(columns.length > 0 ? columns : ["Recipients"]), "Action"], lines, "matrix");
}

function heading(row: OutboxRow): Shape {
  const { source, topic, sentAt, bytes, precedence, application } = row;
  const kind = source === undefined ? quoted(topic) : ["event from ", quoted(source)];
  return h(
    "th",
    { scope: "row" },
    precedenceMark(precedence),
    quoted(titleOf(row)),
    aside(kind, !!application && [" · from ", quoted(application)], ` · ${dayAndTime(sentAt)} · ${size(bytes)}`),
  );
}

function crowd(row: OutboxRow): Content {
  const { source, recipients, tally } = row;
  const { pass, fail, pending, cancelled } = tally;
  const total = pass + fail + pending + cancelled;
  const entry = (recipient: RecipientStatus): Shape =>
    h(
      "li",
      { key: recipient.name },
      source !== undefined && "To the listener ",
      h("b", {}, quoted(recipient.name)),
      " ",
      verdict(recipient, row),
    );
  return [
    total > recipients.length &&
      h(
        "p",
        { class: "tally" },
        `${total} recipients: ${fail} failed, ${pending} pending, ${pass} passed`,
        cancelled > 0 && `, ${cancelled} cancelled`,
      ),
    h("ul", { class: "crowd" }, recipients.map(entry)),
  ];
}

function opener(row: OutboxRow): Shape {
  const failed = row.recipients.some(canResend);
  const label = failed ? "Resend…" : "Details";
  const attributes = { class: failed && "primary", "aria-label": `${label} ${titleOf(row)}` };
  return h(
    "td",
    { key: "action", class: "act" },
    button(label, () => openMessage(row.id, titleOf(row)), attributes),
  );
}
