import { lchownSync, lstatSync } from "node:fs";
import { userInfo } from "node:os";
import type { ApplicationState } from "../../protocol/api/types.js";
import { serveSocket, type SocketServer } from "../api/server.js";
import type { SessionHost } from "../api/session.js";
import type { Log } from "../common/log.js";
import { orUndefined } from "../common/or-undefined.js";
import type { ApplicationSettings } from "../config/config-applications.js";
import { applicationSocket, clearSocket, letOthersPass, prepareFolder } from "../home/application-folder.js";
import { groupId } from "../home/groups.js";

interface Served {
  server: SocketServer;
  gid: number;
  inode: number;
}

/** Keeps a socket open for each application in wilco.yaml. One that cannot be opened costs only its application. */
export class ApplicationSockets {
  private readonly served = new Map<string, Served>();
  private faults = new Map<string, string | undefined>();

  constructor(
    private readonly home: string,
    private readonly host: SessionHost,
    private readonly log: Log,
  ) {}

  get states(): ApplicationState[] {
    return [...this.faults].map(([name, fault]) => {
      const connections = this.served.get(name)?.server.connections ?? 0;
      return { name, socket: applicationSocket(this.home, name), connections, fault };
    });
  }

  /** An application keeps its connections unless it was removed, or its group has changed. */
  async serve(applications: ReadonlyMap<string, ApplicationSettings>): Promise<void> {
    for (const name of [...this.served.keys()]) if (!applications.has(name)) await this.close(name);
    const faults = new Map<string, string | undefined>();
    for (const [name, { group }] of applications) {
      const fault = await this.open(name, group).catch((error: Error) => explain(name, group, error));
      if (fault) this.log.error({ application: name }, fault);
      faults.set(name, fault ?? undefined);
    }
    this.faults = faults;
  }

  private async open(name: string, group: string | undefined): Promise<undefined> {
    const path = applicationSocket(this.home, name);
    const gid = group === undefined ? process.getgid!() : groupId(group);
    const old = this.served.get(name);
    const isIntact = old?.gid === gid && orUndefined(() => lstatSync(path).ino) === old?.inode;
    if (!isIntact) await this.close(name);
    if (gid === undefined) throw new Error(`This box has no group "${group}"`);
    if (group !== undefined) letOthersPass(this.home);
    prepareFolder(path, gid);
    if (this.served.has(name)) return;
    clearSocket(path);
    const server = await serveSocket({ path, mode: 0o660, admin: false, application: name, host: this.host });
    try {
      lchownSync(path, -1, gid);
      this.served.set(name, { server, gid, inode: lstatSync(path).ino });
    } catch (error) {
      await server.close();
      throw error;
    }
  }

  private async close(name: string): Promise<void> {
    const served = this.served.get(name);
    this.served.delete(name);
    await served?.server.close();
  }
}

function explain(name: string, group: string | undefined, error: NodeJS.ErrnoException): string {
  const start = `The socket of the application "${name}" is not ready`;
  const gid = group === undefined ? undefined : groupId(group);
  if (error.syscall !== "lchown" || gid === undefined || process.getgroups!().includes(gid))
    return `${start}: ${error.message}. Then run "wilco reload".`;
  const user = orUndefined(() => userInfo().username) ?? process.getuid!();
  const cure = `Run "sudo usermod -aG ${group} ${user}", and restart the gateway.`;
  return `${start}, because the gateway's user is not in the group ${group}. ${cure}`;
}
