import fc from "fast-check";
import { expect, test } from "vitest";
import { pack, unpack } from "../../../src/adapters/tak/codec/body.js";
import { parseXml, toXml, type Element } from "../../../src/adapters/tak/codec/xml.js";

const PLACE = { run: 513, count: 70_000 };

const piece = fc.oneof(
  fc.string({ unit: "binary" }).map((text) => text.replace(/[^\t\n\r -\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/gu, "")),
  fc.string(),
  fc.uuid(),
  fc.uuid().map((id) => id.toUpperCase()),
  fc.double().map(String),
  fc.stringMatching(/^[0-9a-f]{0,80}$/),
  fc.stringMatching(/^20\d\d-[01]\d-[0-3]\dT[0-2]\d:[0-6]\d:[0-6]\d(\.\d{0,11})?Z$/),
  fc.constantFrom(
    "007",
    "-0.0",
    "1.10",
    "~",
    "#",
    "/",
    "end",
    "time",
    " ",
    "\u00a0",
    "\r\n",
    "\t",
    "]]>",
    "</event>",
    "same.again",
  ),
);
const value = fc.array(piece, { maxLength: 3 }).map((pieces) => pieces.join(""));
const name = fc.oneof(
  fc.constantFrom("event", "detail", "link", "uid", "type", "time", "xmlns:x", "x:y", "__proto__", "größe"),
  fc.stringMatching(/^[a-zA-Z_][\w.-]{0,12}$/),
);
const attributes = fc.uniqueArray(fc.tuple(name, value), { selector: ([key]) => key, maxLength: 5 });
const tree = (depth: number): fc.Arbitrary<Element> =>
  fc.record({
    name,
    attributes,
    children: fc.array(depth ? fc.oneof(value, tree(depth - 1)) : value, { maxLength: 4 }),
  });

test("any well-formed event comes back exactly", () => {
  const survives = (made: Element) => {
    const xml = toXml({ ...made, name: "event" });
    const event = parseXml(xml);
    expect(toXml(event).replace(/<([^\s<>/]+)([^<>]*)\/>/g, "<$1$2></$1>")).toBe(
      xml.replace(/<([^\s<>/]+)([^<>]*)\/>/g, "<$1$2></$1>"),
    );
    expect(unpack(pack(event, PLACE))).toEqual({ event, place: PLACE });
  };
  fc.assert(fc.property(tree(3), survives), { seed: 7, numRuns: 400 });
});
