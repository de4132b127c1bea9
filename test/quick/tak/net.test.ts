import { expect, test } from "vitest";
import { parseXml, toXml } from "../../../src/adapters/tak/codec/xml.js";
import { until } from "../../rigs/system/waiting.js";
import { chat, cot, deletion, position } from "../../rigs/tak/clients.js";
import { drained, outbox, pair } from "../../rigs/tak/pair.js";

test("events arrive whole, at their precedence, with no echo, and a late client gets the positions", async () => {
  const { near, far, atHq } = await pair();
  const [ann, al, bob] = [await near.device(), await near.device(), await far.device()];
  const sent = [
    position("ann"),
    cot("m", "a-h-G", "<x a='1.10'>ü<y/></x>"),
    chat("c", "ann"),
    cot("e", "b-a-o-tbl"),
    cot("f", "b-a-o-can"),
    deletion("old"),
    cot("bare", "b-t-f-d"),
  ];
  await ann.send(cot("v", "t-x-takp-q"), "<auth><cot password='p'/></auth>", ...sent);
  await until(() => bob.events.length === sent.length);
  await drained(atHq);
  await Promise.all([ann.send(), al.send(), bob.send()]);
  const expected = sent.map((xml) => toXml(parseXml(xml))).sort();
  for (const device of [al, bob]) expect(device.events.map(toXml).sort()).toEqual(expected);
  expect(ann.events).toEqual([]);
  expect(
    (await outbox(atHq))
      .map(({ precedence }) => precedence)
      .sort()
      .join(),
  ).toBe("flash,flash,priority,routine,routine,routine");
  await (await far.device()).gets("uid-ann");
});

test("an event that is only for a mission or a server's group goes to nobody, and its sender is told", async () => {
  const { near, far } = await pair();
  const [ann, al, bob] = [await near.device("ann"), await near.device("al"), await far.device("bob")];
  const dests = ['<dest mission="Recce"/>', '<dest group="Blue"/>', '<dest mission="Recce"/><dest callsign="bob"/>'];
  await ann.send(...dests.map((dest, at) => cot(`m${at}`, "a-h-G", `<marti>${dest}</marti>`)), cot("last", "a-h-G"));
  await Promise.all([al.gets("last"), bob.gets("last"), bob.gets("m2")]);
  expect([al, bob].map((device) => device.all("a-h-G").length)).toEqual([1, 2]);
  await until(() => /Not sent: your item .{1,6}m0.* mission/.test(ann.all("b-t-f").map(toXml).join()));
});
