import { headers } from "@nats-io/transport-node";
import { expect, test } from "vitest";
import { toHeader, toToken, unescape } from "../../../src/adapters/nats/escape.js";
import { readRequest } from "../../../src/adapters/nats/request.js";
import { JsonText } from "../../../src/client/index.js";

const AWKWARD = ["a.b", "*", ">", " a b ", "a\r\nNats-Rollup: all", "50%", "%41", "\t", "Überfall 🚚", "\u00a0x\u2028"];

test.each(AWKWARD)("%j stays text in a subject and in a header", (text) => {
  expect(toToken(text)).toMatch(/^[\w%-]+$/);
  expect(toHeader(text)).toMatch(/^[!-~]([ -~]*[!-~])?$/);
  expect(toHeader(text)).not.toContain("Nats-");
  expect([unescape(toToken(text)), unescape(toHeader(text))]).toEqual([text, text]);
});

test("plain text is left readable, and a stray percent sign is itself", () => {
  expect([toToken("master-data_2"), toHeader("Move to RV: now")]).toEqual(["master-data_2", "Move to RV: now"]);
  expect(unescape("50% left, 9%ad")).toBe("50% left, 9%ad");
});

function read(ending: string, fields: Record<string, string> = {}, data: string | Uint8Array = "x", stamp = 5n) {
  const all = headers();
  for (const [name, value] of Object.entries(fields)) all.set(name, value);
  return readRequest(
    { seq: 1, stamp, subject: `w.hq.out.${ending}`, headers: all, data: Buffer.from(data) },
    "w.hq.out",
  );
}

test("the subject names recipients and topic, and headers in any case override it", () => {
  expect(read("alpha,coy.a.b%20c")).toMatchObject({ to: ["alpha", "coy"], topic: "a.b c", precedence: "routine" });
  const fields = { "wilco-to": "a, b", "WILCO-TOPIC": "t", "Wilco-Precedence": "Flash", "Wilco-Ordered": "False" };
  expect(read("x", { ...fields, "Wilco-Ttl-Ms": "90", "Wilco-Retain": "true", Other: "1" })).toMatchObject({
    to: ["a", "b"],
    topic: "t",
    precedence: "flash",
    ordered: false,
    retain: true,
    ttlMs: 90,
  });
});

test("a body is sent as written", () => {
  expect(read("a.t").body).toEqual(Buffer.from("x"));
  expect(read("a.t", { "Wilco-Format": "text" }, "\ufeffx\r\n").body).toBe("\ufeffx\r\n");
  expect(read("a.t", { "Wilco-Format": "json" }, "\ufeff[1.10]").body).toEqual(new JsonText("[1.10]"));
});

test.each([
  [{ "Wilco-Ttl-Ms": "5s" }, "whole number"],
  [{ "Wilco-Retain": "yes" }, "true or false"],
  [{ "Wilco-Precedance": "flash" }, "no header Wilco-Precedance"],
  [{ "Wilco-To": "a", "wilco-to": "b" }, "more than once"],
  [{ "Wilco-Format": "xml" }, "bytes, text or json"],
  [{ "Wilco-Format": "text" }, "not UTF-8"],
  [{ "Wilco-Id": "1" }, "could loop"],
  [{ "Wilco-Topic": "" }, "no topic"],
  [{ "Nats-Msg-Id": "x".repeat(257) }, "too long"],
])("%j is refused", (fields, reason) => {
  expect(() => read("a.t", fields, Uint8Array.of(0xff))).toThrow(reason);
});
