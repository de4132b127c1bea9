import { setTimeout as sleep } from "node:timers/promises";
import type { Address } from "../../firmware-bridge/settings/address.js";
import { controlAgent, hostAgents, type AgentKind } from "../client/index.js";
import { isLoopback } from "../console/guard.js";
import { serveConsole, type RunningConsole } from "../console/server.js";
import { consoleAccess, consoleLinks } from "../home/console-access.js";
import { print } from "../terminal/terminal.js";
import { shellWord } from "../terminal/units.js";
import type { GatewayProcess } from "./gateway-process.js";
import { TOPIC, type Unit } from "./unit.js";

const POLL_MS = 100;
const SITREP_EVERY_MS = 60_000;
const ignore = (): void => undefined;

const patrol: AgentKind<{ looks: number }> = {
  name: "patrol",
  checkParams({ looks }) {
    if (!Number.isInteger(looks) || looks < 0) throw new Error("looks must be a whole number");
  },
  async task(agent) {
    for (let look = 1; look <= agent.params.looks; look++) {
      await agent.checkpoint(`look ${look} of ${agent.params.looks}: nothing to report`);
      await agent.sleep(20_000);
    }
  },
};

/** Keeps the demo's net busy, with something to see in each view of hq's console. */
export class Exhibit {
  private served: RunningConsole | undefined;
  private sitreps: NodeJS.Timeout | undefined;

  constructor(
    private readonly hq: GatewayProcess,
    private readonly units: [alpha: Unit, bravo: Unit, charlie: Unit],
  ) {}

  /** Before the story, so that the charts include it. */
  async serve(address: Address = { host: "127.0.0.1", port: 0 }): Promise<void> {
    const log = { info: ignore, warn: ignore, error: ignore };
    this.served = await serveConsole({
      ...consoleAccess(this.hq.home, !isLoopback(address.host)),
      address,
      hostNames: [],
      log,
    });
  }

  async stage(): Promise<void> {
    await print("", "6. charlie comes on the air behind bravo, and the net is left running");
    await this.units[2].start();
    // They end with their clients.
    for (const unit of this.units) unit.work(Infinity).catch(ignore);
    await this.startAgents();
    await this.sendMessages();
    let count = 0;
    const sendSitrep = (): Promise<unknown> =>
      this.hq.client.send({ to: "coy", topic: "sitreps", subject: `Sitrep ${++count}`, body: "No change." });
    for (const unit of this.units) passAll(unit.gateway, "sitreps").catch(ignore);
    this.sitreps = setInterval(() => void sendSitrep().catch(ignore), SITREP_EVERY_MS).unref();
  }

  invitation(): string[] {
    const { home } = this.hq;
    const { address } = this.served!;
    return [
      "Open hq's console:",
      ...consoleLinks(home, address, !isLoopback(address.host)).map((link) => `  ${link}`),
      "",
      'In its outbox, resend "Vehicle returns" with this corrected body, and the message behind it goes through too:',
      "  CREATE TABLE vehicles (name TEXT);",
      `Commands work as well: wilco info --home ${shellWord(home)}`,
      "Ctrl-C ends the demo and removes its files.",
    ];
  }

  async close(): Promise<void> {
    clearInterval(this.sitreps);
    await this.served?.close();
  }

  private async sendMessages(): Promise<void> {
    const { client } = this.hq;
    const [alpha, bravo] = [this.units[0].gateway.client, this.units[1].gateway.client];
    const change = (to: string[], subject: string, body: string): Promise<{ id: string }> =>
      client.send({ to, topic: TOPIC, subject, body });
    await client.settled((await change(["alpha"], "Vehicle table", "CREATE TABLE vehicles (name TEXT);")).id);
    await client.settled((await change(["coy"], "Vehicle returns", "INSERT INTO vehicles VALUES ('C/S 21');")).id);
    await change(["all"], "Fourth troop", "INSERT INTO units (name) VALUES ('4 Troop');");
    await alpha.send({ to: "hq", topic: "reports", subject: "Bridge is out", precedence: "immediate", body: "NK 12" });
    await bravo.send({ to: "hq", topic: "reports", subject: "Fuel state", body: "40%" });
    while ((await client.inbox()).messages.length === 0) await sleep(POLL_MS);
  }

  private async startAgents(): Promise<void> {
    const gateways = [this.hq, ...this.units.map(({ gateway }) => gateway)];
    const [host] = await Promise.all(gateways.map(({ client }) => hostAgents(client, [patrol], { onError: ignore })));
    const start = (name: string, looks: number, ...itinerary: string[]): Promise<string> =>
      host!.start("patrol", name, { params: { looks }, itinerary });
    await start("perimeter", 0, "hq");
    await controlAgent(this.hq.client, await start("east", 30, "hq", "bravo", "charlie")).stop();
    await controlAgent(this.hq.client, await start("south", 2, "hq", "alpha", "bravo")).pause();
    await start("north", 15, "alpha", "bravo", "charlie", "hq");
  }
}

async function passAll({ client }: GatewayProcess, topic: string): Promise<void> {
  for await (const message of client.consume(topic)) await message.pass();
}
