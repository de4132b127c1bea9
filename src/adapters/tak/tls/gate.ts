import { watch } from "node:fs";
import type { ServerOpts } from "node:net";
import { basename } from "node:path";
import { createServer, type SecureContextOptions, type Server, type TLSSocket } from "node:tls";
import type { Log } from "../../../common/log.js";
import { orUndefined } from "../../../common/or-undefined.js";
import type { Enrolled } from "../claims.js";
import { certifyServer } from "../../../tls/certificates.js";
import type { Authority, Enrolment, Enrolments } from "./enrolments.js";

const HANDSHAKE_MS = 10_000;
/** For a disk that does not report changes. */
const CHECK_MS = 1000;

/** TLS that lets in only the devices which are enrolled now. */
export class Gate {
  enrolled: Enrolment[];
  private readonly authority: Authority;
  private changed = (): void => undefined;

  /** Calls `onFault` if it can no longer tell who is enrolled. */
  constructor(
    readonly enrolments: Enrolments,
    private readonly log: Log,
    private readonly onFault: (error: Error) => void,
  ) {
    this.authority = enrolments.authority();
    this.enrolled = enrolments.list();
  }

  admits({ fingerprint }: Enrolled): boolean {
    return this.enrolled.some((each) => each.fingerprint === fingerprint);
  }

  onChange(changed: () => void): void {
    this.changed = changed;
  }

  createServer(options: ServerOpts, serve: (socket: TLSSocket, enrolled: Enrolled) => void): Server {
    const demands = { requestCert: true, rejectUnauthorized: true, handshakeTimeout: HANDSHAKE_MS };
    const server = createServer({ ...options, ...demands, ...this.context() }, (socket) => {
      const { fingerprint256 } = socket.getPeerCertificate();
      this.refresh(server);
      const enrolled = this.enrolled.find(({ fingerprint }) => fingerprint === fingerprint256);
      if (!enrolled) return this.turnAway(socket, "its certificate was revoked");
      socket.disableRenegotiation();
      serve(socket, enrolled);
    });
    server.on("tlsClientError", ({ code, message }: NodeJS.ErrnoException, socket) =>
      this.turnAway(socket, String(socket.authorizationError ?? code ?? message)),
    );
    const { folder, stem } = this.enrolments;
    const checking = setInterval(() => this.refresh(server), CHECK_MS).unref();
    const watcher = orUndefined(() =>
      watch(folder, (_, file) => file?.startsWith(basename(stem)) && this.refresh(server)),
    );
    watcher?.on("error", () => watcher.close()).unref();
    return server.on("close", () => {
      clearInterval(checking);
      watcher?.close();
    });
  }

  /** ATAK does not check the server's name. Other clients look for the one in their package. */
  private context(): SecureContextOptions {
    const hosts = new Set(["localhost", "127.0.0.1", ...this.enrolled.map(({ host }) => host)]);
    return { ...certifyServer(this.authority.serverKey, [...hosts], this.authority), ca: this.authority.cert };
  }

  private refresh(server: Server): void {
    const before = this.enrolled;
    try {
      this.enrolled = this.enrolments.list();
    } catch (error) {
      this.enrolled = [];
      this.onFault(error as Error);
    }
    this.changed();
    if (this.enrolled.some(({ host }) => !before.some((each) => each.host === host)))
      server.setSecureContext(this.context());
  }

  private turnAway(socket: TLSSocket, reason: string): void {
    const client = socket.remoteAddress;
    socket.destroy();
    this.log.warn({ client, reason }, 'a client was turned away: it needs TLS and a package from "wilco tak enrol"');
  }
}
