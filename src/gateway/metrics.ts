import { once } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import { parseAddress } from "../../firmware-bridge/settings/address.js";
import { Reconnector, type Connection } from "../../firmware-bridge/link/reconnector.js";
import type { Info } from "../../protocol/api/types.js";
import type { Log } from "../common/log.js";
import { metricsText } from "./metrics-text.js";
import type { SessionHost } from "../api/session.js";

const MAX_CONNECTIONS = 16;
const IDLE_MS = 10_000;
const LOOPBACK = /^(localhost|127\.[\d.]+|\[::1\])(:\d+)?$/i;

/** Serves /metrics while wilco.yaml gives it an address. If the address is taken or absent, it keeps trying. */
export class Metrics {
  private serving: { listen: string; server: Reconnector<Connection> } | undefined;

  constructor(
    private readonly host: SessionHost,
    private readonly log: Log,
  ) {}

  async listenOn(listen: string | undefined): Promise<void> {
    if (listen === this.serving?.listen) return;
    await this.serving?.server.close();
    this.serving = undefined;
    if (listen === undefined) return;
    const server = new Reconnector<Connection>({
      open: () => this.open(listen),
      up: () => this.log.info({ listen }, "metrics are served"),
      down: (reason) => this.log.warn({ listen }, `metrics are not served: ${reason}`),
    });
    this.serving = { listen, server };
    server.start();
  }

  private async open(listen: string): Promise<Connection> {
    const { createServer } = await import("node:http");
    const server = createServer((request, response) => this.answer(request, response, LOOPBACK.test(listen)));
    server.setTimeout(IDLE_MS).maxConnections = MAX_CONNECTIONS;
    await once(server.listen(parseAddress(listen)), "listening");
    server.on("error", (error) => this.log.warn({ err: error }, "a request for metrics failed"));
    return { close: () => new Promise((resolve) => server.close(() => resolve()).closeAllConnections()) };
  }

  private answer({ method, url = "", headers }: IncomingMessage, response: ServerResponse, isLocal: boolean): void {
    const send = (status: number, text: string): void =>
      void response.writeHead(status, { "Content-Type": "text/plain; version=0.0.4; charset=utf-8" }).end(text);
    // The Host header is checked, so that a web page cannot read the metrics through a name that points at this box.
    if (isLocal && !LOOPBACK.test(headers.host ?? "")) return send(403, "Use a loopback address.\n");
    if (method !== "GET" || url.split("?")[0] !== "/metrics") return send(404, "GET /metrics\n");
    const session = this.host.open({ notify() {}, whenDrained: (done) => done(), hangUp() {} });
    session.call({ method: "info", params: {} }, (answer) => {
      session.close();
      if ("refusal" in answer) send(503, `${answer.refusal.message}\n`);
      else send(200, metricsText(answer.result as Info));
    });
  }
}
