import type { RecipientStatus } from "../../client/index.js";
import type { BodyFormat, ShownStatus } from "../api.js";
import { Action, app, closeDialog, showDialog, type Dialog } from "./app.js";
import { call } from "./calls.js";
import { h, type Content } from "./dom.js";
import { dayAndTime } from "./format.js";
import { afterCancel, afterResend, keepingOldBody, listed } from "./outcomes.js";
import { actions, aside, ask, button, checkbox, choiceField, empty, facts, fault, quoted, textField } from "./parts.js";
import { counted, size } from "./units.js";
import { canResend, headerLines, isOpen, titleOf, verdict } from "./verdicts.js";

const FORMATS: [BodyFormat, string][] = [
  ["text", "Text"],
  ["json", "JSON"],
  ["bytes", "Bytes (the text in UTF-8)"],
];

export const openMessage = (id: string, title: string): void => showDialog(new MessageDialog(id, title));

/** Every recipient of one message, with resend and cancel. */
class MessageDialog implements Dialog {
  private status: ShownStatus | undefined;
  private chosen = new Set<string>();
  /** Fixed at opening, so that rows do not move under a finger. */
  private order: string[] = [];
  private readonly body = { format: "text" as BodyFormat, text: "" };
  private readonly action = new Action();

  constructor(
    private readonly id: string,
    public title: string,
  ) {}

  async refresh(): Promise<void> {
    const status = await call("status", { id: this.id });
    if (!this.status) {
      const [failed, open] = [status.recipients.filter(canResend), status.recipients.filter(isOpen)];
      this.chosen = new Set((failed.length > 0 ? failed : open).map(({ name }) => name));
      this.order = [...new Set([...failed, ...open, ...status.recipients].map(({ name }) => name))];
    }
    if (this.body.text === "") this.body.format = status.format ?? "text";
    this.status = status;
    this.title = titleOf(status);
  }

  draw(): Content {
    const { status, action } = this;
    const open = status?.recipients.filter(isOpen) ?? [];
    const targets = open.filter(({ name }) => this.chosen.has(name));
    const names = targets.map(({ name }) => name);
    const correctable = targets.length > 0 && targets.every(canResend);
    const disabled = targets.length === 0 || action.busy;
    const chooseAll = (on: boolean): unknown => (this.chosen = new Set(on ? open.map(({ name }) => name) : []));
    return [
      status ? this.about(status) : empty("Reading…"),
      open.length > 2 && checkbox("All that are unsettled", targets.length === open.length, chooseAll),
      status && this.recipients(status),
      (correctable || this.body.text !== "") && this.correction(names),
      fault(action.fault),
      actions(
        button("Close", () => closeDialog(), { autofocus: true }),
        open.length > 0 && [
          button("Cancel message…", () => this.cancel(names), { disabled }),
          button(open.some(canResend) ? "Resend" : "Try again now", () => action.run(() => this.resend(names)), {
            class: "primary",
            disabled,
          }),
        ],
      ),
    ];
  }

  private about({ id, topic, precedence, sentAt, bytes, application, headers, replyTo }: ShownStatus): Content {
    return facts([
      ["Topic", quoted(topic)],
      ["Application", application && quoted(application)],
      ["Precedence", precedence],
      ["Sent", dayAndTime(sentAt)],
      ["Size", size(bytes)],
      ["Id", id],
      ["In reply to", replyTo],
      ["Headers", headerLines(headers)],
    ]);
  }

  private recipients(status: ShownStatus): Content {
    const line = (recipient: RecipientStatus): Content => {
      const { name, attempts, lastAttemptAt, heldBy } = recipient;
      const choose = (on: boolean): unknown => (on ? this.chosen.add(name) : this.chosen.delete(name));
      return h(
        "li",
        { key: name },
        isOpen(recipient) ? checkbox(quoted(name), this.chosen.has(name), choose) : h("b", {}, quoted(name)),
        h(
          "div",
          {},
          verdict(recipient, status),
          aside(counted(attempts, "attempt"), !!lastAttemptAt && `, the latest on ${dayAndTime(lastAttemptAt)}`),
          !!heldBy && button("Open the one in front", () => openMessage(heldBy, heldBy)),
        ),
      );
    };
    const places = new Map(this.order.map((name, place) => [name, place]));
    const sorted = status.recipients.toSorted((a, b) => (places.get(a.name) ?? 0) - (places.get(b.name) ?? 0));
    return h("ul", { class: "recipients" }, sorted.map(line));
  }

  private correction(names: string[]): Content {
    const { body, status } = this;
    const placeholder = "Leave it empty to resend the message as it was";
    return [
      textField("Corrected body", body.text, (text) => (body.text = text), { placeholder }),
      body.text !== "" &&
        choiceField("It arrives as", body.format, FORMATS, (format) => (body.format = format as BodyFormat)),
      body.text !== "" && status && h("p", {}, keepingOldBody(status, names)),
    ];
  }

  /** An event's one recipient is a listener, which cannot be named. */
  private target(names: string[]): { id: string; to?: string[] } {
    return { id: this.id, to: this.status?.source === undefined ? names : undefined };
  }

  private async resend(names: string[]): Promise<void> {
    const body = this.body.text.trim() === "" ? undefined : this.body;
    const status = await call("resend", { ...this.target(names), body });
    closeDialog(`${afterResend(status, names, app.info)} ${body ? keepingOldBody(status, names) : ""}`.trim());
  }

  private cancel(names: string[]): void {
    const explain = (): Content => [
      h("p", {}, h("b", {}, quoted(this.title)), ` will be cancelled for ${listed(names)}.`),
      h("p", {}, "That is final, and releases what it holds. A recipient that already has it may still act on it."),
    ];
    ask("Cancel this message?", explain, "Cancel it", async () =>
      afterCancel(await call("cancel", this.target(names)), names),
    );
  }
}
