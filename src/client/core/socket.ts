import { once } from "node:events";
import { existsSync, statSync } from "node:fs";
import { createConnection, type Socket } from "node:net";
import { join, resolve } from "node:path";
import { socketPathFault } from "../../../protocol/api/socket-path.js";
import { orUndefined } from "../../common/or-undefined.js";
import { WilcoError } from "./errors.js";
import type { ConnectOptions } from "./types.js";

/** The absolute path of the socket that these options name. An option wins over a variable. */
export function socketOf({ home, application, admin, path, socket = path }: ConnectOptions = {}): string {
  const { WILCO_HOME, WILCO_APPLICATION, WILCO_SOCKET } = process.env;
  if (application !== undefined && (admin || socket !== undefined))
    throw new WilcoError("invalid_params", `Give "application" or "${admin ? "admin" : "socket"}", and not both.`);
  if (socket !== undefined) return resolve(socket);
  const folder = resolve(home ?? (WILCO_HOME || "/var/lib/wilco"));
  if (admin) return join(folder, "admin.sock");
  if (WILCO_SOCKET && home === undefined && application === undefined) return resolve(WILCO_SOCKET);
  const name = application ?? (WILCO_APPLICATION || undefined);
  if (name === undefined) return join(folder, "wilco.sock");
  // A path in place of a name could lead to wilco.sock, where no grant applies.
  if (!/^\w[\w.-]*$/.test(name))
    throw new WilcoError("invalid_params", `${JSON.stringify(name)} is not an application's name, such as "fires".`);
  return join(folder, "apps", name, "wilco.sock");
}

/** The application whose socket has this path in a home. */
export const applicationAt = (path: string): string | undefined => /\/apps\/([^/]+)\/wilco\.sock$/.exec(path)?.[1];

/** A killed gateway leaves all its sockets, so one that is missing beside wilco.sock was never made. */
export const isUnknownApplication = (path: string): boolean =>
  applicationAt(path) !== undefined && isMissing(path) && existsSync(resolve(path, "../../../wilco.sock"));

/** A file in a folder that this user may not enter does not count as missing. */
const isMissing = (path: string): boolean => orUndefined(() => !statSync(path, { throwIfNoEntry: false })) ?? false;

/** Throws `no_gateway`, saying what to do. */
export async function dial(path: string): Promise<Socket> {
  const fault = socketPathFault(path);
  if (fault) throw new WilcoError("no_gateway", fault);
  const socket = createConnection({ path });
  try {
    await once(socket, "connect");
    return socket;
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    throw new WilcoError("no_gateway", explain(path, code ?? message), { cause: error });
  }
}

function explain(path: string, cause: string): string {
  const application = applicationAt(path);
  if (cause === "EACCES") {
    const group = application ? `the "group" that wilco.yaml gives ${application}` : "the group that owns it";
    return `This user may not open ${path}. It must be in ${group}, and able to enter each folder above the socket.`;
  }
  if (cause !== "ENOENT" && cause !== "ECONNREFUSED") return `The gateway at ${path} cannot be reached (${cause}).`;
  if (isUnknownApplication(path))
    return `The station at ${resolve(path, "../../..")} has no application "${application}". Add it under "applications" in wilco.yaml, and run "wilco reload". If it is there, "wilco info" says why it has no socket.`;
  const advice = application
    ? `and check that wilco.yaml has the application "${application}"`
    : "or name another home";
  return `No gateway is running at ${path}. Start one with "wilco run", ${advice}.`;
}
