import type { Info } from "../../client/index.js";
import type { Content } from "./dom.js";

export interface View {
  /** Called about once a second while it is shown. */
  refresh?(): Promise<void>;
  draw(info: Info): Content;
}

export interface Dialog extends View {
  title: string;
  /** The dialog that it was opened from, with all that was typed there. */
  behind?: Dialog;
  /** Its contents, which need no word from the gateway. */
  draw(): Content;
}

/** What the views share. The shell fills in `redraw` and `poll`. */
export const app = {
  /** Undefined while the gateway is out of reach. */
  info: undefined as Info | undefined,
  dialog: undefined as Dialog | undefined,
  /** The outcome of the latest action. */
  notice: "",
  redraw: (): void => undefined,
  /** Refreshes now. */
  poll: (): void => undefined,
};

export function showDialog(dialog: Dialog): void {
  app.dialog = dialog;
  app.poll();
}

export function closeDialog(notice = app.notice): void {
  app.dialog = undefined;
  app.notice = notice;
  app.poll();
}

export function goBack(): void {
  app.dialog = app.dialog?.behind;
  app.poll();
}

/** Something that a button starts. It runs once at a time, and keeps its failure for showing. */
export class Action {
  busy = false;
  fault = "";

  async run(work: () => Promise<unknown>): Promise<void> {
    if (this.busy) return;
    this.busy = true;
    this.fault = app.notice = "";
    app.redraw();
    await work().catch((error: Error) => (this.fault = error.message));
    this.busy = false;
    app.poll();
  }
}
