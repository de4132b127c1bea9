import { expect, test } from "vitest";
import { audit } from "../../../src/engine/recovery/index.js";
import { bodyOf, HOUR, MINUTE, SECOND, simulate, textOf, type Connection } from "../../../src/sim/index.js";
import { forSeeds, timeout } from "../../rigs/seeds/seeds.js";
import { finish, remainsOf } from "../../rigs/sim/remains.js";
import { serve, shout } from "../../rigs/sim/requests.js";

const REQUESTS = 30;

test("under loss and power cuts, each request gets its own reply or refusal, and nothing is left", { timeout }, () =>
  forSeeds(12, async (seed) => {
    const options = seed % 2 ? { radio: { loss: 0.15 } } : { ip: { loss: 0.1 } };
    const { hq, alpha, time, world } = simulate(["hq", "alpha"], { seed, ...options });
    const random = world.random.fork("faults");
    const isRefused = (text: string) => text.endsWith("7");
    const respond = () =>
      serve(
        alpha,
        (message, connection) =>
          isRefused(textOf(message.body))
            ? connection.request("fail", { id: message.id, reason: "no" })
            : shout(message, connection),
        { thinkMs: random.integer(0, 500) },
      );
    respond();

    // Like the client, this makes each open request again on a new connection, and passes what it had been given.
    const asked: string[] = [];
    const keys = new Map<string, string>();
    const ends = new Map<string, string>();
    const given = new Set<string>();
    let requester: Connection;
    const ask = (key: string) =>
      requester.request(
        "request",
        { to: ["alpha"], topic: "fuel", key, body: bodyOf(key), ttlMs: 3 * HOUR, ordered: seed % 3 === 0 },
        ({ result }) => result && keys.set(result.id, key),
      );
    const connect = () => {
      const connection = (requester = hq.connect());
      connection.onNotification = ({ method, params }) => {
        if (method === "unanswered") ends.set(keys.get(params.id)!, params.cause);
        if (method !== "message") return;
        ends.set(keys.get(params.replyTo!)!, textOf(params.body));
        given.add(params.id);
        connection.request("pass", { id: params.id });
      };
      for (const id of given) connection.request("pass", { id });
      for (const key of asked) if (!ends.has(key)) ask(key);
    };
    connect();

    while (asked.length < REQUESTS) {
      asked.push(`q${asked.length}`);
      ask(asked.at(-1)!);
      await time.runFor(random.integer(0, 2 * SECOND));
      const station = random.pick([hq, alpha]);
      expect(finish(audit(remainsOf(station.store.snapshot()), station.fill.station))).toEqual([]);
      if (random.chance(0.75)) continue;
      await station.powerCycle();
      if (station === hq) connect();
      else respond();
    }
    await time.runUntil(() => ends.size === REQUESTS, 2 * HOUR);
    await time.runFor(30 * MINUTE);

    expect(Object.fromEntries(ends)).toEqual(
      Object.fromEntries(asked.map((key) => [key, isRefused(key) ? "rejected" : key.toUpperCase()])),
    );
    const replies = (await alpha.call("outbox", {})).messages.map(({ recipients }) => recipients[0]!.status);
    expect(replies).toEqual(asked.filter((key) => !isRefused(key)).map(() => "pass"));
    for (const station of [hq, alpha])
      expect((await station.call("info", {})).queues).toMatchObject({ inbox: 0, outbox: 0 });
    return [];
  }),
);
