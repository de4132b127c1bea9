import type { Socket } from "node:net";
import type { Client } from "../client/index.js";
import { dial } from "../client/core/socket.js";
import { readLines } from "../client/core/wire.js";
import { homePaths } from "../home/home.js";
import type { Sample, Tap } from "./tap.js";

/** A link as its running gateway sees it. The gateway keeps to EMCON and the duty cycle. */
export class GatewayTap implements Tap {
  readonly maxAsked = 1;
  hindrance: string | undefined;
  private after: string | undefined;
  /** A link test ends with its connection, so each has one of its own. A client's `close` would wait for the test. */
  private tester: Socket | undefined;

  constructor(
    private readonly client: Client,
    private readonly home: string,
    private readonly link: string,
  ) {}

  async sample(): Promise<Sample> {
    const { client, link, after } = this;
    const [{ frames, skipped, next }, info] = await Promise.all([client.monitor({ link, after }), client.info()]);
    this.after = next;
    const found = info.links.find(({ name }) => name === link);
    const state = found && { ...found, notSilent: info.notSilent?.find((each) => each.link === link) };
    return { state: state?.reason === "starting" ? undefined : state, frames, skipped };
  }

  async ask([to]: string[]): Promise<void> {
    await this.close();
    this.hindrance = undefined;
    this.tester = await dial(homePaths(this.home).adminSocket);
    // The station's answer is read from the frames, so only a refusal matters here.
    readLines(this.tester, (item) => {
      if ("error" in item && item.error && item.error.data.code !== "no_answer") this.hindrance = item.error.message;
    });
    const params = { link: this.link, to, forMs: 1 };
    this.tester.write(`${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "testLink", params })}\n`);
  }

  async close(): Promise<void> {
    const { tester } = this;
    this.tester = undefined;
    if (!tester) return;
    tester.destroy();
    await this.client.info();
  }
}
