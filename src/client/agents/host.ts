import { randomInt } from "node:crypto";
import { WilcoError } from "../core/errors.js";
import type { Client, Listener, ListenOptions, Subscription } from "../core/types.js";
import { checkStation, type Place } from "./place.js";
import { Runner } from "./runner.js";
import type { AgentHost, AnyAgentKind, HostOptions, StartOptions } from "./types.js";
import { isLuggage, isObject, newStart, ROLL_CALL, type Luggage } from "./vocabulary.js";

type Arrivals = Subscription<{ listener: string }>;

/** Runs agents of these kinds at the client's station: those started here, and those that arrive or are waiting. */
export async function hostAgents(
  client: Client,
  kinds: readonly AnyAgentKind[],
  options: HostOptions = {},
): Promise<AgentHost> {
  for (const { name } of kinds) {
    if (!/^[^/]+$/.test(name) || kinds.filter((kind) => kind.name === name).length > 1)
      throw new WilcoError("invalid_params", `"${name}" cannot name a kind: each needs its own name, with no slash.`);
  }
  const { name, stations } = await client.info();
  const host = new Host(client, name, stations, kinds, options);
  await host.open();
  return host;
}

class Host implements AgentHost, Place {
  private readonly runners = new Set<Runner>();
  private readonly arrivals: Arrivals[] = [];
  private readonly closing = new AbortController();

  constructor(
    readonly client: Client,
    readonly station: string,
    public stations: readonly string[],
    private readonly kinds: readonly AnyAgentKind[],
    private readonly options: HostOptions,
  ) {}

  async open(): Promise<void> {
    for (const { name } of this.kinds) this.arrivals.push(this.client.host(`${name}/`));
    try {
      await Promise.all(this.arrivals.map(({ ready }) => ready));
    } catch (error) {
      await this.close();
      throw error;
    }
    this.arrivals.forEach((arrivals, index) => {
      this.welcome(arrivals).catch((error: Error) => this.complain(error, `${this.kinds[index]!.name}/`));
    });
  }

  async start(kindName: string, shortName: string, options: StartOptions = {}, parent?: string): Promise<string> {
    const { params = {}, memory = {}, itinerary = [this.station], standby = [], takeover } = options;
    const kind = this.kindNamed(kindName);
    const name = `${kindName}/${shortName}`;
    if (itinerary.length === 0) throw new WilcoError("invalid_params", "An itinerary needs at least one station.");
    if (!isObject(params) || !isObject(memory))
      throw new WilcoError("invalid_params", "An agent's params and memory must be objects.");
    kind.checkParams?.(params);
    const copies = structuredClone({ params, memory, itinerary: [...itinerary] });
    this.stations = (await this.client.info()).stations;
    for (const station of itinerary) checkStation(this, station);
    const listener = await this.listen(kind, name, { standby, takeover, instance: randomInt(1, 2 ** 32) });
    const luggage: Luggage = { mode: "running", stop: 0, vocal: true, parent, ...copies, ...newStart() };
    this.run(new Runner(this, kind, name, listener, luggage), "started");
    return name;
  }

  async recover(name: string): Promise<void> {
    const { station } = await this.client.locate(name);
    if (station !== this.station) throw new WilcoError("listener_exists", `"${name}" is at ${station}.`);
    // Its count goes back to what it arrived with, so its events need another `startId`.
    await this.adopt(name, newStart());
  }

  async close(): Promise<void> {
    this.closing.abort();
    await Promise.all([...this.arrivals, ...this.runners].map((each) => each.close()));
  }

  private async welcome(arrivals: Arrivals): Promise<void> {
    for await (const { listener } of arrivals) {
      await this.adopt(listener).catch((error: Error) => {
        // Another host at this station was quicker.
        if (!(error instanceof WilcoError && error.code === "listener_exists")) this.complain(error, listener);
      });
    }
  }

  private async adopt(name: string, changes: Partial<Luggage> = {}): Promise<void> {
    const kind = this.kindNamed(name.split("/", 1)[0]!);
    this.stations = (await this.client.info()).stations;
    const listener = await this.listen(kind, name);
    const { state, movingTo } = listener;
    if (movingTo !== undefined) return listener.migrate(movingTo, state);
    const carried: unknown = state;
    // An agent that release 0.3.0 sent on its way has no `startId`.
    if (isLuggage(carried))
      return this.run(new Runner(this, kind, name, listener, { ...newStart(), ...carried, ...changes }), "arrived");
    await listener.close();
    throw new WilcoError("invalid_params", `"${name}" brought no agent's state here. Start it again.`);
  }

  private async listen(kind: AnyAgentKind, name: string, options: ListenOptions = {}): Promise<Listener> {
    this.checkOpen();
    const types = [ROLL_CALL, ...Object.keys(kind.events ?? {})];
    // A gateway that has restarted has lost its picture.
    const onReconnect = (): void => [...this.runners].find((runner) => runner.name === name)?.renew();
    const listener = this.client.listen(name, { ...options, types, unicastFrom: ["*"], window: 1, onReconnect });
    await listener.ready;
    if (this.closing.signal.aborted) await listener.close();
    this.checkOpen();
    return listener;
  }

  private run(runner: Runner, opening: "started" | "arrived"): void {
    this.runners.add(runner);
    void runner
      .run(opening)
      .catch((error: Error) => this.complain(error, runner.name))
      .finally(() => this.runners.delete(runner));
  }

  private kindNamed(name: string): AnyAgentKind {
    const kind = this.kinds.find((each) => each.name === name);
    if (!kind) throw new WilcoError("invalid_params", `This host has no kind of agent "${name}".`);
    return kind;
  }

  private checkOpen(): void {
    if (this.closing.signal.aborted) throw new WilcoError("closed", "The host was closed.");
  }

  private complain(error: Error, agent: string): void {
    if (this.closing.signal.aborted || (error instanceof WilcoError && error.code === "closed")) return;
    if (this.options.onError) this.options.onError(error, agent);
    else process.emitWarning(`${JSON.stringify(agent)} is no longer hosted here: ${JSON.stringify(error.message)}`);
  }
}
