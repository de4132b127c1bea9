import fc from "fast-check";
import { expect, test } from "vitest";
import { JsonScanner } from "../../../protocol/api/json-scanner.js";
import { LineSplitter } from "../../../protocol/api/lines.js";

function accepts(read: () => unknown) {
  try {
    read();
    return true;
  } catch (error) {
    expect(error).toBeInstanceOf(SyntaxError);
    return false;
  }
}

test("the scanner accepts exactly what JSON.parse accepts", () => {
  const piece = fc.constantFrom(...'{}[]",:\\/ \t\r-+.0123eEubn\u0001é', "", "true", "null", "\\u00e9");
  const damaged = fc
    .tuple(fc.json({ maxDepth: 4 }), fc.nat(), fc.nat(2), piece)
    .map(([json, at, cut, added]) => json.slice(0, at % json.length) + added + json.slice((at % json.length) + cut));
  const soup = fc.array(piece, { maxLength: 6 }).map((pieces) => pieces.join(""));
  fc.assert(
    fc.property(fc.oneof(damaged, soup), (text) => {
      expect(accepts(() => new JsonScanner(Buffer.from(text)).value())).toBe(accepts(() => JSON.parse(text)));
    }),
    { numRuns: 20_000 },
  );
});

test("members are found as they were written", () => {
  const members = new JsonScanner(Buffer.from(' {"a" : [1.10, {"b":"}"}] , "b\\u006fdy":1e400}\r')).members();
  expect([...members].map(([name, { bytes, depth }]) => [name, bytes.toString(), depth])).toEqual([
    ["a", '[1.10, {"b":"}"}]', 2],
    ["body", "1e400", 0],
  ]);
});

test("lines are the same however the stream is cut, and a long one does not harm the next", () => {
  fc.assert(
    fc.property(fc.array(fc.string({ maxLength: 12 })), fc.integer({ min: 1, max: 20 }), (texts, step) => {
      const stream = Buffer.from(texts.map((text) => `${text}\n`).join(""));
      const splitter = new LineSplitter(8);
      const found = [];
      for (let at = 0; at < stream.length; at += step) {
        splitter.push(stream.subarray(at, at + step));
        for (let line = splitter.next(); line; line = splitter.next()) found.push([line.bytes.toString(), line.isCut]);
      }
      expect(found).toEqual(texts.map((text) => [text.slice(0, 8), text.length > 8]));
    }),
  );
});
