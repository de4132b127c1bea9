import fc from "fast-check";
import { expect, test } from "vitest";
import { applicationTopic, decodeTopic, eventTopic, GATEWAY_TOPIC } from "../../../protocol/topic.js";
import { readTopic } from "./reader/records.js";

const name = fc.string({ unit: "binary", minLength: 1, maxLength: 8 }).filter((text) => !text.includes("\0"));
const optional = fc.option(name, { nil: undefined });
const topic = fc.oneof(
  fc.tuple(name, optional).map(([each, sender]) => applicationTopic(each, { sender })),
  fc.tuple(name, optional).map(([each, sender]) => applicationTopic(each, { sender, role: "request" })),
  fc
    .tuple(name, optional, optional)
    .map(([each, sender, requester]) => applicationTopic(each, { sender, role: "reply", requester })),
  fc.tuple(name, name).map((names) => eventTopic(...names)),
  fc.constant(GATEWAY_TOPIC),
);

test("each kind of topic is read back, also by a reader that follows wire.md", () => {
  const property = fc.property(topic, (each) => {
    expect(decodeTopic(each.encoded)).toEqual(each);
    expect({ ...readTopic(each.encoded), encoded: each.encoded }).toEqual(each);
  });
  fc.assert(property, { seed: 1 });
});

test("a text that breaks the rules names no application, and no topic that can be consumed", () => {
  for (const text of ["orders\0", "orders\0a\0b", "orders\0\0?a", "orders\0\0!\0", "\0\0?", "\0orders", "\0\0"])
    expect(decodeTopic(text)).toEqual({ kind: "application", name: text, encoded: text });
});
