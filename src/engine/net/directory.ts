import { Refusal } from "../../../protocol/api/errors.js";
import { EVERYONE, type Roster } from "../../../protocol/roster.js";

const NAMES_IN_A_HINT = 12;

/** Names for people, numbers for the air. */
export class Directory {
  private readonly names: Map<number, string>;
  private readonly numbers: Map<string, number>;

  constructor(
    readonly self: number,
    readonly roster: Roster,
  ) {
    this.names = new Map(roster.members.map(({ number, name }) => [number, name]));
    this.numbers = new Map(roster.members.map(({ number, name }) => [name, number]));
  }

  get size(): number {
    return this.names.size;
  }

  has(station: number): boolean {
    return this.names.has(station);
  }

  name(station: number): string {
    return this.names.get(station) ?? `#${station}`;
  }

  station(name: string): number {
    const station = this.numbers.get(name.toLowerCase());
    if (station === undefined) throw this.unknown("station", name, [...this.numbers.keys()]);
    return station;
  }

  /** Stations, groups and `all` as stations, each once. A group leaves out this station. */
  resolve(names: readonly string[]): number[] {
    return [...new Set(names.flatMap((name) => this.expand(name)))];
  }

  private expand(name: string): number[] {
    const wanted = name.toLowerCase();
    const station = this.numbers.get(wanted);
    if (station !== undefined) return [station];
    const { groups } = this.roster;
    const members =
      wanted === EVERYONE ? [...this.names.keys()] : groups.find((group) => group.name === wanted)?.members;
    if (members) return members.filter((member) => member !== this.self);
    throw this.unknown("station or group", name, [...groups.map((group) => group.name), ...this.numbers.keys()]);
  }

  private unknown(what: string, name: string, known: string[]): Refusal {
    const hint = known.slice(0, NAMES_IN_A_HINT).join(", ") + (known.length > NAMES_IN_A_HINT ? " and more" : "");
    return new Refusal("unknown_station", `There is no ${what} "${name}". This net has ${hint}.`);
  }
}
