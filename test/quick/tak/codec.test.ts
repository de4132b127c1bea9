import { createHash } from "node:crypto";
import { deflateRawSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { pack, unpack } from "../../../src/adapters/tak/codec/body.js";
import { element, parseXml, toXml, XmlStream } from "../../../src/adapters/tak/codec/xml.js";
import { chat, cot, position } from "../../rigs/tak/clients.js";

const PLACE = { run: 513, count: 70_000 };
const read = (...chunks: Uint8Array[]) => {
  const stream = new XmlStream();
  return chunks.flatMap((chunk) => [...stream.read(chunk)]);
};

test("CDATA, references and namespaces keep their meaning", () => {
  const event = parseXml(`<event xmlns:a="u" a:b='"&#10;'>1<![CDATA[</event>&]]>&#x1F681;<!-- c --><a:z/></event>`);
  expect(toXml(unpack(pack(event, PLACE)).event)).toBe(
    `<event xmlns:a="u" a:b="&quot;&#10;">1&lt;/event&gt;&amp;🚁<a:z/></event>`,
  );
});

test("a long route comes back, and everyday events are small", () => {
  const links = Array.from({ length: 3000 }, (_, at) => `<link point="${at / 7},${at / 9}"/>`);
  const route = parseXml(cot("r", "b-m-r", links.join("")));
  expect(unpack(pack(route, PLACE)).event).toEqual(route);
  for (const xml of [position("Kiwi"), chat("m1", "Kiwi", "Tui")])
    expect(pack(parseXml(xml), PLACE).length).toBeLessThan(130);
});

test("what version 1 puts on air does not change", () => {
  const event = parseXml(cot("0f8fad5b-d9cb-469f-a165-70867728950e", "a-h-G", "<new>Grüße 12</new>", "h-e", 1e12));
  expect(createHash("sha256").update(pack(event, PLACE)).digest("hex").slice(0, 16)).toMatchInlineSnapshot(
    `"40129f9e5671e02a"`,
  );
});

test("garbage, damage and bombs are refused", () => {
  const refused = (bytes: Uint8Array) => void expect(() => unpack(Uint8Array.of(1, ...bytes))).toThrow();
  fc.assert(fc.property(fc.uint8Array({ maxLength: 300, size: "max" }), refused), { seed: 7, numRuns: 300 });
  for (const fill of [0, 255]) refused(Buffer.alloc(60_000, fill));
  const body = pack(parseXml(position("Kiwi")), PLACE);
  expect(() => unpack(body.subarray(0, -3))).toThrow();
  expect(() => unpack(Buffer.from(body).fill(9, 0, 1))).toThrow("its version, 9, is not known");
  expect(() => unpack(Buffer.concat([Buffer.alloc(8, 2), deflateRawSync(Buffer.alloc(50e6))]))).toThrow(/larger than/);
});

test("a stream is split wherever its reads fall", () => {
  const events = [chat("m1", "Kiwi"), `<event uid="a>b"><event/><![CDATA[</event>]]></event >`, "<event/>"];
  const bytes = Buffer.from(
    `\ufeff<?xml version="1.0"?>\r\n${events[0]}\r\n<!-- x -->\r\n\ufeff<?xml version='1.0' encoding='utf-8'?>${events[1]}${events[2]}\n`,
  );
  const expected = events.map(parseXml);
  for (let at = 0; at < bytes.length; at++) expect(read(bytes.subarray(0, at), bytes.subarray(at))).toEqual(expected);
  expect(read(...[...bytes].map((byte) => Uint8Array.of(byte)))).toEqual(expected);
});

test.each([
  ["<event><a></event>", /close tag/],
  ['<!DOCTYPE event [<!ENTITY a "b">]><event>&a;</event>', /DOCTYPE/],
  ["<event>&a;</event>", /entity/],
  ["<a>".repeat(33), /nested over 32/],
  [toXml(element("event", { a: "x".repeat(262_144) })), /over 256 KiB/],
  [Buffer.from("<event a='\xe9'/>", "latin1"), /utf-8/],
])("bad XML %# is refused", (xml, reason) => {
  expect(() => read(Buffer.from(xml))).toThrow(reason);
});
