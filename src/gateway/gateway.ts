import { resolve } from "node:path";
import { createLink, type LinkSettings } from "../../firmware-bridge/families.js";
import type { Link } from "../../firmware-bridge/link/link.js";
import { socketPathFault } from "../../protocol/api/socket-path.js";
import { formatFill } from "../../protocol/fill.js";
import { serveSocket } from "../api/server.js";
import { removeDrafts, writeFileAtomic } from "../common/files.js";
import { readConfig } from "../config/config.js";
import { readFill, stationName } from "../home/fill-file.js";
import { DiskRequired, homeInMemory } from "../home/home-in-memory.js";
import { lockHome } from "../home/home-lock.js";
import { homePaths } from "../home/home.js";
import { zeroizeHome } from "../home/zeroize.js";
import { readDamage } from "../store/damage-report.js";
import { GuardedStore } from "../store/guarded-store.js";
import { systemClock } from "./clock.js";
import { Control } from "./control.js";
import { emconFile, heldFile } from "./emcon-file.js";
import { createLog } from "./log.js";
import { Loop } from "./loop.js";
import { Metrics } from "./metrics.js";
import { serveSystemd } from "./service-manager.js";
import { systemRandom } from "./system-random.js";
import { VERSION } from "./version.js";

export interface Gateway {
  name: string;
  /** Resolves when the gateway has been zeroized. The caller should then stop it. */
  ended: Promise<void>;
  /** Applies wilco.yaml again. A file that is refused is logged, and changes nothing. */
  reload(): Promise<unknown>;
  stop(): Promise<void>;
}

export interface GatewayOptions {
  home: string;
  /** Whether a home that is kept in memory is refused with DiskRequired. Otherwise it is only logged. */
  requireDisk?: boolean;
}

type Closer = () => unknown;

/**
 * Resolves once the sockets accept connections. On failure it closes everything, and throws a line for a technician.
 */
export async function startGateway({ home, requireDisk }: GatewayOptions): Promise<Gateway> {
  const closers: Closer[] = [];
  let stopping: Promise<void> | undefined;
  const stop = (): Promise<void> => (stopping ??= closeInReverse(closers));
  try {
    return { ...(await openStation({ home: resolve(home), requireDisk }, closers)), stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

async function openStation({ home, requireDisk }: GatewayOptions, closers: Closer[]): Promise<Omit<Gateway, "stop">> {
  let end!: () => void;
  const ended = new Promise<void>((resume) => (end = resume));
  const paths = homePaths(home);
  // The fill is also read before the lock is taken, so that a folder that is no home gets a clear error.
  readFill(paths.fill);
  const config = readConfig(paths.config);
  const fault = socketPathFault(paths.socket);
  if (fault) throw new Error(fault);

  const lock = await lockHome(home);
  closers.push(() => lock.release());
  const fill = readFill(paths.fill);
  // Only the holder of the home's lock writes these files, so no other process is writing their drafts.
  removeDrafts(home, (file) => ["fill", "emcon", "emcon.held"].includes(file));
  const name = stationName(fill);
  const log = createLog({ station: name }, config.log.level);
  const inMemory = homeInMemory(home);
  if (inMemory && requireDisk) throw new DiskRequired(`${inMemory.cause} ${inMemory.cure}`);
  if (inMemory) log.warn(`${inMemory.cause} ${inMemory.cure}`);
  const onReplaced = (): void => loop.wake();
  const store = await GuardedStore.open({ path: paths.store, fill, maxBytes: config.store.maxBytes, log, onReplaced });
  closers.push(() => store.close());

  const linkFor = (link: string, settings: LinkSettings): Link =>
    createLink(settings, { warn: (text) => log.warn({ link }, text) });
  const links = new Map([...config.links].map(([link, settings]) => [link, linkFor(link, settings)]));
  const loop = new Loop({
    fill,
    store,
    damage: () => readDamage(paths.store),
    maxStoreBytes: config.store.maxBytes,
    applications: config.applications,
    journal: config.journal,
    relay: config.relay,
    saveFill: (next) => writeFileAtomic(paths.fill, formatFill(next), 0o600),
    zeroize: () => {
      log.warn("zeroizing: this station's keys and store are being destroyed");
      // The gateway ends in a later turn, so that the caller's answer goes out first.
      setImmediate(end);
      return Promise.resolve(zeroizeHome(home));
    },
    links,
    emcon: emconFile(paths.emcon, (text) => log.warn(text)),
    held: heldFile(paths.held, (text) => log.warn(text)),
    clock: systemClock,
    random: systemRandom,
    log,
    version: VERSION,
  });
  closers.push(() => loop.stop().then(() => loop.closeLinks()));
  loop.start();
  const metrics = new Metrics(loop, log);
  closers.push(() => metrics.listenOn(undefined));
  await metrics.listenOn(config.metrics.listen);
  const host = new Control({ configFile: paths.config, config, loop, createLink: linkFor, log, metrics });

  // wilco.sock is opened last, because scripts take it as the sign that the gateway is ready.
  const adminSocket = await serveSocket({ path: paths.adminSocket, mode: 0o600, admin: true, host });
  closers.push(() => adminSocket.close());
  closers.push(() => host.closeApplications());
  await host.serveApplications();
  const socket = await serveSocket({ path: paths.socket, mode: 0o660, admin: false, host });
  closers.push(() => socket.close());

  closers.push(serveSystemd(() => loop.turn(), log));
  if (links.size === 0) log.warn(`${paths.config} has no links, so messages for other stations will wait here.`);
  log.info({ version: VERSION, home }, "gateway is ready");
  return { name, ended, reload: () => host.reload().catch(() => {}) };
}

async function closeInReverse(closers: Closer[]): Promise<void> {
  for (const close of closers.toReversed()) await close();
}
