import type { Status } from "../../../protocol/api/types.js";
import { Roamer } from "../sim/roamer.js";
import type { Exercise, Strand } from "../exercise/exercise.js";
import { between, Losses } from "../oracle/losses.js";
import { Sentries } from "./sentries.js";

const LISTENER = "sentinel";

/**
 * Promise 9: unicast events between a listener and a source that both move, and from a source that stays.
 * They keep to stations whose stores survive, since a listener that loses its store needs a takeover.
 */
export class Travels implements Strand {
  private readonly listener: Roamer;
  private readonly sources: Roamer[];
  private readonly sentries: Sentries;

  constructor(private readonly exercise: Exercise) {
    const { random, sim, sheltered, orders } = exercise;
    const stations = exercise.live();
    const exposed = orders.mishaps?.length ? random.integer(1, stations.length - 2) : 0;
    for (let left = exposed; left > 0; left--) stations.splice(random.integer(0, stations.length - 1), 1);
    for (const { name } of stations) sheltered.add(name);
    const roamer = (name: string, window?: number) =>
      new Roamer(name, sim.world, random.pick(stations), random.fork(name), window);
    this.listener = roamer(LISTENER, random.pick([1, 8]));
    this.sources = ["boss", "clerk"].slice(random.integer(0, 1)).map((name) => roamer(name));
    this.sentries = new Sentries(exercise, LISTENER);
    exercise.scatter(2, 8, () => random.pick(this.sources).emit(this.listener.name));
    exercise.scatter(1, 4, () => this.listener.move(random.pick(stations)));
    exercise.scatter(0, 2, () => this.sources[0]!.move(random.pick(stations)));
    exercise.scatter(0, 2, () => random.pick([this.listener, ...this.sources]).crash());
  }

  settled(): boolean {
    return [this.listener, ...this.sources].every(({ idle }) => idle);
  }

  breaches(): string[] {
    const { listener, sources } = this;
    return [
      ...(this.settled() ? [] : ["a move or an emit never finished"]),
      ...listener.judge(sources),
      ...this.sentries.complaints(),
      ...this.statusComplaints(),
    ].map((complaint) => `promise 9: ${complaint}`);
  }

  /** No event shows pass before its listener has said so, and each shows pass in the end. */
  private statusComplaints(): string[] {
    const complaints: string[] = [];
    const passedAtMs = new Map<string, number>();
    const latest = new Map<string, Status>();
    const losses = new Losses(this.exercise.history, this.exercise.layout.net);
    for (const entry of this.exercise.history) {
      if (entry.kind === "call" && entry.call.method === "pass" && !passedAtMs.has(entry.call.params.id))
        passedAtMs.set(entry.call.params.id, entry.atMs);
      if (entry.kind !== "notification" || entry.notification.method !== "status") continue;
      const status = entry.notification.params;
      latest.set(status.id, status);
      if (status.source && status.recipients[0]!.status === "pass" && !passedAtMs.has(status.id))
        complaints.push(`${status.id} shows a pass that its listener never gave`);
    }
    for (const { id, text, station } of this.sources.flatMap(({ sent }) => sent)) {
      const last = latest.get(id)?.recipients[0];
      // A full store may let a settled status go while nobody is watching.
      const madeWay = passedAtMs.has(id) && losses.wasShortOfRoom(station.name, between(passedAtMs.get(id)!, Infinity));
      if (last?.status !== "pass" && !(madeWay && last?.status !== "fail"))
        complaints.push(`${text} from ${station.name} is ${JSON.stringify(last)}`);
    }
    return complaints;
  }
}
