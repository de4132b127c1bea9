import type { Socket } from "node:net";
import { createInterface } from "node:readline";
import type { Client } from "../../client/index.js";
import { dial, type Reply } from "../../client/wire.js";
import { homePaths } from "../../gateway/home.js";
import type { Sample, Tap } from "./tap.js";

const request = (method: string, params: object): string =>
  `${JSON.stringify({ jsonrpc: "2.0", id: 1, method, params })}\n`;

/** A link as its running gateway sees it. The gateway keeps to EMCON and the duty cycle. */
export class GatewayTap implements Tap {
  readonly mostAsked = 1;
  hindrance: string | undefined;
  private after: string | undefined;
  /** A link test ends with its connection, so each has a bare one of its own. A client would wait for the test. */
  private tester: Socket | undefined;

  constructor(
    private readonly client: Client,
    private readonly home: string,
    private readonly link: string,
  ) {}

  async sample(): Promise<Sample> {
    const { client, link, after } = this;
    const [{ frames, skipped, next }, { links }] = await Promise.all([client.monitor({ link, after }), client.info()]);
    this.after = next;
    const state = links.find(({ name }) => name === link);
    return { state: state?.reason === "starting" ? undefined : state, frames, skipped };
  }

  async ask([to]: string[]): Promise<void> {
    await this.close();
    this.hindrance = undefined;
    const tester = (this.tester = await dial(homePaths(this.home).adminSocket));
    // The station's answer is read from the frames, so only a refusal matters here.
    createInterface(tester.on("error", () => tester.destroy()))
      .on("error", () => tester.destroy())
      .on("line", (line) => {
        const { error } = JSON.parse(line) as Reply;
        if (error && error.data.code !== "no_answer") this.hindrance = error.message;
      });
    tester.write(request("testLink", { link: this.link, to, forMs: 1 }));
  }

  async close(): Promise<void> {
    const { tester } = this;
    this.tester = undefined;
    if (!tester) return;
    tester.destroy();
    await this.client.info();
  }
}
