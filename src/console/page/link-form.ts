import type {
  LinkChange,
  LinkCheck,
  ProfileListing,
  SerialPortName,
  SettingField,
  WrittenLink,
} from "../../client/index.js";
import { Action, app } from "./app.js";
import { call } from "./calls.js";
import { h, type Content, type Shape } from "./dom.js";
import { aside, button, fault, input, named, select } from "./parts.js";
import { counted } from "./units.js";

const CHECK_AFTER_MS = 300;
/** Most links need no others, which are folded away. */
const USUAL = ["device", "tcp", "listen", "peers", "baud", "mode", "bitRate", "keyUpMs", "mtu"];

const STRAY = "The profile has no such setting. Empty the field to delete its line.";

/** A link's profile and settings, checked by the gateway as they are typed. */
export class LinkForm {
  private name: string;
  private profile: ProfileListing;
  private texts: Record<string, string>;
  /** What wilco.yaml gives the link, and its profile does not know. It stays in the form until it is emptied. */
  private readonly strays: SettingField[];
  private fault: LinkCheck["fault"];
  private unfolded = false;
  private timer: ReturnType<typeof setTimeout> | undefined;
  private readonly action = new Action();

  /** Without `written` the link is new. `done` gets its name once it is saved or given up. */
  constructor(
    private readonly profiles: ProfileListing[],
    private readonly ports: SerialPortName[],
    private readonly written: WrittenLink | undefined,
    private readonly done: (link: string | undefined) => Promise<void>,
  ) {
    this.name = written?.link ?? "";
    this.profile = written?.profile ?? { name: "", settings: [] };
    this.texts = { ...written?.settings };
    const unknown = Object.keys(this.texts).filter((name) => !this.profile.settings.some((each) => each.name === name));
    this.strays = unknown.map((name) => ({ name, description: STRAY, type: "any", required: false }));
    if (unknown.length > 0) this.checkSoon();
  }

  get unsaved(): boolean {
    const { written, change } = this;
    if (!written) return change.link !== "" || change.profile !== "";
    const names = Object.keys({ ...written.settings, ...change.settings });
    return (
      change.profile !== written.profile.name || names.some((name) => written.settings[name] !== change.settings[name])
    );
  }

  set(setting: string, text: string): void {
    this.texts[setting] = text;
    this.checkSoon();
  }

  draw(): Content {
    const { action, profile, written, unsaved } = this;
    const isUsual = (setting: SettingField): boolean => this.isUsual(setting);
    const others = this.settings.filter((setting) => !isUsual(setting));
    const profiles = [...new Set([written?.profile.name ?? "", ...this.profiles.map(({ name }) => name)])];
    const onsubmit = (event: Event): void => {
      event.preventDefault();
      if (unsaved) void action.run(() => this.save());
    };
    const about = [profile.fault ?? profile.description, profile.tested === "fake" && " (tested against a fake only)"];
    return h(
      "form",
      { class: "card", novalidate: true, onsubmit },
      h(
        "div",
        { class: "settings" },
        !written &&
          this.row("link", "Name", "Such as vhf or lan.", (more) => input(this.name, (to) => this.rename(to), more)),
        this.row("profile", "Profile", about, (more) =>
          select(profile.name, named(profiles), (name) => this.chooseProfile(name), more),
        ),
        this.settings.filter(isUsual).map((setting) => this.setting(setting)),
      ),
      others.length > 0 &&
        button(
          `${this.unfolded ? "Hide" : "Show"} ${counted(others.length, "more setting")}`,
          () => (this.unfolded = !this.unfolded),
          {
            "aria-expanded": String(this.unfolded),
          },
        ),
      h("div", { class: "settings" }, this.unfolded && others.map((setting) => this.setting(setting))),
      h(
        "div",
        { class: `actions ${unsaved ? "pinned" : ""}` },
        fault(action.fault || this.summary) || aside(unsaved ? "Saving restarts the link." : "Nothing is changed."),
        button(unsaved ? "Discard" : "Read again", () => action.run(() => this.done(written?.link))),
        h("button", { class: "primary", "aria-disabled": (!unsaved || action.busy) && "true" }, "Save"),
      ),
    );
  }

