import type { Station } from "../../../src/sim/index.js";
import type { Exercise, Strand } from "../exercise/exercise.js";

/** Promise 7: operators order and lift EMCON, and a listening post notes any frame that breaks it. */
export class Silence implements Strand {
  /** Each "box link" that was ordered silent, and whether its gateway has confirmed it. */
  private readonly orders = new Map<string, { confirmed: boolean }>();
  private readonly found = new Map<string, string>();

  constructor(private readonly exercise: Exercise) {
    const { random, sim } = exercise;
    for (const [link, medium] of Object.entries({ air: sim.air, lan: sim.lan })) {
      medium.capture(({ from, atMs }) => {
        const place = `${from} ${link}`;
        if (this.orders.get(place)?.confirmed && !this.found.has(place))
          this.found.set(place, `promise 7, ${from} at ${(atMs / 1000).toFixed(3)} s: a frame on ${link} under EMCON`);
      });
    }
    exercise.scatter(1, 3, ({ station }) => {
      const link = random.pick([undefined, ...station.links.keys()]);
      this.order(station, link, random.chance(0.5));
      if (random.chance(0.8)) exercise.later(() => this.lift(station, random.pick([link, undefined])));
    });
  }

  heal(): void {
    for (const station of this.exercise.live()) this.lift(station, undefined);
  }

  breaches(): string[] {
    return [...this.found.values()];
  }

  private order(station: Station, link: string | undefined, announce: boolean): void {
    if (!station.powered) return;
    const order = { confirmed: false };
    for (const place of placesOf(station, link)) if (!this.orders.get(place)?.confirmed) this.orders.set(place, order);
    station.connection.request("emcon", { on: true, link, announce }, ({ result }) => (order.confirmed = !!result));
  }

  private lift(station: Station, link: string | undefined): void {
    if (!station.powered) return;
    for (const place of placesOf(station, link)) this.orders.delete(place);
    station.connection.request("emcon", { on: false, link });
  }
}

const placesOf = ({ label, links }: Station, link: string | undefined) =>
  (link ? [link] : [...links.keys()]).map((name) => `${label} ${name}`);
