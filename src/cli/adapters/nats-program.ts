import { InvalidArgumentError } from "commander";
import { collect, names, positiveInteger } from "../support/arguments.js";
import { GRANT_HELP } from "../support/as-application.js";
import { add, type Declaration } from "../support/declare.js";

const MAX_REPLICAS = 5;

function prefix(text: string): string {
  if (!/^[A-Za-z0-9-]{1,32}$/.test(text)) throw new InvalidArgumentError("Give up to 32 letters, digits and hyphens.");
  return text;
}

function replicas(text: string): number {
  if (positiveInteger(text) > MAX_REPLICAS) throw new InvalidArgumentError(`Give 1 to ${MAX_REPLICAS}.`);
  return Number(text);
}

export function addNats(program: Declaration): void {
  add(
    program,
    "nats",
    "bridge messages, statuses and events to NATS JetStream",
    "wilco nats --server nats://127.0.0.1:4222 --topic reports --monitor http://127.0.0.1:8222",
  )
    .option("--server <urls>", "NATS servers, with commas (default: $NATS_URL, else nats://127.0.0.1:4222)", names)
    .option("--topic <topic>", "a topic to publish to NATS; repeat it for more", collect)
    .option("--events <types>", "types of multicast event to publish, with commas, or '*'", names)
    .option("--prefix <word>", "the start of every subject and stream name", prefix, "wilco")
    .option("--replicas <n>", "copies of each stream that it creates (default: 3 on a cluster, else 1)", replicas)
    .option("--monitor <url>", "a lone server's monitoring port, which shows whether it syncs each write")
    .option("--allow-loss-on-power-cut", "start with neither replicas nor a server that syncs each write")
    .option("--allow-loss-at-limits", "use a stream that drops unread messages at its limits of age or size")
    .option("--creds <file>", "a .creds or NKey seed file (default: $NATS_CREDS)")
    .option("--tls-ca <file>", "require TLS, and trust this authority")
    .option("--tls-cert <file>", "require TLS, and show this certificate")
    .option("--tls-key <file>", "the key of --tls-cert")
    .option("--grant [group]", GRANT_HELP)
    .addHelpText("after", "\nA password or token comes from NATS_USER and NATS_PASSWORD, or NATS_TOKEN.")
    .runs(async () => (await import("./nats.js")).nats);
}
