import { once } from "node:events";
import { createServer, type AddressInfo } from "node:net";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { bringUp, doctor, MODES } from "../../rigs/gateways/doctor.js";
import { FakeMeshCore } from "../../rigs/drivers/fake-meshcore.js";
import { FakeRNode } from "../../rigs/drivers/fake-rnode.js";
import { FakeSik } from "../../rigs/drivers/fake-sik.js";
import { FakeSisServer, serve } from "../../rigs/drivers/fake-sis-server.js";
import { plugIn } from "../../rigs/drivers/plug-in.js";
import { createStations } from "../../rigs/gateways/gateways.js";
import { onTestFinished, runSideBySide } from "../../rigs/system/side-by-side.js";
import { tempDir } from "../../rigs/system/temp-dir.js";
import { until } from "../../rigs/system/waiting.js";

runSideBySide();

/** Two radios in reach of each other, as the settings of their links. */
const PAIRS: Record<string, () => Promise<object>[]> = {
  RNode() {
    const air: FakeRNode[] = [];
    return [1, 2].map(async () => {
      const device = join(tempDir(), "rnode");
      await plugIn(new FakeRNode(air), device);
      return { profile: "rnode", device, frequencyHz: 433_500_000, bandwidthHz: 500_000, spreadingFactor: 7 };
    });
  },
  MeshCore() {
    const air: FakeMeshCore[] = [];
    return [1, 2].map(async () => {
      const device = join(tempDir(), "meshcore");
      await plugIn(new FakeMeshCore(air), device);
      return { profile: "meshcore", device, frequencyHz: 433_500_000, bandwidthHz: 500_000, spreadingFactor: 7 };
    });
  },
  "STANAG 5066"() {
    const subnet: FakeSisServer[] = [];
    const fast = { bitRate: 19_200, accessMs: 20, keyUpMs: 20, tailMs: 0, blockMs: 0 };
    return [1, 2].map(async (node) => {
      const { tcp } = await serve(new FakeSisServer(node, subnet));
      return { profile: "stanag5066", tcp, ...fast };
    });
  },
  SiK() {
    const radios = [new FakeSik(), new FakeSik()];
    return radios.map(async (radio, index) => {
      const server = createServer(async (socket) => {
        const port = await radio.open({ lost: () => {}, signal: new AbortController().signal }, () => false);
        port.onData((bytes) => socket.write(bytes));
        socket.on("error", () => undefined);
        socket.on("data", (bytes) => {
          if (!radio.inCommandMode) radios[1 - index].fromAir(bytes);
          port.write(bytes, () => {});
        });
      }).listen(0, "127.0.0.1");
      onTestFinished(() => void server.close());
      await once(server, "listening");
      return { profile: "sik", tcp: `127.0.0.1:${(server.address() as AddressInfo).port}` };
    });
  },
};

describe.concurrent.each(MODES)("with %s, doctor", (mode) => {
  test.each(Object.keys(PAIRS))("tells a working fake %s from one with nobody in reach", async (family) => {
    const { hq, alpha } = await createStations(["hq", "alpha"]);
    [hq.links.radio, alpha.links.radio] = await Promise.all(PAIRS[family]());
    await Promise.all([alpha.start(), bringUp(hq, mode)]);
    const far = await alpha.connect({ reconnectForMs: 0 });
    await until(async () => (await far.info()).links[0].up);
    expect(await doctor(hq)).toMatchObject({ faults: [], codes: ["good"] });
    await alpha.stop();
    expect((await doctor(hq)).codes).toEqual(["no_bytes"]);
  });
});
