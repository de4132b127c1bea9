import type { Info } from "../../client/index.js";
import { agents } from "./agents.js";
import { app, closeDialog, goBack, type Dialog, type View } from "./app.js";
import { call, forgetToken, hasToken, keepToken, type CallError } from "./calls.js";
import { h, patch, plain, type Content } from "./dom.js";
import { emconBanner, emconSwitch } from "./emcon.js";
import { ago, capital } from "./format.js";
import { inbox } from "./inbox.js";
import { links } from "./links.js";
import { net } from "./net.js";
import { outbox } from "./outbox.js";
import { button, empty, fault, quoted } from "./parts.js";
import { radio } from "./radio.js";
import { signIn } from "./sign-in.js";
import { followTheme, themeSwitch } from "./theme.js";
import { size, span } from "./units.js";

const VIEWS = new Map(Object.entries({ outbox, inbox, links, net, agents, radio }));
const POLL_MS = 1000;
const PATIENCE_MS = 7000;
const NOTICE_MS = 8000;
const OLD_TOKEN = 'That is not the token, or it has been replaced. "wilco console --link" prints the present one.';

const root = document.querySelector("#app")!;
const modal = document.querySelector("dialog")!;
const faults = new WeakMap<View, string>();
const refreshing = new Set<View>();
let viewName = "outbox";
let latest: { info: Info; atMs: number } | undefined;
let outage: CallError | undefined;
let asking = false;
let shownDialog: Dialog | undefined;
let notice = { text: "", sinceMs: 0 };

function readAddress(): void {
  if (location.hash.startsWith("#token=")) {
    keepToken(location.hash);
    history.replaceState(null, "", `#${viewName}`);
  }
  if (VIEWS.has(location.hash.slice(1))) viewName = location.hash.slice(1);
  closeDialog("");
}

/** A hidden page asks for nothing. A slow view delays neither the others nor the EMCON state. */
function poll(): void {
  redraw();
  if (document.hidden || !hasToken()) return;
  void askInfo();
  if (!outage) for (const view of [VIEWS.get(viewName), app.dialog]) if (view) void refresh(view);
}

async function askInfo(): Promise<void> {
  if (asking) return;
  asking = true;
  try {
    latest = { info: await call("info", {}, AbortSignal.timeout(PATIENCE_MS)), atMs: performance.now() };
    outage = undefined;
  } catch (error) {
    outage = error as CallError;
    if (outage.code === "bad_token" && hasToken()) forgetToken(OLD_TOKEN);
  }
  asking = false;
  redraw();
}

async function refresh(view: View): Promise<void> {
  if (refreshing.has(view) || !view.refresh) return;
  refreshing.add(view);
  await view.refresh().then(
    () => faults.delete(view),
    (error: Error) => faults.set(view, error.message),
  );
  refreshing.delete(view);
  redraw();
}

function redraw(): void {
  // Another tab can sign this one out.
  if (!hasToken()) latest = outage = app.dialog = undefined;
  app.info = outage ? undefined : latest?.info;
  if (app.notice !== notice.text) notice = { text: app.notice, sinceMs: performance.now() };
  else if (performance.now() - notice.sinceMs > NOTICE_MS) app.notice = "";
  document.title = plain(latest ? `${latest.info.name} · ${capital(viewName)} · Wilco` : "Wilco");
  patch(root, hasToken() ? shell() : signIn());
  const { dialog } = app;
  if (dialog !== shownDialog) {
    modal.close();
    patch(modal, []);
  }
  shownDialog = dialog;
  if (!dialog) return;
  const title = h("h2", { id: "dialog-title" }, quoted(dialog.title));
  patch(modal, [title, outageBanner() || fault(faults.get(dialog)), dialog.draw()]);
  if (!modal.open) modal.showModal();
}

function shell(): Content {
  const view = VIEWS.get(viewName)!;
  const live = app.info;
  return [
    h(
      "header",
      { class: "top" },
      h(
        "div",
        { class: "bar" },
        h("div", { class: "station" }, h("span", {}, "Wilco"), h("b", {}, latest?.info.name)),
        h("nav", { "aria-label": "Views" }, [...VIEWS.keys()].map(tab)),
        themeSwitch(),
        emconSwitch(live),
      ),
      outageBanner(),
      emconBanner(live),
    ),
    h(
      "main",
      { key: viewName, class: outage && "stale" },
      h("h1", { class: "unseen" }, capital(viewName)),
      !outage && fault(faults.get(view)),
      damageReport(live),
      latest ? view.draw(latest.info) : empty("Waiting for the gateway…"),
    ),
    h(
      "footer",
      {},
      h("span", { class: "aside" }, live && about(live)),
      button("Sign out", () => forgetToken()),
    ),
    h("div", { class: "notice", role: "status" }, app.notice !== "" && h("p", {}, app.notice)),
  ];
}

function tab(name: string): Content {
  const count = name === "outbox" || name === "inbox" ? latest?.info.queues[name] : 0;
  const shown = count?.toLocaleString("en", { notation: "compact" });
  return h(
    "a",
    { href: `#${name}`, "aria-current": name === viewName && "page" },
    capital(name),
    !!count && h("span", { class: "count", title: "unsettled" }, shown),
  );
}

const about = ({ versions, uptimeMs, store }: Info): string =>
  `Gateway ${versions.gateway}, up ${span(uptimeMs)}. Store ${size(store.usedBytes)} of ${size(store.maxBytes)}.`;

function damageReport(info: Info | undefined): Content {
  const damage = info?.store.damage?.at(-1);
  return damage && fault(`${damage.text} On the box, "wilco store acknowledge" lists all losses and ends this report.`);
}

function outageBanner(): Content {
  if (!outage) return false;
  const what =
    outage.code === "no_console"
      ? "The console is out of reach. Check the connection to the box."
      : `The gateway is out of reach. ${outage.message}`;
  // Only the first part is announced, since the second changes every second.
  const age = latest && ` What is shown was read ${ago(performance.now() - latest.atMs)}.`;
  return h("p", { class: "banner outage" }, h("span", { role: "alert" }, what), age, " Trying again.");
}

Object.assign(app, { redraw, poll });
followTheme();
modal.addEventListener("cancel", (event) => {
  event.preventDefault();
  goBack();
});
addEventListener("storage", poll);
addEventListener("hashchange", readAddress);
document.addEventListener("visibilitychange", poll);
setInterval(poll, POLL_MS);
readAddress();
