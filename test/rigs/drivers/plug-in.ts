import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { start } from "../system/processes.js";
import { onTestFinished } from "../system/side-by-side.js";
import { until } from "../system/waiting.js";
import type { FakeMeshCore } from "./fake-meshcore.js";
import type { FakeRNode } from "./fake-rnode.js";

/** Makes the radio appear at `device`, as a pty. Returns what pulls the cable, which is also its power. */
export async function plugIn(radio: FakeRNode | FakeMeshCore, device: string) {
  const path = `${device}.sock`;
  const server = createServer().listen(path);
  onTestFinished(() => void server.close());
  await once(server, "listening");
  const socat = start("socat", [`pty,raw,echo=0,link=${device}`, `unix-connect:${path}`]);
  const [cable] = (await once(server, "connection")) as [Socket];
  cable.on("error", () => undefined).on("data", (bytes) => radio.fromHost(bytes));
  radio.toHost = (bytes) => void cable.write(bytes);
  await until(() => existsSync(device));
  return async () => {
    socat.child.kill("SIGTERM");
    await socat.exited;
    await once(server.close(), "close");
    radio.toHost = () => {};
    radio.restart();
  };
}
