import { expect, test } from "vitest";
import type { Listener } from "../../../src/client/index.js";
import { next } from "../../rigs/gateways/clients.js";
import { startNet } from "../../rigs/gateways/gateways.js";
import { tourUnderTraffic } from "../../rigs/gateways/tour-story.js";
import { until } from "../../rigs/system/waiting.js";

test("a listener moves three times under steady traffic", async () => {
  const { hq, alpha, bravo } = await startNet(["hq", "alpha", "bravo"]);
  await tourUnderTraffic(hq, [alpha, bravo, hq, alpha], 20);
});

test("a move outlasts the killing of its gateway, with an event in hand", async () => {
  const { hq, alpha } = await startNet(["hq", "alpha"]);
  const [here, there] = [await hq.connect(), await alpha.connect()];
  const listener = here.listen("rover", { unicastFrom: ["*"] });
  for (const body of [1, 2]) await here.emit({ source: "control", type: "t", to: "rover", body });
  const first = await next(listener);
  const moved = listener.migrate("alpha", { n: 2n ** 70n });
  await until(async () => (await here.locate("rover")).moving);
  await hq.killAndRestart();
  await Promise.all([first.pass(), moved]);
  expect(await next(listener)).toBeUndefined();
  const arrived = there.listen("rover", { unicastFrom: ["*"] });
  expect((await next(arrived)).body).toBe(2);
  expect(arrived.state).toEqual({ n: 2n ** 70n });
});

test("a refused move leaves the listener where it was, a takeover ends it, and unlisten frees the name", async () => {
  const { hq, alpha } = await startNet(["hq", "alpha"]);
  const [here, there] = [await hq.connect(), await alpha.connect()];
  const listener = here.listen("rover", { unicastFrom: ["*"] });
  await expect(listener.migrate("nowhere")).rejects.toMatchObject({ code: "unknown_station" });
  await expect(listener.migrate("alpha", "x".repeat(70_000))).rejects.toMatchObject({ code: "too_large" });
  await there.emit({ source: "control", type: "t", to: "rover", body: 1 });
  await (await next(listener)).pass();
  expect(await there.locate("rover")).toEqual({ station: "hq", moving: false });
  await expect(there.listen("rover", { unicastFrom: ["*"] }).ready).rejects.toMatchObject({ code: "listener_exists" });

  const takeOver = (more = {}) => there.listen("rover", { unicastFrom: ["*"], takeover: true, ...more });
  await expect(takeOver().ready).rejects.toMatchObject({ code: "forbidden" });
  await expect(listener.setStandby(Array(33).fill("alpha"))).rejects.toMatchObject({ code: "too_large" });
  await expect(here.listen("local", { standby: "alpha" }).ready).rejects.toMatchObject({ code: "invalid_params" });
  await listener.setStandby("alpha");
  let successor!: Listener;
  await until(() =>
    (successor = takeOver()).ready.then(
      () => true,
      () => false,
    ),
  );
  await expect(next(listener)).rejects.toMatchObject({ code: "superseded" });
  await successor.unlisten();
  await expect(there.locate("rover")).rejects.toMatchObject({ code: "unknown_listener" });
});

test("emit --wait reports the verdict of wilco listen, which prints text as text", async () => {
  const { hq, alpha } = await startNet(["hq", "alpha"]);
  const listening = alpha.spawn(["listen", "--name", "duty", "--unicast-from", "operator", "--count", "1"]);
  const refused = await hq.wilco(["emit", "order", "--source", "stranger", "--to", "duty", "--text", "x", "--wait"]);
  expect(refused.code).toBe(1);
  expect(refused.stderr).toMatch(
    /^Event "order" of \d+ \w{3} from stranger was rejected by duty: the listener takes no/,
  );
  const [id, verdict] = (await hq.output(["emit", "order\x1b[2J", "--to", "duty", "--wait"], "Go\x07")).split("\n");
  expect(verdict).toMatch(/ from operator was passed by duty\.$/);
  const stdout = `Event order\\u001b[2J from operator at hq (unicast ${id})\n  Go\\u0007\n`;
  expect(await listening.exited).toEqual({ code: 0, stdout, stderr: "" });
});

test("wilco listen hears every multicast by default, and prints JSON digit for digit", async () => {
  const { hq } = await startNet(["hq", "alpha"]);
  const listening = hq.spawn(["listen", "--name", "all", "--count", "1", "--json"]);
  const client = await hq.connect();
  await until(() => client.locate("all").catch(() => false));
  const id = await hq.output(["emit", "price", "--local", "--as", "json", "--text", "1.10"]);
  const { stdout } = await listening.exited;
  expect(JSON.parse(stdout)).toMatchObject({ id, source: "operator", type: "price", unicast: false });
  expect(stdout).toContain('"body":1.10}');
  expect((await hq.wilco(["emit", "t", "--wait"])).stderr).toContain("Name a listener with --to.");
  expect((await hq.wilco(["listen", "--unicast-from", "*"])).stderr).toContain("Add --name.");
});
