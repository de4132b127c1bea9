import { join } from "node:path";
import { expect, test } from "vitest";
import { FakeGateway, statusOf } from "../../rigs/gateways/fake-gateway.js";
import { startNet } from "../../rigs/gateways/gateways.js";
import { ROOT } from "../../rigs/system/paths.js";
import { start } from "../../rigs/system/processes.js";
import { until } from "../../rigs/system/waiting.js";

const python = (...args: string[]) =>
  start("python3", [join(ROOT, "docs/examples/client.py"), ...args], { env: { PYTHONUTF8: "1" } });

test("the Python example sends, receives and learns the verdict", async () => {
  const { hq, alpha } = await startNet(["hq", "alpha"]);
  const receiver = python(alpha.home, "receive");
  expect(await python(hq.home, "send", "alpha", "Мост is out").exited).toMatchObject({
    code: 0,
    stdout: "alpha pass\n",
  });
  expect(receiver.output.stdout).toBe("hq 'Мост is out'\n");
  expect((await python(hq.home, "send", "zulu", "x").exited).stderr).toContain("unknown_station");
  expect((await python(join(hq.home, "apps/none"), "receive").exited).stderr).toMatch(/^No gateway .*apps\/none/);
});

test("it rides out kills of both gateways, and nothing is sent or printed twice", async () => {
  const { hq, alpha } = await startNet(["hq", "alpha"]);
  const [atHq, atAlpha] = [await hq.connect(), await alpha.connect()];
  const sender = python(hq.home, "send", "alpha", "first");
  await until(async () => (await atAlpha.inbox()).messages.length === 1);
  await hq.stop("SIGKILL");
  await until(() => sender.output.stderr.includes("gone away"));
  const receiver = python(join(alpha.home, "wilco.sock"), "receive");
  await until(() => receiver.output.stdout);
  await Promise.all([alpha.killAndRestart(), hq.start()]);
  expect(await sender.exited).toMatchObject({ code: 0, stdout: "alpha pass\n" });

  // A clean stop deletes the socket, and a kill leaves it.
  await alpha.stop();
  await alpha.start();
  expect((await python(hq.home, "send", "alpha", "second").exited).stdout).toBe("alpha pass\n");
  expect(receiver.output.stdout).toBe("hq 'first'\nhq 'second'\n");
  expect((await atHq.outbox()).messages).toHaveLength(2);
});

test("a send whose answer is lost is repeated with its key, and finds a verdict that came meanwhile", async () => {
  const gateway = await FakeGateway.start();
  gateway.onCall = (call) => call.method === "watch" && call.reply({ cursor: "1" });
  const sender = python(gateway.home, "send", "bravo", "x");
  await until(() => gateway.calls.length === 2);
  await gateway.stop();
  gateway.onCall = (call) => call.reply(statusOf("m", { status: "pass" }));
  await gateway.listen();
  expect(await sender.exited).toMatchObject({ code: 0, stdout: "bravo pass\n" });
  const keys = gateway.calls.filter(({ method }) => method === "send").map(({ params }) => params.key);
  expect(keys).toEqual([expect.any(String), keys[0]]);
});

test("a message whose pass was lost is passed again, and printed once", async () => {
  const { hq } = await startNet(["hq"]);
  const client = await hq.connect();
  // The body fills the pipe, so the receiver is still printing it when the gateway is killed.
  const body = "x".repeat(2_000_000);
  const receiver = python(hq.home, "receive");
  receiver.child.stdout!.pause();
  const { id } = await client.send({ to: "hq", topic: "messages", body });
  await until(() => receiver.child.stdout!.readableLength > 0);
  await hq.killAndRestart();
  expect((await client.status(id)).recipients[0]!.status).toBe("pending");
  receiver.child.stdout!.resume();
  expect((await client.settled(id)).recipients[0]!.status).toBe("pass");
  await until(() => receiver.output.stdout.endsWith("\n"));
  expect(receiver.output.stdout.length).toBe(`hq '${body}'\n`.length);
});
