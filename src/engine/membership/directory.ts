import { Refusal } from "../../../protocol/api/errors.js";
import { EVERYONE, type Roster } from "../../../protocol/roster.js";
import { indexOf, type MemberIndex } from "./member-index.js";

const NAMES_IN_A_HINT = 12;

/** Converts between stations' names, which people use, and their numbers, which go on air. */
export class Directory {
  roster!: Roster;
  private members!: MemberIndex;
  /** Stations that have left the roster. Statuses and messages still name them. */
  readonly former = new Map<number, string>();

  constructor(
    readonly self: number,
    roster: Roster,
  ) {
    this.adopt(roster);
  }

  adopt(roster: Roster): void {
    this.roster = roster;
    this.members = indexOf(roster);
  }

  get size(): number {
    return this.members.byNumber.size;
  }

  has(station: number): boolean {
    return this.members.byNumber.has(station);
  }

  /** The roster version that gave the station its keys. A box with an older roster has been replaced. */
  since(station: number): number {
    return this.members.byNumber.get(station)?.since ?? Infinity;
  }

  /** Whether that version of the roster had this box's keys. */
  listedUsAt(version: number): boolean {
    return version >= this.since(this.self);
  }

  name(station: number): string {
    return this.members.byNumber.get(station)?.name ?? this.former.get(station) ?? `#${station}`;
  }

  station(name: string): number {
    const station = this.members.byName.get(name.toLowerCase())?.number;
    if (station === undefined) throw this.unknown("station", name, [...this.members.byName.keys()]);
    return station;
  }

  /** Returns the stations that these stations, groups or `all` name, each once. A group leaves out this station. */
  resolve(names: readonly string[]): number[] {
    const stations = new Set<number>();
    for (const name of names) for (const station of this.expand(name)) stations.add(station);
    return [...stations];
  }

  /** Returns the names that are groups or `all`. */
  groupsAmong(names: readonly string[]): string[] {
    const groups = names.map((name) => name.toLowerCase()).filter((name) => !this.members.byName.has(name));
    return groups.length > 1 ? [...new Set(groups)] : groups;
  }

  private expand(name: string): number[] {
    const wanted = name.toLowerCase();
    const station = this.members.byName.get(wanted)?.number;
    if (station !== undefined) return [station];
    const { groups } = this.roster;
    const members =
      wanted === EVERYONE ? [...this.members.byNumber.keys()] : groups.find((group) => group.name === wanted)?.members;
    if (members) return members.filter((member) => member !== this.self);
    throw this.unknown("station or group", name, [...groups.map((group) => group.name), ...this.members.byName.keys()]);
  }

  private unknown(what: string, name: string, known: string[]): Refusal {
    const hint = known.slice(0, NAMES_IN_A_HINT).join(", ") + (known.length > NAMES_IN_A_HINT ? " and more" : "");
    return new Refusal("unknown_station", `There is no ${what} "${name}". This net has ${hint}.`);
  }
}
