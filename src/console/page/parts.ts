import { Action, app, closeDialog, goBack, showDialog } from "./app.js";
import { h, type Content, type Shape } from "./dom.js";

export type Choice = [value: string, label: string];
/** Is given a control's text after each edit. */
type Take = (text: string) => unknown;

/** A tone has a sign and a border of its own as well as a colour. */
export type Tone = "good" | "bad" | "wait" | "hold" | "off";
export const SIGNS: Record<Tone, string> = { good: "✓", bad: "✕", wait: "…", hold: "‖", off: "–" };

export const badge = (tone: Tone, text: string, sign = SIGNS[tone]): Shape =>
  h("span", { class: `badge ${tone}` }, h("span", { "aria-hidden": "true" }, sign), text);

/** Somebody else's words. Their direction does not spill into ours. */
export const quoted = (text: string): Shape => h("bdi", {}, text);
export const aside = (...content: Content[]): Shape => h("div", { class: "aside" }, content);
export const toolbar = (...content: Content[]): Shape => h("div", { class: "toolbar" }, content);
export const actions = (...content: Content[]): Shape => h("div", { class: "actions" }, content);
export const empty = (text: string): Shape => h("p", { class: "empty" }, text);
export const fault = (text: string | undefined): Content => !!text && h("p", { class: "fault", role: "alert" }, text);

/** A disabled one keeps its focus, and does nothing. */
export function button(
  label: Content,
  act: () => unknown,
  { disabled = false, ...attributes }: Shape["attributes"] = {},
): Shape {
  const onclick = (): void => {
    if (!disabled) act();
    app.redraw();
  };
  return h("button", { type: "button", onclick, "aria-disabled": disabled && "true", ...attributes }, label);
}

function edited(take: (control: HTMLInputElement) => unknown): (event: Event) => void {
  return (event) => {
    take(event.target as HTMLInputElement);
    app.redraw();
  };
}

export const field = (label: string, control: Shape): Shape =>
  h("label", { class: "field" }, h("span", {}, label), control);

const TYPED = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };

export const input = (value: string, take: Take, attributes: Shape["attributes"] = {}): Shape =>
  h("input", { ...TYPED, ...attributes, value, oninput: edited((control) => take(control.value)) });

export const searchField = (label: string, value: string, take: Take): Shape =>
  field(label, input(value, take, { type: "search", placeholder: "Any" }));

/** A field for several lines of text. */
export const textField = (label: string, value: string, take: Take, attributes: Shape["attributes"]): Shape =>
  field(label, { ...input(value, take, { rows: 3, ...attributes }), tag: "textarea" });

export function select(value: string, choices: Choice[], take: Take, attributes: Shape["attributes"] = {}): Shape {
  const options = choices.map(([each, label]) => h("option", { key: each, value: each }, label));
  return h("select", { ...attributes, value, oninput: edited((control) => take(control.value)) }, options);
}

export const choiceField = (label: string, value: string, choices: Choice[], take: Take): Shape =>
  field(label, select(value, choices, take));

export const named = (names: string[]): Choice[] => names.map((name) => [name, name]);

export function checkbox(label: Content, checked: boolean, take: (on: boolean) => unknown): Shape {
  const oninput = edited((control) => take(control.checked));
  return h("label", { class: "check" }, h("input", { type: "checkbox", checked, oninput }), label);
}

export function segments<T>(label: string, value: T, choices: [T, string][], take: (value: T) => unknown): Shape {
  const buttons = choices.map(([each, text]) =>
    button(text, () => take(each), { "aria-pressed": String(each === value) }),
  );
  return h("div", { class: "segments", role: "group", "aria-label": label }, buttons);
}

/** On a narrow screen each row becomes a card, and each cell is labelled with its heading. */
export function table(headings: string[], rows: { key: string; cells: Content[] }[]): Shape {
  const cell = (content: Content, index: number): Shape =>
    index === 0
      ? h("th", { scope: "row" }, content)
      : h("td", { "data-label": headings[index] }, h("div", {}, content));
  return tableOf(
    headings,
    rows.map(({ key, cells }) => h("tr", { key }, cells.map(cell))),
  );
}

export function tableOf(headings: string[], rows: Shape[], kind?: string): Shape {
  const head = headings.map((heading) => h("th", { scope: "col" }, heading));
  return h("table", { class: kind }, h("thead", {}, h("tr", {}, head)), h("tbody", {}, rows));
}

export const facts = (pairs: [string, Content][]): Shape =>
  h(
    "dl",
    { class: "facts" },
    pairs.map(([name, value]) => value !== undefined && h("div", {}, h("dt", {}, name), h("dd", {}, value))),
  );

/** `act` gives the notice to show. The safe answer has the focus, unless `explain` has something to fill in. */
export function ask(title: string, explain: () => Content, verb: string, act: () => Promise<string>): void {
  const action = new Action();
  const confirm = async (): Promise<void> => {
    const notice = await act().catch((error: Error) => {
      // The failure must show even if the question was closed meanwhile.
      if (app.dialog !== dialog) app.notice = `${verb}: ${error.message}`;
      throw error;
    });
    if (app.dialog === dialog) closeDialog(notice);
    else app.notice = notice;
  };
  const draw = (): Content => [
    explain(),
    fault(action.fault),
    actions(
      button(action.busy ? "Close" : "Back", goBack, { autofocus: true }),
      button(action.busy ? "Working…" : verb, () => action.run(confirm), { class: "primary", disabled: action.busy }),
    ),
  ];
  const dialog = { title, draw, behind: app.dialog };
  showDialog(dialog);
}
