import { expect } from "vitest";
import { until } from "../system/waiting.js";
import { type Station } from "./gateways.js";

/** Sends `count` statements while each gateway is killed twice, and checks that each passes once and in order. */
export async function carryThroughKills(sender: Station, recipient: Station, count: number): Promise<void> {
  const [from, to] = [await sender.connect(), await recipient.connect()];
  const bodies = Array.from(
    { length: count },
    (_, n) => `UPDATE units SET strength = ${(n * 7919) % 997} WHERE id = ${n}`,
  );
  const ids: Promise<{ id: string }>[] = [];
  const consumed: unknown[] = [];
  const verdicts: Promise<void>[] = [];
  const consuming = (async () => {
    for await (const message of to.consume("sql", { window: 8 })) {
      consumed.push(message.body);
      verdicts.push(message.pass());
    }
  })();

  // Each kill falls just after the first message of a fresh batch has got somewhere, with the rest on their way.
  const victims = [recipient, sender, recipient, sender];
  const batch = Math.ceil(count / victims.length);
  for (const [round, victim] of victims.entries()) {
    const first = ids.length;
    for (const body of bodies.slice(first, first + batch))
      ids.push(from.send({ to: recipient.name, topic: "sql", body }));
    await (round % 3 === 0 ? until(() => consumed.length > first) : ids[first]);
    await victim.killAndRestart();
  }

  const statuses = await Promise.all(ids.map(async (sent) => from.settled((await sent).id)));
  await Promise.all(verdicts);
  expect(statuses.map(({ recipients }) => recipients[0]!.status)).toEqual(bodies.map(() => "pass"));
  expect(consumed).toEqual(bodies);
  const kept = [];
  for await (const { id } of from.listOutbox({ topic: "sql" })) kept.push(id);
  expect(kept).toEqual(statuses.map(({ id }) => id));
  expect((await to.inbox()).messages).toEqual([]);
  await to.close();
  await consuming;
}
