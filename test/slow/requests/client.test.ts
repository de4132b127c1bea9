import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import type { Client, Message } from "../../../src/client/index.js";
import { startNet } from "../../rigs/gateways/gateways.js";
import { guideExamples, runExample } from "../../rigs/gateways/guide.js";
import { until } from "../../rigs/system/waiting.js";

const fuel = { to: "alpha", topic: "fuel" };

/** Returns the messages that have come so far. */
function serve(client: Client, handle: (message: Message) => unknown = () => {}) {
  const seen: Message[] = [];
  void (async () => {
    for await (const message of client.consume("fuel")) {
      seen.push(message);
      await handle(message);
    }
  })();
  return seen;
}

test("requests from several clients each get their own reply, in every shape that a reply can have", async () => {
  const { hq, alpha } = await startNet(["hq", "alpha"]);
  const [one, two, depot] = [await hq.connect(), await hq.connect(), await alpha.connect()];
  const strays = serve(one);
  const shapes: Record<string, (message: Message) => Promise<unknown>> = {
    params: (message) => message.reply({ body: 1, headers: { a: "b" } }),
    object: (message) => message.reply({ litres: 2 }),
    options: (message) => message.reply({ body: 3 }, { subject: "Three" }),
    bytes: (message) => message.reply(Uint8Array.of(4)),
    nothing: (message) => message.reply(null),
    record: (message) => message.reply({ id: "17", body: "text" }).catch(({ code }) => message.reply(code)),
    passedFirst: (message) => message.pass().then(() => message.reply(6)),
    passedAfter: (message) => message.reply(7).then(() => message.pass()),
    sent: ({ id, from }) => depot.send({ to: from, topic: "fuel", replyTo: id, body: 8 }).then(() => depot.pass(id)),
    refusedOnce: (message) => message.reply(0, { subject: "x".repeat(300) }).catch(({ code }) => message.reply(code)),
    refuse: (message) => message.fail("no such unit"),
  };
  serve(depot, (message) => shapes[message.body as string]?.(message) ?? message.reply(message.body));
  const refused = one.request({ ...fuel, body: "refuse" });
  await expect(refused).rejects.toMatchObject({
    code: "rejected",
    reason: "no such unit",
    message: "alpha refused the request: no such unit",
  });
  const replies = await Promise.all(
    Object.keys(shapes)
      .slice(0, -1)
      .map((body) => one.request({ ...fuel, body })),
  );
  expect(replies.map(({ body }) => body)).toEqual([
    1,
    { litres: 2 },
    { body: 3 },
    Buffer.of(4),
    null,
    "invalid_params",
    6,
    7,
    8,
    "too_large",
  ]);
  expect(replies[0]).toMatchObject({ from: "alpha", headers: { a: "b" } });
  await replies[0]!.pass();

  const numbers = Array.from({ length: 200 }, (_, at) => at);
  const many = await Promise.all(numbers.map((body) => (body % 2 ? one : two).request({ ...fuel, body })));
  expect(many.map(({ body }) => body)).toEqual(numbers);
  const twins = await Promise.all([1, 2].map(() => one.request({ ...fuel, body: 9, key: "twin" })));
  expect(twins[0]!.id).toBe(twins[1]!.id);
  await expect(one.request({ ...fuel, body: 9, key: "twin" })).rejects.toMatchObject({ code: "already_settled" });
  await expect(one.request({ ...fuel, to: "nobody", body: 1 })).rejects.toMatchObject({ code: "unknown_station" });
  expect(strays).toEqual([]);
  await until(async () => (await depot.outbox({ status: "pending" })).messages.length === 0);
  expect((await depot.outbox({ status: "fail" })).messages).toEqual([]);
});

test("a request outlives a kill of either gateway, and of its own program if it has a key", async () => {
  const { hq, alpha } = await startNet(["hq", "alpha"]);
  const [client, doomed, depot] = [await hq.connect(), await hq.connect(), await alpha.connect()];
  const seen = serve(depot);
  const reply = client.request({ ...fuel, body: "a", headers: { secret: "HEADER-SECRET" } });
  const lost = doomed.request({ ...fuel, body: "b", key: "b" }).catch(({ code }) => code);
  await until(() => seen.length === 2);
  await doomed.close();
  expect(await lost).toBe("closed");
  await hq.stop("SIGKILL");
  await alpha.killAndRestart();
  for (const message of seen) await message.reply(`${message.body as string}!`);
  await hq.start();
  expect((await reply).body).toBe("a!");
  expect((await client.request({ ...fuel, body: "b", key: "b" })).body).toBe("b!");
  expect(seen).toHaveLength(2);
  for (const { home, log } of [hq, alpha]) {
    const files = readdirSync(home, { recursive: true, withFileTypes: true }).filter((each) => each.isFile());
    expect(
      files.filter(({ parentPath, name }) => readFileSync(join(parentPath, name)).includes("HEADER-SECRET")),
    ).toEqual([]);
    expect(log).not.toContain("HEADER-SECRET");
  }
});

