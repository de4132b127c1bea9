import { Action } from "./app.js";
import { call, forgetToken, keepToken, whySignedOut } from "./calls.js";
import { h, type Content } from "./dom.js";
import { actions, fault, field, input } from "./parts.js";

let typed = "";
const action = new Action();

async function tryToken(): Promise<void> {
  keepToken(typed);
  // This call needs no gateway.
  await call("charts", { spanMs: 60_000 }).catch((error: Error) => {
    forgetToken();
    throw error;
  });
  typed = "";
}

export function signIn(): Content {
  const onsubmit = (event: Event): void => {
    event.preventDefault();
    void action.run(tryToken);
  };
  return h(
    "main",
    { key: "sign-in" },
    h(
      "form",
      { class: "card sign-in", onsubmit },
      h("h1", {}, "Wilco console"),
      h("p", {}, "On the box, ", h("code", {}, "wilco console --link"), " prints a link that holds the token."),
      field(
        "Token or link",
        input(typed, (text) => (typed = text), { type: "password", autofocus: true }),
      ),
      fault(action.fault || whySignedOut()),
      actions(h("button", { class: "primary" }, "Sign in")),
    ),
  );
}
