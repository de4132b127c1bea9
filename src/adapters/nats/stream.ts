import {
  JetStreamApiError,
  type JetStreamManager,
  type StoredMsg,
  type StreamConfig,
  type StreamInfo,
} from "@nats-io/jetstream";
import { InvalidArgumentError, type NatsConnection } from "@nats-io/transport-node";
import type { Client } from "../../client/index.js";
import type { Surroundings } from "../adapter.js";
import { Hopeless } from "./patience.js";

/** What every part of the bridge works with. */
export interface Site extends Surroundings {
  client: Client;
  nats: NatsConnection;
  manager: JetStreamManager;
  prefix: string;
  station: string;
  replicas?: number;
}

const CLUSTER_REPLICAS = 3;
const MESSAGE_TOO_LARGE = 10054;

/** Whether a publish failed for the message's size, which no retry will change. */
export function isTooLarge(error: unknown): boolean {
  if (error instanceof JetStreamApiError) return error.code === MESSAGE_TOO_LARGE;
  return error instanceof InvalidArgumentError && error.message.includes("max_payload");
}

function covers(pattern: string, root: string): boolean {
  const tokens = pattern.split(".");
  const wanted = root.split(".");
  return tokens.pop() === ">" && tokens.every((token, at) => at < wanted.length && [wanted[at], "*"].includes(token));
}

/** Whichever stream holds the subjects under `PREFIX.STATION.KIND`. One is made if none does. */
export class Stream {
  readonly root: string;
  readonly subjects: string;
  private found: string | undefined;

  constructor(
    readonly site: Site,
    private readonly kind: string,
    private readonly defaults: Partial<StreamConfig> = {},
  ) {
    this.root = `${site.prefix}.${site.station}.${kind}`;
    this.subjects = `${this.root}.>`;
  }

  /** Its present state. Call it for each piece of work, since the stream can be deleted or changed at any time. */
  async open(): Promise<StreamInfo> {
    const { streams } = this.site.manager;
    const known = this.found;
    this.found = undefined;
    const name = known ?? (await streams.names(this.subjects).next())[0];
    const info = await (name === undefined ? this.create() : streams.info(name));
    if (!info.config.subjects?.some((pattern) => covers(pattern, this.root))) {
      if (known) return this.open();
      throw new Hopeless(`The stream ${name} takes only part of ${this.subjects}. Widen it, or use another --prefix.`);
    }
    if (info.config.no_ack) throw new Hopeless(`The stream ${name} acknowledges nothing. Turn its no_ack off.`);
    if (info.cluster && info.config.num_replicas > 1 && !info.cluster.leader)
      throw new Error(`the stream ${info.config.name} has no leader`);
    this.found = info.config.name;
    return info;
  }

  last({ config }: StreamInfo, subject: string): Promise<StoredMsg | null> {
    return this.site.manager.streams.getMessage(config.name, { last_by_subj: subject });
  }

  private async create(): Promise<StreamInfo> {
    const { nats, manager, log, prefix, station } = this.site;
    const name = `${prefix}_${station}_${this.kind}`;
    const replicas = this.site.replicas ?? (nats.info?.cluster ? CLUSTER_REPLICAS : 1);
    const config = { ...this.defaults, name, subjects: [this.subjects], num_replicas: replicas };
    const info = await manager.streams.add(config);
    log.info({ stream: name, replicas }, "created a stream");
    return info;
  }
}
