import { spawn, type ChildProcess } from "node:child_process";
import { fileURLToPath } from "node:url";
import { connect, type Client } from "../client/index.js";
import { waitForGateway } from "../common/wait-for-gateway.js";
import { homePaths } from "../home/home.js";

const WILCO = fileURLToPath(new URL("../cli/main.js", import.meta.url));

/** One `wilco run`, and the application's connection to it. If it ends unasked, it aborts the demo. */
export class GatewayProcess {
  private running: { child: ChildProcess; ended: Promise<unknown>; client?: Client } | undefined;

  constructor(
    readonly name: string,
    readonly home: string,
    private readonly demo: AbortController,
  ) {}

  get client(): Client {
    if (!this.running?.client) throw new Error(`${this.name} is switched off`);
    return this.running.client;
  }

  async powerOn(): Promise<void> {
    this.demo.signal.throwIfAborted();
    const child = spawn(process.execPath, [WILCO, "run", "--home", this.home], { stdio: ["ignore", "ignore", "pipe"] });
    let lastWords = "";
    child.stderr.on("data", (bytes: Buffer) => (lastWords = bytes.toString().trim()));
    child.on("error", (error) => this.demo.abort(error));
    const ended = new Promise((resolve) => child.on("close", resolve)).then(() => {
      if (this.running?.child === child)
        this.demo.abort(new Error(`the gateway of ${this.name} stopped: ${lastWords}`));
    });
    const running: typeof this.running = (this.running = { child, ended });
    running.client = await waitForGateway(() => connect({ socket: homePaths(this.home).socket }), this.demo.signal);
    if (this.running !== running) await running.client.close();
  }

  /** SIGKILL, so that the gateway has no chance to save anything. */
  async cutPower(): Promise<void> {
    const { running } = this;
    this.running = undefined;
    running?.child.kill("SIGKILL");
    await running?.ended;
    await running?.client?.close();
  }
}
