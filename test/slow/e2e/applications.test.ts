import { chmodSync, existsSync, mkdirSync, readdirSync, rmSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { METHODS, type ApplicationMethod, type Method } from "../../../protocol/api/methods.js";
import { line, rawConnection, request } from "../../rigs/gateways/bare-socket.js";
import { createStations, joinByUdp, type Station } from "../../rigs/gateways/gateways.js";
import { VENDORS } from "../../rigs/sim/vendors.js";
import { start } from "../../rigs/system/processes.js";
import { until } from "../../rigs/system/waiting.js";

const socketOf = ({ home }: Station, name: string) => join(home, "apps", name, "wilco.sock");
const findings = async (station: Station) =>
  JSON.parse((await station.wilco(["doctor", "--json"])).stdout).findings.filter(
    ({ code, level }: { code: string; level: string }) => /application|not_reloaded/.test(code) && level !== "ok",
  );

async function startWith(applications: object) {
  const { hq } = await createStations(["hq", "alpha"]);
  hq.settings.applications = applications;
  await hq.start();
  return hq;
}

test("applications work through their own sockets, across reloads and a kill", async () => {
  const { hq, alpha } = await createStations(["hq", "alpha"]);
  await joinByUdp([hq, alpha]);
  hq.settings.applications = alpha.settings.applications = VENDORS;
  await Promise.all([hq.start(), alpha.start()]);
  const folder = dirname(socketOf(hq, "fires"));
  const { ino } = statSync(folder);
  expect(readdirSync(folder)).toEqual(["wilco.sock"]);
  let disconnects = 0;
  const fires = await hq.connect({ application: "fires", onDisconnect: () => disconnects++ });
  const guns = await alpha.connect({ application: "fires" });
  void (async () => {
    for await (const message of guns.consume("fires")) await message.pass();
  })();
  const mission = async () => {
    const { id } = await fires.send({ to: "alpha", topic: "fires", body: "fire", precedence: "flash" });
    expect((await fires.settled(id)).recipients[0]!.status).toBe("pass");
    return id;
  };
  const supply = await rawConnection(socketOf(hq, "supply"));
  expect((await supply.ask(request("status", { id: await mission() }))).error.data.code).toBe("unknown_message");
  expect((await supply.ask(request("consume", { topic: "supply.fuel" }))).result).toEqual({});
  expect(await fires.info()).toMatchObject({ application: { name: "fires", precedence: "flash" } });
  expect(JSON.stringify(await fires.info())).not.toContain("supply");
  expect(await hq.output(["info"])).toMatch(/Application +supply: 1 connection on .*apps\/supply\/wilco.sock/);

  hq.settings.applications = { fires: VENDORS.fires, supply: { topics: ["supply"] }, map: {} };
  hq.writeConfig();
  expect(await findings(hq)).toMatchObject([{ code: "not_reloaded" }]);
  expect(await hq.output(["reload"])).toContain("Applications: added map; changed supply.");
  await until(() => supply.socket.readableEnded);
  const map = await rawConnection(socketOf(hq, "map"));

  hq.settings.applications = { fires: VENDORS.fires, supply: { topics: ["fires"] } };
  hq.writeConfig();
  expect((await hq.wilco(["reload"])).stderr).toMatch(/wilco.yaml:\d+: "fires" of "supply" overlaps/);
  expect((await map.ask(request("roster"))).result.version).toBe(1);

  hq.settings.applications = { fires: VENDORS.fires };
  hq.writeConfig();
  hq.signal("SIGHUP");
  await until(() => map.socket.readableEnded && !existsSync(socketOf(hq, "map")));
  await mission();
  expect(disconnects).toBe(0);

  await hq.killAndRestart();
  await mission();
  expect(await hq.wilco(["zeroize", "--yes"])).toMatchObject({ code: 0 });
  await hq.exited;
  expect([statSync(folder).ino, readdirSync(folder)]).toEqual([ino, []]);
});

const change = { link: "lan", profile: "udp", settings: {} };
const OPERATORS: Record<Exclude<Method, ApplicationMethod>, object> = {
  discard: { from: "alpha" },
  approve: { from: "alpha" },
  apply: { update: "" },
  away: { forMs: 1000 },
  export: {},
  import: { records: [] },
  zeroize: {},
  emcon: { on: true },
  reload: {},
  monitor: { link: "lan" },
  testLink: { link: "lan" },
  profiles: {},
  linkSettings: { link: "lan" },
  checkLink: change,
  saveLink: change,
  removeLink: { link: "lan" },
  serialPorts: {},
  deadline: { withinMs: 1000 },
};

test("every method of the operator's is forbidden to an application", async () => {
  const { ask } = await rawConnection(socketOf(await startWith(VENDORS), "supply"));
  for (const [method] of Object.entries(METHODS).filter(([, { admin }]) => admin)) {
    const answer = await ask(request(method, OPERATORS[method as keyof typeof OPERATORS]));
    expect(answer.error?.data.code, method).toBe("forbidden");
  }
  // The gateways' own topic and events' topics start with NUL.
  expect((await ask(request("consume", { topic: "\0" }))).error.data.code).toBe("invalid_params");
});

test("what is left in an application's folder stops neither the gateway nor another application", async () => {
  const hq = await startWith({ a: {}, b: {}, c: {}, d: {} });
  await hq.stop();
  mkdirSync(join(socketOf(hq, "a"), "inner"), { recursive: true });
  symlinkSync(join(hq.home, "fill"), socketOf(hq, "b"));
  writeFileSync(socketOf(hq, "c"), "");
  rmSync(dirname(socketOf(hq, "d")), { recursive: true });
  writeFileSync(dirname(socketOf(hq, "d")), "");
  await hq.start();
  const answers = async (name: string) =>
    (await (await rawConnection(socketOf(hq, name))).ask(request("roster"))).result;
  for (const name of ["a", "b", "c"]) expect(await answers(name)).toBeDefined();
  expect(statSync(join(hq.home, "fill")).mode & 0o777).toBe(0o600);
  expect(await hq.wilco(["reload"])).toMatchObject({ code: 1, stderr: expect.stringContaining("is not a folder") });
  rmSync(socketOf(hq, "a"));
  expect(await findings(hq)).toMatchObject([
    { text: expect.stringMatching(/"a" cannot connect/) },
    { text: expect.stringMatching(/is not a folder/) },
  ]);
  rmSync(dirname(socketOf(hq, "d")));
  await hq.output(["reload"]);
  for (const name of ["a", "d"]) expect(await answers(name)).toBeDefined();
});

test("an application that floods its socket, and reads nothing, leaves another working", async () => {
  const hq = await startWith(VENDORS);
  const flooders = await Promise.all(Array.from({ length: 12 }, () => rawConnection(socketOf(hq, "supply"))));
  const calls = [line("outbox", { limit: 1000 }), line("info"), "not JSON\n"].map((each) => each.repeat(100_000));
  const endless = Buffer.alloc(60 * 2 ** 20, "x");
  flooders.forEach(({ socket }, at) => socket.pause().write(calls[at % 6] ?? endless));
  const fires = await hq.connect({ application: "fires" });
  for (let count = 0; count < 50; count++) await fires.send({ to: "alpha", topic: "fires", body: count });
  // Six lines that never end are more than an application may keep in the gateway's memory.
  await until(() => flooders.some(({ socket }) => socket.destroyed));
  expect((await fires.outbox()).messages).toHaveLength(50);
});

const PROBE = `
const fs = require("fs"), home = process.argv[1], can = (act) => { try { act(); return true; } catch { return false; } };
const opens = (path) => new Promise((done) => require("net").connect(home + path, () => done(path)).on("error", () => done([])));
Promise.all(["/wilco.sock", "/admin.sock", "/apps/fires/wilco.sock", "/apps/supply/wilco.sock"].map(opens)).then((sockets) => {
  const files = ["", "/apps", "/fill", "/wilco.yaml", "/emcon", "/store"].filter((path) => can(() => fs.openSync(home + path)));
  console.log(JSON.stringify({ sockets: sockets.flat(), files, plants: can(() => fs.mkdirSync(home + "/apps/fires/x")) }));
  process.exit();
});`;

test.runIf(process.getuid!() === 0)(
  "a member of an application's group reaches its socket, and nothing else",
  async () => {
    const hq = await startWith({ fires: { group: 61001 }, supply: { group: 61002 } });
    expect(await findings(hq)).toMatchObject([
      { text: expect.stringMatching(/cannot pass through/) },
      { text: expect.stringMatching(/cannot pass through/) },
    ]);
    chmodSync(dirname(hq.home), 0o711);
    await hq.wilco(["emcon", "on"]);
    const reach = async (gid: number) => {
      const as = ["--reuid=61000", `--regid=${gid}`, "--clear-groups"];
      return JSON.parse(
        (await start("setpriv", [...as, process.execPath, "-e", PROBE, hq.home], { cwd: "/" }).exited).stdout,
      );
    };
    expect(await reach(61001)).toEqual({ sockets: ["/apps/fires/wilco.sock"], files: [], plants: false });
    expect(await findings(hq)).toEqual([]);
    chmodSync(join(hq.home, "wilco.yaml"), 0o644);
    expect((await findings(hq))[0].text).toMatch(/can read .*wilco.yaml/);

    const old = await rawConnection(socketOf(hq, "fires"));
    hq.settings.applications = { fires: { group: 61003 }, supply: { group: 61002 } };
    hq.writeConfig();
    await hq.output(["reload"]);
    await until(() => old.socket.readableEnded);
    expect((await reach(61001)).sockets).toEqual([]);
    expect(await reach(61003)).toEqual({ sockets: ["/apps/fires/wilco.sock"], files: [], plants: false });
  },
);
