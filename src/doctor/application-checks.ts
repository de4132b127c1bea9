import { dirname, resolve } from "node:path";
import type { ApplicationState } from "../../protocol/api/types.js";
import { counted } from "../../protocol/api/units.js";
import type { Config } from "../config/config.js";
import { applicationSocket, privatePaths } from "../home/application-folder.js";
import { groupId } from "../home/groups.js";
import { homePaths } from "../home/home.js";
import { groupName, may, READ, statOf, WRITE, type Account } from "./accounts.js";
import { command, fault, note, ok, type Finding, type WilcoCommand } from "./finding.js";

const PASS = 1;

/** A user who is in this group and in no other. */
const memberOf = (gid: number): Account => ({ uid: -1, name: "", groups: [gid] });

const foldersAbove = (path: string): string[] =>
  dirname(path) === path ? [] : [...foldersAbove(dirname(path)), dirname(path)];

/** Whether each application can reach its socket, and nothing else. `states` come from a running gateway. */
export function checkApplications(
  home: string,
  { applications }: Config,
  gatewayUser: Account,
  wilco: WilcoCommand,
  states?: ApplicationState[],
): Finding[] {
  const names = states?.map(({ name }) => name).sort();
  if (names && String(names) !== String([...applications.keys()].sort())) {
    const text = `The gateway's applications (${names.join(", ") || "none"}) are not those in wilco.yaml.`;
    return [fault("not_reloaded", text, wilco("reload"))];
  }
  const gids = new Map(
    [...applications].map(([name, { group }]) => [name, group === undefined ? group : groupId(group)]),
  );
  const sockets = [...gids].flatMap(([name, gid]): Finding[] => {
    const state = states?.find((each) => each.name === name);
    if (state?.fault) return [fault("application", state.fault)];
    if (gid !== undefined && !state && gatewayUser.uid !== 0 && !gatewayUser.groups.includes(gid)) {
      const text = `The gateway's user cannot give the socket of "${name}" to ${groupName(gid)}, because it is not in that group.`;
      return [fault("application", text, command("sudo", "usermod", "-aG", groupName(gid), gatewayUser.name))];
    }
    if (!state) return [];
    const twin = [...gids].find(([other, each]) => other !== name && gid !== undefined && each === gid)?.[0];
    const shared =
      twin && note("application", `"${name}" has the same group as "${twin}", so it can open that one's socket.`);
    const good = ok("application", `"${name}" has its socket, with ${counted(state.connections, "connection")}.`);
    return [checkSocket(resolve(home), name, gid, wilco) ?? (shared || good)];
  });
  return [...sockets, ...checkWideGrants(applications, wilco)];
}

/** The NATS bridge is given every topic while the adapters are alone, and keeps that when an application is added. */
function checkWideGrants(applications: Config["applications"], wilco: WilcoCommand): Finding[] {
  return [...applications].flatMap(([name, { topics, precedence }]) => {
    const others = [...applications.keys()].filter((other) => other !== name).map((other) => `"${other}"`);
    if (!topics.send.includes("*") || others.length === 0) return [];
    const text = `"${name}" may send on every topic, at up to ${precedence}, and so on those of ${others.join(", ")}.`;
    return [
      note("application", text, 'In wilco.yaml, list the topics that it needs in place of "*".', wilco("reload")),
    ];
  });
}

function checkSocket(home: string, name: string, gid: number | undefined, wilco: WilcoCommand): Finding | undefined {
  const socket = applicationSocket(home, name);
  const stats = statOf(socket);
  if (!stats?.isSocket())
    return fault("application", `${socket} is gone, so "${name}" cannot connect.`, wilco("reload"));
  if (gid === undefined) return undefined;
  const [member, members] = [memberOf(gid), `The members of ${groupName(gid)}`];
  const barred = foldersAbove(socket).find((folder) => !may(member, folder, PASS));
  if (barred && !`${barred}/`.startsWith(`${home}/`)) {
    const text = `${members} cannot pass through ${barred}, so "${name}" can connect only from a container that mounts its folder.`;
    return note("application", text, command("sudo", "chmod", "o+x", barred));
  }
  if (barred || !may(member, socket, WRITE))
    return fault("application", `${members} may not open ${socket}, so "${name}" cannot connect.`, wilco("reload"));
  const stationSocket = homePaths(home).socket;
  if (may(member, stationSocket, WRITE) && statOf(stationSocket))
    return note(
      "application",
      `${members} can open wilco.sock too, where no grant applies. Give "${name}" a group of its own.`,
    );
  const open = privatePaths(home).filter((path) => statOf(path) && may(member, path, READ));
  if (open.length === 0) return undefined;
  return fault("application", `${members} can read ${open.join(", ")}.`, command("sudo", "chmod", "go-rwx", ...open));
}
