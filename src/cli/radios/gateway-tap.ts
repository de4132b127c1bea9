import { connect, type Client, type WilcoError } from "../../client/index.js";
import type { Sample, Tap } from "./tap.js";

/** A link as its running gateway sees it. The gateway keeps to EMCON and the duty cycle. */
export class GatewayTap implements Tap {
  readonly mostAsked = 1;
  hindrance: string | undefined;
  private after: string | undefined;
  /** A link test ends with its connection, so each has one of its own. */
  private tester: Client | undefined;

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
    this.tester = await connect({ home: this.home, admin: true, reconnectForMs: 0 });
    // The answer is read from the frames, so only a refusal matters here.
    this.tester.testLink({ link: this.link, to, forMs: 1 }).catch(({ code, message }: WilcoError) => {
      if (code !== "closed" && code !== "no_answer") this.hindrance = message;
    });
  }

  async close(): Promise<void> {
    await this.tester?.close();
    this.tester = undefined;
  }
}
