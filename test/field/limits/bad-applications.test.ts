import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { LIMITS } from "../../../src/client/index.js";
import { createStations } from "../../rigs/gateways/gateways.js";
import { bareSocket, line } from "../../rigs/gateways/bare-socket.js";
import { until } from "../../rigs/system/waiting.js";

const MIB = 1024 * 1024;

/** A gateway, and a good application on it that sends to itself. */
async function setUp() {
  const { hq } = await createStations(["hq"]);
  const spawn = hq.spawn.bind(hq);
  let pid: number | undefined;
  hq.spawn = (args) => {
    const running = spawn(args);
    pid = running.child.pid;
    return running;
  };
  await hq.start();
  const client = await hq.connect({ reconnectForMs: 0 });
  void (async () => {
    for await (const message of client.consume("good")) await message.pass();
  })().catch(() => undefined);
  return {
    hq,
    client,
    anonymousBytes: () => 1024 * Number(/RssAnon:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))![1]),
    descriptors: () => readdirSync(`/proc/${pid}/fd`).length,
    async expectService() {
      const { id } = await client.send({ to: "hq", topic: "good", body: "radio check" });
      expect((await client.settled(id)).recipients).toMatchObject([{ status: "pass" }]);
    },
  };
}

test("an application that never reads is read no further, and another is served", async () => {
  const { hq, client, expectService, anonymousBytes } = await setUp();
  const sent = Array.from({ length: 100 }, () =>
    client.send({ to: "hq", topic: "deaf", body: Buffer.alloc(MIB / 16) }),
  );
  await Promise.all(sent);
  const before = anonymousBytes();
  const { socket } = await bareSocket(hq.home);
  socket.write(line("consume", { topic: "deaf", window: 1024 }) + line("watch"));
  // The answers to these would come to 10 GB.
  socket.write(line("outbox").repeat(400_000));
  for (let n = 0; n < 10; n++) await expectService();
  expect(socket.writableLength).toBeGreaterThan(0);
  expect(anonymousBytes() - before).toBeLessThan(128 * MIB);

  socket.destroy();
  let successor = client.consume("deaf");
  await until(() =>
    successor.ready.then(
      () => true,
      () => void (successor = client.consume("deaf")),
    ),
  );
  const { value } = await successor[Symbol.asyncIterator]().next();
  expect(value).toMatchObject({ id: (await sent[0]!).id, redelivered: true });
});

test("an application that never answers keeps its own messages pending, and no others", async () => {
  const { hq, client, expectService } = await setUp();
  const mute = await bareSocket(hq.home);
  const handed: string[] = [];
  mute.read(({ method, params }) => method === "message" && handed.push(params.id));
  mute.socket.write(line("consume", { topic: "mute", window: 8 }));
  const sent = await Promise.all(
    Array.from({ length: 100 }, (_, body) => client.send({ to: "hq", topic: "mute", body })),
  );
  await until(() => handed.length >= 8);
  await expectService();
  expect(handed).toEqual(sent.slice(0, 8).map(({ id }) => id));
  expect((await client.outbox({ topic: "mute", status: "pending" })).messages).toHaveLength(100);
});

test("an endless line is not kept, delays nobody, and is refused when it ends", async () => {
  const { hq, expectService, anonymousBytes } = await setUp();
  const babbler = await bareSocket(hq.home);
  const replies: unknown[] = [];
  babbler.read((reply) => replies.push(reply));
  const before = anonymousBytes();
  babbler.socket.write('{"jsonrpc":"2.0","id":7,"method":"send","params":{"body":"');
  const piece = Buffer.alloc(LIMITS.lineBytes / 2, "x");
  for (let n = 0; n < 8; n++) {
    babbler.socket.write(piece);
    await Promise.all([once(babbler.socket, "drain"), expectService()]);
    expect(anonymousBytes() - before).toBeLessThan(3 * LIMITS.lineBytes);
  }
  babbler.socket.write(`\n${line("info")}`);
  await until(() => replies.length === 2);
  expect(replies).toMatchObject([{ id: 7, error: { data: { code: "too_large" } } }, { result: { name: "hq" } }]);
});

test("500 connections at once each get their own message, and leave nothing open", async () => {
  const { hq, expectService, descriptors } = await setUp();
  await expectService();
  const before = descriptors();
  const crowd = await Promise.all(Array.from({ length: 500 }, () => bareSocket(hq.home)));
  const bodies = crowd.map(
    ({ socket, read }, n) =>
      new Promise((resolve, reject) => {
        let body: unknown;
        read(({ id, method, params, error }) => {
          if (error) reject(new Error(error.message));
          if (id === "passed") resolve(body);
          if (method !== "message") return;
          body = params.body;
          socket.write(line("pass", { id: params.id }, "passed"));
        });
        socket.write(line("consume", { topic: `t${n}` }) + line("send", { to: "hq", topic: `t${n}`, body: n }));
      }),
  );
  expect(await Promise.all(bodies)).toEqual(crowd.map((_, n) => n));
  await expectService();
  for (const { socket } of crowd) socket.destroy();
  await until(() => descriptors() <= before + 1);
  await expectService();
});