  private get settings(): SettingField[] {
    const known = this.profile.settings;
    return [...known, ...this.strays.filter((stray) => !known.some(({ name }) => name === stray.name))];
  }

  /** Settings that the chosen profile lacks stay behind. */
  private get change(): LinkChange {
    const texts = this.settings.map(({ name }): [string, string] => [name, this.texts[name] ?? ""]);
    const settings = Object.fromEntries(texts.filter(([, text]) => text.trim() !== ""));
    return { link: this.name.trim(), profile: this.profile.name, settings, revision: this.written?.revision };
  }

  /** A fault that is explained beside its field is only pointed to. */
  private get summary(): string | undefined {
    const { fault, settings } = this;
    const isBeside = settings.some((each) => this.blames(each.name) && (this.unfolded || this.isUsual(each)));
    return isBeside ? `Correct ${fault?.setting} first.` : fault?.message;
  }

  private isUsual({ name, required }: SettingField): boolean {
    return required || USUAL.includes(name) || name in (this.written?.settings ?? {});
  }

  private rename(name: string): void {
    this.name = name;
    this.checkSoon();
  }

  private chooseProfile(name: string): void {
    const known = [...this.profiles, this.written?.profile];
    this.profile = known.find((each) => each?.name === name) ?? { name, settings: [] };
    this.checkSoon();
  }

  private setting({ name, description, choices, inherited, required }: SettingField): Shape {
    const text = this.texts[name] ?? "";
    const take = (typed: string): void => this.set(name, typed);
    const placeholder = inherited === undefined ? (required ? "needed" : "not set") : `${inherited} (profile)`;
    const options = choices && named([...new Set([...choices, text])].filter((choice) => choice !== ""));
    return this.row(name, name, [description, name === "device" && this.portChoices(take)], (more) =>
      options ? select(text, [["", placeholder], ...options], take, more) : input(text, take, { ...more, placeholder }),
    );
  }

  private portChoices(take: (path: string) => void): Content {
    if (this.ports.length === 0) return h("div", {}, "No serial port was found on the box.");
    return this.ports.map(({ path, console }) =>
      button([path, console && " (the system console)"], () => take(path), { class: "port" }),
    );
  }

  private row(name: string, label: string, help: Content, control: (more: Shape["attributes"]) => Shape): Shape {
    const id = `setting-${name}`;
    const wrong = this.fault && this.blames(name) ? this.fault.message : undefined;
    return h(
      "div",
      { key: name, class: "field" },
      h("label", { for: id }, label),
      control({ id, "aria-describedby": `${id}-help`, "aria-invalid": wrong !== undefined && "true" }),
      h("div", { id: `${id}-help`, class: wrong ? "reason" : "aside" }, wrong ? `✕ ${wrong}` : help),
    );
  }

  private blames(name: string): boolean {
    return `${name}.`.startsWith(`${this.fault?.setting}.`);
  }

  private checkSoon(): void {
    clearTimeout(this.timer);
    this.action.fault = "";
    // Saving checks again, and says so if the gateway is away.
    this.timer = setTimeout(() => void this.check().catch(() => undefined), CHECK_AFTER_MS);
  }

  /** Whether the form is right. An answer about earlier text is dropped. */
  private async check(): Promise<boolean> {
    const { change } = this;
    const unchosen = { fault: { setting: "profile", message: "Choose a profile." } };
    const { fault } = change.profile === "" ? unchosen : await call("checkLink", change);
    if (JSON.stringify(change) !== JSON.stringify(this.change)) return false;
    this.fault = fault;
    app.redraw();
    return fault === undefined;
  }

  private async save(): Promise<void> {
    clearTimeout(this.timer);
    if (await this.check()) {
      const { change } = this;
      await call("saveLink", change);
      await this.done(change.link);
      app.notice = `Link ${change.link} is saved, and the gateway has applied it.`;
      return;
    }
    this.unfolded ||= this.fault?.setting !== undefined && !document.querySelector("[aria-invalid]");
    app.redraw();
    document.querySelector<HTMLElement>("[aria-invalid]")?.focus();
  }
}
