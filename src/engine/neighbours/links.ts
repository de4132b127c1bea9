import type { LinkTraits } from "../../../protocol/airtime.js";
import { LinkLoss } from "./loss.js";
import { Neighbour } from "./neighbour.js";

/** After this many unanswered bursts in a row, another link is tried. */
const FAILING = 2;

/** One link as routing sees it. `traits` is set while it is up. */
export class LinkView {
  traits: LinkTraits | undefined;
  emcon = false;
  /** Its duty cycle is used up for now. */
  resting = false;
  /** When other stations were last competing for it. */
  crowdedAtMs = -Infinity;
  readonly neighbours = new Map<number, Neighbour>();
  /** Those that are heard, hear us and answer. */
  readonly usable = new Set<Neighbour>();

  /** How many stations have been heard or called here lately. */
  crowd = 0;
  readonly loss = new LinkLoss();

  constructor(readonly name: string) {}

  /** Only for reading: a station that is no neighbour does not become one. */
  about(station: number): Neighbour {
    return this.neighbours.get(station) ?? new Neighbour(station, this.loss);
  }

  /** For a station that is heard or called here. */
  ensureNeighbour(station: number): Neighbour {
    let neighbour = this.neighbours.get(station);
    if (!neighbour) this.neighbours.set(station, (neighbour = new Neighbour(station, this.loss)));
    return neighbour;
  }

  forget(station: number): void {
    this.neighbours.delete(station);
    this.loss.forget(station);
  }

  /** Whether every neighbour that we have heard says that it hears these stations. */
  allHear(stations: readonly number[]): boolean {
    return [...this.neighbours.values()].every(
      ({ station, heardAtMs, report }) =>
        heardAtMs === undefined || stations.every((other) => other === station || report?.hears?.has(other)),
    );
  }
}

/** Which links carry the traffic for a neighbour. */
export class Links {
  all: readonly LinkView[] = [];

  /** Those that are up and may transmit. */
  get open(): LinkView[] {
    return this.all.filter(({ traits, emcon }) => traits && !emcon);
  }

  /** The fastest link on which the station has been heard and still answers, else the fastest yet to fail. */
  best(station: number): LinkView | undefined {
    const merit = (link: LinkView): number => {
      const neighbour = link.neighbours.get(station);
      if (!link.traits || link.emcon || (neighbour?.failures ?? 0) >= FAILING) return 0;
      if (neighbour?.silent) return 1;
      return link.traits.bitRate + (neighbour?.heardAtMs === undefined ? 0 : 2 ** 40);
    };
    let best: LinkView | undefined;
    for (const link of this.all) if (merit(link) > (best ? merit(best) : 0)) best = link;
    return best;
  }

  /** A faster link keeps trying beside the best one, so that it takes over when it works again. */
  serves(link: LinkView, station: number): boolean {
    if (this.all.length === 1) return true;
    const best = this.best(station);
    if (best === undefined || best === link || best.neighbours.get(station)?.silent) return true;
    return (link.traits?.bitRate ?? 0) > (best.traits?.bitRate ?? 0);
  }
}
