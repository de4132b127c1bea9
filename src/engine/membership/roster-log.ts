import { sameBytes } from "../../../protocol/fill.js";
import { decodeRoster, encodeRoster, EVERYONE, type Member, type Roster } from "../../../protocol/roster.js";
import { numberOf, stationKey, type Storage, type Table } from "../storage/index.js";
import type { Directory } from "./directory.js";
import { MEMBERSHIP_TABLES } from "./tables.js";

/** Each group's members, with `all` among the groups. */
export const groupsOf = (roster: Roster): Map<string, number[]> =>
  new Map([
    [EVERYONE, roster.members.map(({ number }) => number)],
    ...roster.groups.map(({ name, members }) => [name, members] as const),
  ]);

/** Returns the stations whose box was removed or replaced. */
function retiredBoxes(before: Roster, roster: Roster): Set<number> {
  const keys = new Map(roster.members.map(({ number, sealKey }) => [number, sealKey]));
  const isKept = ({ number, sealKey }: Member): boolean => sameBytes(keys.get(number) ?? new Uint8Array(), sealKey);
  return new Set(before.members.filter((member) => !isKept(member)).map(({ number }) => number));
}

/** Remembers the last roster that the store was updated for, so that an update cut short by a power cut is redone. */
export class RosterLog {
  private readonly reconciled: Table<Uint8Array>;
  private readonly formerNames: Table<string>;
  /** The version of that roster. */
  private version: number;

  constructor(
    storage: Storage,
    private readonly directory: Directory,
  ) {
    this.reconciled = storage.open(MEMBERSHIP_TABLES.reconciled);
    this.formerNames = storage.open(MEMBERSHIP_TABLES.formerNames);
    for (const [key, name] of this.formerNames.entries()) directory.former.set(numberOf(key), name);
    const isNew = !this.reconciled.get("");
    this.version = (isNew ? directory.roster : this.before).version;
    if (isNew) this.finish(directory.roster);
  }

  /** Starts the update for a new roster. Returns the removed and replaced stations, or undefined if it is not new. */
  begin(): Set<number> | undefined {
    if (this.version === this.directory.roster.version) return undefined;
    const { directory, before } = this;
    for (const { number, name } of before.members.filter((member) => !directory.has(member.number))) {
      this.formerNames.put(stationKey(number), name);
      directory.former.set(number, name);
    }
    return retiredBoxes(before, directory.roster);
  }

  /** Returns the stations that have joined each group since the last update. */
  newcomersIn(roster: Roster): Map<string, number[]> {
    const before = groupsOf(this.before);
    const newcomers = new Map<string, number[]>();
    for (const [name, members] of groupsOf(roster)) {
      const had = new Set([...(before.get(name) ?? []), this.directory.self]);
      const joined = members.filter((station) => !had.has(station));
      if (joined.length > 0) newcomers.set(name, joined);
    }
    return newcomers;
  }

  /** Describes what has changed since the last update, with stations by name. */
  changesIn(roster: Roster): Record<string, unknown> {
    const { before } = this;
    const retired = retiredBoxes(before, roster);
    const namesIn = ({ members }: Roster, test: (number: number) => boolean): string[] =>
      members.filter(({ number }) => test(number)).map(({ name }) => name);
    const [had, has] = [before, roster].map(({ members }) => new Set(members.map(({ number }) => number)));
    const [oldGroups, groups] = [groupsOf(before), groupsOf(roster)];
    return {
      version: roster.version,
      added: namesIn(roster, (number) => !had!.has(number)),
      removed: namesIn(before, (number) => !has!.has(number)),
      replaced: namesIn(roster, (number) => retired.has(number)),
      groups: [...new Set([...oldGroups.keys(), ...groups.keys()])].filter(
        (name) => name !== EVERYONE && oldGroups.get(name)?.join() !== groups.get(name)?.join(),
      ),
      rekeyed: roster.keyGeneration !== before.keyGeneration,
    };
  }

  finish(roster: Roster): void {
    this.reconciled.put("", encodeRoster(roster));
    this.version = roster.version;
  }

  private get before(): Roster {
    return decodeRoster(this.reconciled.need(""));
  }
}
