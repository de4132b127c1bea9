import { mkdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { socketOf } from "../../../src/client/core/socket.js";
import { connect } from "../../../src/client/index.js";
import { FakeGateway } from "../../rigs/gateways/fake-gateway.js";
import { wilco } from "../../rigs/gateways/gateways.js";
import { tempDir } from "../../rigs/system/temp-dir.js";

afterEach(() => void vi.unstubAllEnvs());

/** A gateway that serves only the socket of the application "fires". */
async function firesGateway(): Promise<FakeGateway> {
  const gateway = new FakeGateway();
  mkdirSync(join(gateway.home, "apps/fires"), { recursive: true });
  Object.assign(gateway, { path: join(gateway.home, "apps/fires/wilco.sock") });
  gateway.onCall = (call) => call.reply({ id: "m" });
  await gateway.listen();
  onTestFinished(() => gateway.stop());
  return gateway;
}

test.each([
  [{}, {}, "/var/lib/wilco/wilco.sock"],
  [{ application: "fires" }, { WILCO_HOME: "/h" }, "/h/apps/fires/wilco.sock"],
  [{ home: "/h" }, { WILCO_APPLICATION: "fires" }, "/h/apps/fires/wilco.sock"],
  [{ home: "/h", application: "map" }, { WILCO_APPLICATION: "fires" }, "/h/apps/map/wilco.sock"],
  [{}, { WILCO_SOCKET: "/s", WILCO_APPLICATION: "fires", WILCO_HOME: "/h" }, "/s"],
  [{ home: "/h" }, { WILCO_SOCKET: "/s" }, "/h/wilco.sock"],
  [{ socket: "s" }, { WILCO_SOCKET: "/s", WILCO_APPLICATION: "fires" }, resolve("s")],
  [{ path: "/p" }, {}, "/p"],
  [{ admin: true }, { WILCO_SOCKET: "/s", WILCO_APPLICATION: "fires" }, "/var/lib/wilco/admin.sock"],
])("the options %j with the variables %j name %s", (options, variables: Record<string, string>, path) => {
  for (const name of ["WILCO_HOME", "WILCO_APPLICATION", "WILCO_SOCKET"]) vi.stubEnv(name, variables[name] ?? "");
  expect(socketOf(options)).toBe(path);
});

test.each([
  { application: "" },
  { application: ".." },
  { application: "a", admin: true },
  { application: "a", socket: "s" },
])("%j is refused, and never falls back to wilco.sock", async (options) => {
  const { home } = await FakeGateway.start();
  await expect(connect({ home, ...options })).rejects.toMatchObject({ code: "invalid_params" });
});

test("an application that the station lacks is told from a gateway that is not running", async () => {
  const { home } = await FakeGateway.start();
  await expect(connect({ home, application: "firs" })).rejects.toThrow('has no application "firs"');
  await expect(connect({ home: tempDir(), application: "fires" })).rejects.toThrow("No gateway is running");
});

test("a client comes back to its application's socket", async () => {
  const gateway = await firesGateway();
  const client = await connect({ home: gateway.home, application: "fires" });
  onTestFinished(() => client.close());
  await gateway.stop();
  const sent = client.send({ to: "alpha", topic: "t", body: 1 });
  await gateway.listen();
  expect(await sent).toEqual({ id: "m" });
});

test("a command acts as an application by an option or a variable, and an operator's command refuses to", async () => {
  const { home, path } = await firesGateway();
  const send = ["send", "alpha", "--text", "x"];
  const exits = await Promise.all([
    wilco(["--application", "fires", ...send, "--home", home]),
    wilco([...send, "--socket", path]),
    wilco(send, { env: { WILCO_HOME: home, WILCO_APPLICATION: "fires" } }),
    wilco(send, { env: { WILCO_SOCKET: path } }),
  ]);
  for (const exit of exits) expect(exit).toEqual({ code: 0, stdout: "m\n", stderr: "" });
  expect(await wilco(["--application", "fires", "zeroize", "--yes", "--home", home])).toMatchObject({
    code: 1,
    stderr: 'An application cannot run "zeroize". Leave out --application.\n',
  });
});
