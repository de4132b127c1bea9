import { PRECEDENCES, type Status } from "../../../protocol/api/types.js";
import { bodyOf, TOPIC, type SeededRandom } from "../../../src/sim/index.js";
import type { Formation } from "./layout.js";

/** The applications at every station: they send up, down and across, pass everything, and follow their statuses. */
export class Traffic {
  /** For each message with any, its pending recipients. */
  readonly open = new Map<string, { from: string; pending: string[] }>();
  messages = 0;
  private readonly passes = new Map<string, number>();

  constructor(
    private readonly formation: Formation,
    private readonly random: SeededRandom,
  ) {
    for (const station of formation.stations) {
      station.consume({ window: 8 });
      station.watch({ after: "0", onUpdate: (status) => this.follow(station.name, status) });
    }
  }

  get passed(): number {
    return [...this.passes.values()].reduce((sum, count) => sum + count, 0);
  }

  /** Each conversation has up to three messages, so that there is an order to keep. */
  plan(conversations: number, withinMs: number): void {
    const { random, formation } = this;
    const { corps, commands, brigades, battalions, world } = formation;
    const kinds: (() => [string, string])[] = [
      () => [random.pick(battalions), random.pick(corps.headquarters)],
      () => [random.pick(corps.headquarters), random.pick(battalions)],
      () => [random.pick(battalions), random.pick(battalions)],
      () => [random.pick(random.pick(commands).headquarters), random.pick(brigades).name],
      () => {
        const { subordinates, headquarters } = random.pick(commands);
        return [random.pick(subordinates), random.pick(headquarters)];
      },
    ];
    for (let at = 0; at < conversations; at++) {
      const [from, to] = kinds[at % kinds.length]!();
      const precedence = random.pick([...PRECEDENCES, "routine", "routine"] as const);
      for (let left = random.integer(1, 3); left > 0; left--) {
        world.time.after(random.between(0, withinMs), () => this.send(from, to, precedence));
      }
    }
    for (const from of corps.headquarters) {
      world.time.after(random.between(0, withinMs), () => this.send(from, "all", "priority"));
    }
  }

  /** Operators cancel what waits for a station that will never answer. What it sent, nobody follows any more. */
  writeOff(destroyed: Set<string>): void {
    for (const [id, { from, pending }] of this.open) {
      const to = pending.filter((name) => destroyed.has(name));
      if (destroyed.has(from)) this.open.delete(id);
      else if (to.length > 0) this.formation.world.station(from).connection.request("cancel", { id, to });
    }
  }

  private send(from: string, to: string, precedence: (typeof PRECEDENCES)[number]): void {
    const station = this.formation.world.station(from);
    if (!station.powered) return;
    const body = bodyOf(this.random.bytes(this.random.pick([40, 40, 200, 1200])));
    const subject = `message ${++this.messages}`;
    station.connection.request("send", { to: [to], topic: TOPIC, precedence, subject, body });
  }

  private follow(from: string, { id, recipients }: Status): void {
    const pending = recipients.filter(({ status }) => status === "pending").map(({ name }) => name);
    this.passes.set(id, recipients.filter(({ status }) => status === "pass").length);
    if (pending.length > 0) this.open.set(id, { from, pending });
    else this.open.delete(id);
  }
}
