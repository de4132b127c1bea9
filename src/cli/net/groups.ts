import type { Roster } from "../../../protocol/roster.js";

/** Each group's members by name. */
export function groupsOf({ groups, members }: Roster): Map<string, string[]> {
  const names = new Map(members.map(({ number, name }) => [number, name]));
  return new Map(groups.map((group) => [group.name, group.members.map((number) => names.get(number)!)]));
}