test("a request ends with its lifetime or its signal, even with the gateway down", async () => {
  const { hq, alpha } = await startNet(["hq", "alpha"]);
  const [client, depot] = [await hq.connect(), await alpha.connect()];
  const seen = serve(depot);
  const stop = new AbortController();
  const aborted = client.request({ ...fuel, body: 1, signal: stop.signal }).catch((error) => error);
  await until(() => seen.length === 1);
  stop.abort("enough");
  expect(await aborted).toBe("enough");
  await until(() => seen[0]!.withdrawn === "cancelled");
  const { id } = await seen[0]!.reply("late");
  expect((await depot.settled(id)).recipients).toMatchObject([{ reason: "nobody there was waiting for this reply" }]);
  await expect(client.request({ ...fuel, body: 2 }, { signal: stop.signal })).rejects.toBe("enough");
  await expect(client.request({ ...fuel, body: 3, ttlMs: 200 })).rejects.toMatchObject({ code: "expired" });
  await hq.stop("SIGKILL");
  await expect(client.request({ ...fuel, body: 4, ttlMs: 200 })).rejects.toMatchObject({ code: "expired" });
});

test("request gives the first reply of several, and requestAll what each station made of it", async () => {
  const { hq, alpha, bravo } = await startNet(["hq", "alpha", "bravo"]);
  const client = await hq.connect();
  serve(await alpha.connect(), (message) => (message.body === "none" ? message.fail("empty") : message.reply(40)));
  serve(await bravo.connect(), (message) => message.fail("dry"));
  expect(await client.request({ ...fuel, to: "all", body: 1 })).toMatchObject({ from: "alpha", body: 40 });
  await expect(client.request({ ...fuel, to: "all", body: "none" })).rejects.toMatchObject({ code: "rejected" });
  const answers = await client.requestAll({ ...fuel, to: "all", body: 1 });
  expect(answers.map(({ station, reply, error }) => `${station} ${reply?.body ?? error?.reason}`).sort()).toEqual([
    "alpha 40",
    "bravo dry",
  ]);
});

test("a plain message can be answered twice, or after its fail, and the answers go to the topic's consumer", async () => {
  const { hq, alpha } = await startNet(["hq", "alpha"]);
  const client = await hq.connect();
  const answers = serve(client, (message) => message.pass());
  serve(await alpha.connect(), async (message) => {
    await (message.body === "good" ? message.reply("roger") : message.fail("no"));
    await message.reply("wilco");
  });
  const [good, bad] = [await client.send({ ...fuel, body: "good" }), await client.send({ ...fuel, body: "bad" })];
  await until(() => answers.length === 3);
  expect(answers.map(({ replyTo, body }) => [replyTo, body])).toEqual([
    [good.id, "roger"],
    [good.id, "wilco"],
    [bad.id, "wilco"],
  ]);
});

test("the commands send headers, and a shell command can answer a request", async () => {
  const { hq, alpha } = await startNet(["hq", "alpha"]);
  const reply = (await hq.connect()).request({ ...fuel, body: 1 });
  const { id } = JSON.parse(await alpha.output(["receive", "--topic", "fuel", "--count", "1", "--json"]));
  const send = ["send", "hq", "--topic", "fuel", "--text", "40", "--header", "q=a=b", "--header", "__proto__="];
  await alpha.output([...send, "--reply-to", id]);
  expect(JSON.stringify((await reply).headers)).toBe('{"q":"a=b","__proto__":""}');
  for (const [more, words] of [
    [["--header", "q=c"], "given twice"],
    [["--header", "q"], "NAME=VALUE"],
    [["--reply-to", "17"], "No message with that id"],
  ] as const)
    expect((await alpha.wilco([...send, ...more])).stderr).toContain(words);
});

test("the guide's examples of headers, a request and a later acknowledgement run", async () => {
  const { hq, alpha } = await startNet(["hq", "alpha"]);
  const run = (heading: string, at: number, ...args: string[]) =>
    runExample(guideExamples(heading)[at]!, [hq, alpha], args);
  expect(await run("Headers", 0).exited).toMatchObject({ code: 0, stdout: "7f3a text/csv\n" });

  run("Request and reply", 0);
  expect(await run("Request and reply", 1).exited).toMatchObject({
    code: 0,
    stdout: "truck-9: no such vehicle\ntruck-7: 40 litres, says alpha\n",
  });

  const heading = "Acknowledge an order later";
  const [display, commander] = [run(heading, 0), run(heading, 2)];
  await until(() => display.output.stdout && commander.output.stdout);
  expect(commander.output.stdout).toBe("alpha has the order\n");
  await alpha.killAndRestart();
  expect(await run(heading, 1, display.output.stdout.split(" ")[0]!).exited).toMatchObject({ code: 0 });
  await until(() => commander.output.stdout.includes("acknowledged"));
  expect(commander.output.stdout).toContain('the duty officer at alpha acknowledged "Move to RV": Wilco\n');
});
