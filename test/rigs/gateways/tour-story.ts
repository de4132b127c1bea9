import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import type { Client, Listener } from "../../../src/client/index.js";
import type { Station } from "./gateways.js";

const EVENTS_A_STOP = 8;

/** A listener visits each stop while `source` sends it numbers, and carries those it has seen as its state. */
export async function tourUnderTraffic(source: Station, stops: Station[], intervalMs: number): Promise<void> {
  const sender = await source.connect();
  const ids: string[] = [];
  let touring = true;
  const sending = (async () => {
    for (; touring; await sleep(intervalMs)) {
      ids.push((await sender.emit({ source: "control", type: "count", to: "rover", body: ids.length })).id);
    }
    await sender.emit({ source: "control", type: "end", to: "rover", body: null });
  })();

  let seen: unknown[] = [];
  for (const [leg, stop] of stops.entries()) {
    const client = await stop.connect();
    if (leg > 0) await arrival(client, stops[leg - 1]!.name);
    const listener = client.listen("rover", { unicastFrom: ["control"] });
    await listener.ready;
    expect(listener.state).toEqual(leg > 0 ? { seen } : undefined);
    seen = await stay(listener, stops[leg + 1]?.name, () => (touring = false));
  }
  await sending;
  expect(seen).toEqual(ids.map((_, count) => count));
  for (const id of ids)
    expect((await sender.settled(id)).recipients).toMatchObject([{ name: "rover", status: "pass" }]);
}

async function arrival(client: Client, from: string): Promise<void> {
  for await (const arrived of client.host("rov")) return expect(arrived).toEqual({ listener: "rover", from });
}

async function stay(listener: Listener, next: string | undefined, endTraffic: () => void): Promise<unknown[]> {
  const seen = [...((listener.state as { seen: unknown[] } | undefined)?.seen ?? [])];
  const leaveAt = seen.length + EVENTS_A_STOP;
  let moved: Promise<void> | undefined;
  for await (const event of listener) {
    if (event.type === "end") {
      await event.pass();
      break;
    }
    seen.push(event.body);
    if (seen.length === leaveAt && next === undefined) endTraffic();
    else if (seen.length === leaveAt) moved = listener.migrate(next!, { seen });
    await event.pass();
  }
  await moved;
  return seen;
}
