import { Action, type View } from "./app.js";
import { call } from "./calls.js";
import { h } from "./dom.js";
import { LinkForm } from "./link-form.js";
import { LinkTester } from "./link-test.js";
import { ask, badge, button, empty, fault, named, quoted, segments, toolbar } from "./parts.js";

/** No link has an empty name. */
const NEW = "";

let chosen: string | undefined;
let form: LinkForm | undefined;
let tester: LinkTester | undefined;
const reading = new Action();

async function open(link = NEW): Promise<void> {
  const written = link === NEW ? undefined : await call("linkSettings", { link });
  form = new LinkForm((await call("profiles", {})).profiles, written, open);
  chosen = link;
  if (tester?.link === link) return;
  tester?.stop();
  tester = written && new LinkTester(link, (setting, text) => form?.set(setting, text));
}

function choose(link: string): void {
  if (link === chosen) return;
  if (!form?.unsaved) return void reading.run(() => open(link));
  const explain = (): string => "What you changed in this form has not been saved.";
  ask("Discard your changes?", explain, "Discard", () => open(link).then(() => ""));
}

export const radio: View = {
  async refresh() {
    if (!form && !reading.fault) await reading.run(async () => open((await call("info", {})).links[0]?.name));
  },
  draw(info) {
    const links = named(info.links.map(({ name }) => name));
    const link = info.links.find(({ name }) => name === chosen);
    return [
      toolbar(
        links.length > 0 && segments<string | undefined>("Link", chosen, links, (name) => choose(name!)),
        button("Add a link", () => choose(NEW), { "aria-pressed": String(chosen === NEW) }),
        link && h("p", {}, link.up ? badge("good", "Up") : badge("bad", "Down"), " ", quoted(link.reason ?? "")),
      ),
      fault(reading.fault),
      !form && !reading.fault && empty("Reading the settings…"),
      form && h("div", { key: chosen, class: "radio" }, form.draw(), tester?.draw(info, form.unsaved)),
    ];
  },
};
