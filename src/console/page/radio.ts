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
let openings = 0;
const reading = new Action();

async function open(link = NEW): Promise<void> {
  const opening = ++openings;
  const written = link === NEW ? undefined : await call("linkSettings", { link });
  const [{ profiles }, { ports }] = await Promise.all([call("profiles", {}), call("serialPorts", {})]);
  // A slow answer must not replace a form that was chosen later.
  if (opening !== openings) return;
  form = new LinkForm(profiles, ports, written, open);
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

function askRemove(link: string): void {
  const explain = (): string =>
    `Link ${link} will close, and its settings will be deleted from wilco.yaml. Messages wait for another way.`;
  ask("Remove this link?", explain, "Remove it", async () => {
    await call("removeLink", { link });
    tester?.stop();
    form = chosen = tester = undefined;
    return `Link ${link} is removed.`;
  });
}

export const radio: View = {
  async refresh() {
    if (form || reading.busy) return;
    const { links } = await call("info", {});
    if (!form && !reading.busy) await open(links[0]?.name);
    reading.fault = "";
  },
  draw(info) {
    const links = named(info.links.map(({ name }) => name));
    const link = info.links.find(({ name }) => name === chosen);
    return [
      toolbar(
        links.length > 0 && segments<string | undefined>("Link", chosen, links, (name) => choose(name!)),
        button("Add a link", () => choose(NEW), { "aria-pressed": String(chosen === NEW) }),
        link && button("Remove this link…", () => askRemove(link.name)),
        link && h("p", {}, link.up ? badge("good", "Up") : badge("bad", "Down"), " ", quoted(link.reason ?? "")),
      ),
      fault(reading.fault),
      !form && !reading.fault && empty("Reading the settings…"),
      form && h("div", { key: chosen, class: "radio" }, form.draw(), tester?.draw(info, form.unsaved)),
    ];
  },
};
