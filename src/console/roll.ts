import { followAgents, listAgents, type AgentReport, type Client, type Subscription } from "../client/index.js";
import type { RollAnswer } from "./api.js";
import { HttpError } from "./http-error.js";

/** By then the picture itself shows an agent without a host as unconfirmed. */
const LISTEN_MS = 15 * 60_000;

interface Call {
  atMs: number;
  /** The latest report of each agent that was called, and whether it has answered. */
  called: Map<string, { report: AgentReport; answered: boolean }>;
  answers: Subscription<AgentReport>;
}

/** The latest roll call. A host that was killed cannot say so, and only a question shows that sooner. */
export class Roll {
  private latest: Call | undefined;

  /** It takes the client over, and closes it when it stops listening. */
  async call(client: Client): Promise<void> {
    const { links } = await client.info();
    if (links.length > 0 && links.every(({ up, emcon }) => emcon || !up)) {
      const why = links.some(({ emcon }) => emcon) ? "radio silence is ordered" : "no link is up";
      throw new HttpError(409, "emcon", `Nothing can go yet, because ${why}. The roll was not called.`);
    }
    const reports = (await listAgents(client)).filter(({ state }) =>
      ["running", "paused", "suspended"].includes(state),
    );
    const answers = followAgents(client, { latest: true, rollCall: true, signal: AbortSignal.timeout(LISTEN_MS) });
    await answers.ready;
    await this.close();
    const called = new Map(reports.map((report) => [report.agent, { report, answered: false }]));
    this.latest = { atMs: performance.now(), called, answers };
    void this.listen(this.latest).finally(() => client.close());
  }

  /** Nothing, once the agent has reported something newer. */
  about({ agent, startId, count }: AgentReport): RollAnswer | undefined {
    const entry = this.latest?.called.get(agent);
    if (!entry || entry.report.startId !== startId || entry.report.count !== count) return undefined;
    return { answered: entry.answered, ageMs: performance.now() - this.latest!.atMs };
  }

  async close(): Promise<void> {
    await this.latest?.answers.close();
  }

  private async listen(call: Call): Promise<void> {
    try {
      for await (const { agent, type } of call.answers) {
        const entry = call.called.get(agent);
        if (entry && type === "agent.present") entry.answered = true;
      }
    } catch {
      // The gateway has gone.
    }
    // An answer would now be missed, so its absence says nothing.
    if (this.latest === call) this.latest = undefined;
  }
}
