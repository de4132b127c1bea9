import { Argument, Option } from "commander";
import { ENTRY_KINDS } from "../../protocol/api/journal-types.js";
import { PRECEDENCES } from "../../protocol/api/types.js";
import { VERSION } from "../gateway/version.js";
import { oneLine } from "../terminal/terminal.js";
import { addNats } from "./adapters/nats-program.js";
import { addSql } from "./adapters/sql-program.js";
import { addTak } from "./adapters/tak-program.js";
import { addAgents } from "./agents/program.js";
import { addFill, addNet } from "./program-net.js";
import { addRadios } from "./program-radios.js";
import { addStore } from "./store/declare.js";
import { duration, header, listenAddress, names, positiveInteger, wholeNumber } from "./support/arguments.js";
import { addApplicationOptions } from "./support/as-application.js";
import { add, Declaration, HOME_HELP } from "./support/declare.js";

const DEFAULT_TOPIC = "messages";

export function createProgram(): Declaration {
  const program = new Declaration("wilco")
    .description("Certified message delivery over slow, lossy radios and IP links.")
    .version(VERSION)
    .option("--home <dir>", HOME_HELP)
    .enablePositionalOptions()
    .configureOutput({ outputError: (text, write) => write(usageError(text)) })
    .addHelpText("after", '\nExample:\n  wilco demo\n\nRun "wilco COMMAND --help" for a command\'s options.');
  addTrials(program.commandsGroup("Trying it:"));
  addSending(program.commandsGroup("Messages:"));
  addRecords(program);
  addJournal(program);
  addEvents(program.commandsGroup("Events:"));
  addAgents(program);
  addOperating(program.commandsGroup("Operating:"));
  addStore(program);
  addConsole(program);
  addCourier(program);
  addRadios(program.commandsGroup("Radios:"));
  addNet(program.commandsGroup("The net:"));
  addFill(program);
  addSql(program.commandsGroup("Adapters:"));
  addTak(program);
  addNats(program);
  addApplicationOptions(program);
  program.commandsGroup("Help:").helpCommand("help [command]", "show a command's options");
  return program;
}

function usageError(text: string): string {
  const sentence = oneLine(
    text
      .trim()
      .replace(/^error: /, "")
      .replaceAll("\n", " "),
  );
  return `${sentence.charAt(0).toUpperCase()}${sentence.slice(1)}${/[.)]$/.test(sentence) ? "" : "."} See --help.\n`;
}

function withBody(command: Declaration): Declaration {
  return command
    .addOption(new Option("--text <text>", "the body").conflicts("file"))
    .option("--file <path>", "take the body from a file, or - for standard input")
    .choice("--as <format>", "how the body arrives (default: bytes with --file, else text)", ["text", "json", "bytes"]);
}

function addTrials(program: Declaration): void {
  add(
    program,
    "demo",
    "run gateways on lossy radio channels, with nothing to set up",
    "wilco demo",
    "wilco demo --console",
  )
    .option("--console", "then keep the net running, with a web console to explore it")
    .addOption(
      new Option("--listen <address>", "PORT or HOST:PORT of that console (default: a free port on 127.0.0.1)")
        .argParser(listenAddress)
        .implies({ console: true }),
    )
    .runs(async () => (await import("../demo/run.js")).runDemo);
  add(
    program,
    "sim <file>",
    "predict delivery times, ages of positions and channel use for a planned net",
    "wilco sim plan.yaml --seed 7",
  )
    .option("--seed <n>", "seed for the channel's losses", wholeNumber)
    .option("--html <file>", "also write a page with the tracks, and channel use and ages over time")
    .reports(async () => (await import("../planner/run.js")).runSim);
}

function addSending(program: Declaration): void {
  const send = add(
    program,
    "send <to...>",
    "send a message to stations, groups or all",
    'wilco send alpha --text "Bridge is out" --wait',
    'wilco send coy --topic maps --file route.png --subject "Route RED" --ttl 2h',
    "echo 'Move now' | wilco send all --precedence flash",
  );
  withBody(send)
    .option("--topic <name>", "the topic", DEFAULT_TOPIC)
    .option("--subject <text>", "what reports call this message")
    .option("--header <name=value>", "a header; repeat it for more", header)
    .option("--reply-to <id>", "the message that this one answers, which must have come here")
    .choice("--precedence <level>", "a higher one overtakes", PRECEDENCES, "routine")
    .option("--unordered", "neither wait for nor hold other messages")
    .option("--ttl <time>", "expire after this long, such as 90s, 15m, 2h or 7d", duration)
    .option("--hold-on-expiry", "if it expires, hold the messages behind it")
    .option("--key <key>", "the same key again sends nothing new")
    .option("--retain", "keep it for replay to other stations")
    .option("--wait", "wait for every verdict, and fail unless all are passes")
    .reports(async () => (await import("./commands/send.js")).send);
  add(
    program,
    "receive",
    "print each message and pass it, or let a command decide",
    "wilco receive",
    "wilco receive --topic reports --exec 'cat >> reports.txt'",
    "wilco receive --topic maps --count 1 --raw > route.png",
  )
    .option("--topic <name>", "the topic", DEFAULT_TOPIC)
    .option("--exec <command>", "run this with the body on standard input; exit 0 passes, anything else fails")
    .option("--count <n>", "stop after this many messages", positiveInteger)
    .addOption(new Option("--raw", "write only the bodies, unchanged, to a file or pipe").conflicts(["json", "exec"]))
    .reports(async () => (await import("./commands/receive.js")).receive, "print JSON, one message a line");
}

function addRecords(program: Declaration): void {
  const records = (): Promise<typeof import("./commands/records.js")> => import("./commands/records.js");
  const amend = (): Promise<typeof import("./commands/amend.js")> => import("./commands/amend.js");
  add(program, "outbox", "list sent messages", "wilco outbox --status fail")
    .choice("--status <status>", "only those with this status", ["pending", "pass", "fail"])
    .option("--topic <name>", "only this topic")
    .option("--to <names>", "only to these stations or groups, separated by commas", names)
    .option("--limit <n>", "list at most this many", positiveInteger)
    .reports(async () => (await records()).outbox);
  add(program, "inbox", "list messages that wait here", "wilco inbox --topic orders")
    .option("--topic <name>", "only this topic")
    .option("--limit <n>", "list at most this many", positiveInteger)
    .reports(async () => (await records()).inbox);
  add(program, "status <id>", "show what became of a message", "wilco status ID").reports(
    async () => (await records()).status,
  );
  withBody(add(program, "resend <id>", "send a failed message again", "wilco resend ID --file fixed.sql --as text"))
    .option("--to <names>", "only to these, separated by commas", names)
    .option("--wait", "wait for every verdict, and fail unless all are passes")
    .reports(async () => (await amend()).resend);
  add(program, "cancel <id>", "give up on a message and release those behind it", "wilco cancel ID --to bravo")
    .option("--to <names>", "only for these, separated by commas", names)
    .reports(async () => (await amend()).cancel);
  add(program, "replay <to...>", "send a topic's retained history", "wilco replay charlie --topic master-data")
    .option("--topic <name>", "the topic", DEFAULT_TOPIC)
    .option("--any-recipient", "also send what was addressed only to others")
    .reports(async () => (await amend()).replay);
  add(program, "forget", "drop a topic's retained history", "wilco forget --topic master-data --before ID")
    .requiredOption("--topic <name>", "the topic")
    .option("--before <id>", "only what was sent before this message")
    .reports(async () => (await amend()).forget);
  add(program, "discard", "drop a message from the inbox, with those behind it", "wilco discard ID")
    .argument("[id]", "the message's id, from wilco inbox")
    .option("--from <names>", "instead, all that need approval from these stations, separated by commas", names)
    .reports(async () => (await amend()).discard);
  add(program, "approve", "let a removed or replaced box's messages be consumed", "wilco approve --from bravo")
    .argument("[id]", "a message's id, from wilco inbox. Those in front of it in its stream go too")
    .option("--from <names>", "instead, all from these stations, separated by commas", names)
    .reports(async () => (await amend()).approve);
}

function addJournal(program: Declaration): void {
  add(
    program,
    "journal",
    "show what was sent, received, decided and ordered here",
    "wilco journal --last 20 --follow",
    "wilco journal --topic fires --csv > fires.csv",
  )
    .option("--topic <name>", "only this topic, or this listener's events")
    .option("--station <name>", "only traffic with this station or group")
    .choice("--kind <kind>", "only entries of this kind", ENTRY_KINDS)
    .option("--id <id>", "only this message")
    .option("--after <cursor>", 'go on from an entry\'s cursor, or from "now"')
    .addOption(new Option("--last <n>", "only the latest entries").argParser(positiveInteger).conflicts("after"))
    .option("--follow", "then show new entries until Ctrl-C")
    .option("--csv", "print CSV, for a spreadsheet")
    .reports(async () => (await import("./commands/journal.js")).journal, "print JSON, one entry a line");
}

function addEvents(program: Declaration): void {
  add(
    program,
    "listen",
    "print events, and pass the unicast ones",
    "wilco listen --types agent,position",
    "wilco listen --name duty-officer --unicast-from '*'",
  )
    .option(
      "--types <names>",
      "multicast events of these types, separated by commas (default: all, if nothing else is chosen)",
      names,
    )
    .option("--sources <names>", "multicast events from these sources, separated by commas", names)
    .option("--name <listener>", "the listener's name (default: a random one)")
    .option("--unicast-from <names>", "take unicast events from these sources, or '*'; needs --name", names)
    .option("--current", "begin with the current values that match")
    .option("--standby <names>", "stations, groups or all that may take it over; needs --unicast-from", names)
    .option("--takeover", "take the name over, at a station where it has lived or that is its standby")
    .option("--count <n>", "stop after this many events", positiveInteger)
    .reports(async () => (await import("./commands/listen.js")).listen, "print JSON, one event a line");
  add(program, "unlisten <listener>", "free the name of a listener here", "wilco unlisten duty-officer").reports(
    async () => (await import("./commands/unlisten.js")).unlisten,
  );
  const emit = add(
    program,
    "emit <type>",
    "emit an event to whoever listens, or to one listener",
    "wilco emit position --source truck-7 --text 'NK 123 456' --replaces position --ttl 1m",
    "wilco emit order.move --to duty-officer --text 'Move to RV' --wait",
  );
  withBody(emit)
    .option("--source <name>", "who emits it", "operator")
    .addOption(
      new Option("--to <listener>", "send it to this listener alone, certified").conflicts([
        "stations",
        "local",
        "replaces",
      ]),
    )
    .option("--stations <names>", "only to these stations or groups, separated by commas", names)
    .addOption(new Option("--local", "only to this station's listeners").conflicts("stations"))
    .option("--replaces <key>", "make it this source's current value for this key, for --ttl (default: 1h)")
    .option("--signed", "with --replaces: sign this value, whatever its turn")
    .choice("--precedence <level>", "a higher one overtakes", PRECEDENCES, "routine")
    .option("--ttl <time>", "expire after this long, such as 90s, 15m, 2h or 7d", duration)
    .option("--key <key>", "the same key again emits nothing new")
    .option("--unordered", "with --to: neither wait for nor hold other events")
    .option("--wait", "with --to: wait for the verdict, and fail unless it is a pass")
    .reports(async () => (await import("./commands/send.js")).emit);
  add(program, "picture", "show the current values that this station holds", "wilco picture --types position --watch")
    .option("--types <names>", "values of these types, separated by commas (default: all, without --sources)", names)
    .option("--sources <names>", "values from these sources, separated by commas", names)
    .option("--watch", "keep it up to date until Ctrl-C")
    .reports(async () => (await import("./commands/picture.js")).picture);
  add(
    program,
    "retract <key>",
    "remove one of this station's current values",
    "wilco retract position --source truck-7",
  )
    .option("--source <name>", "who emitted it", "operator")
    .reports(async () => (await import("./commands/picture.js")).retract);
}

function addOperating(program: Declaration): void {
  add(program, "run", "run this station's gateway in the foreground", "wilco run --home net/hq")
    .option("--require-disk", "refuse a home that is kept in memory, with exit status 78")
    .runs(async () => (await import("./commands/run.js")).run);
  add(program, "info", "show links, neighbours, routes and queues", "wilco info").reports(
    async () => (await import("./commands/info.js")).info,
  );
  add(
    program,
    "doctor",
    "find what is wrong with this station and its links",
    "wilco doctor",
    "wilco doctor --link vhf",
  )
    .option("--link <name>", "only this link (default: all)")
    .option("--for <time>", "the longest to wait on a link, such as 2m (default: from its speed)", duration)
    .option("--passive", "only listen: do not ask the neighbours to answer")
    .reports(async () => (await import("../doctor/doctor.js")).doctor);
  add(program, "reload", "apply a changed wilco.yaml without stopping", "wilco reload").reports(
    async () => (await import("./commands/operating.js")).reload,
  );
  add(program, "ping <stations...>", "show the path to each station, and the round trip", "wilco ping alpha bravo")
    .option("--timeout <time>", "how long to wait for each, such as 30s (default: from the link's speed)", duration)
    .reports(async () => (await import("./commands/operating.js")).ping, "print JSON, one station a line");
  add(
    program,
    "emcon",
    "start or end radio silence, and exit 1 if a link is not silent",
    "wilco emcon on --link hf --announce",
  )
    .addArgument(new Argument("<state>").choices(["on", "off"]))
    .option("--link <name>", "only this link (default: the whole station)")
    .option("--announce", "tell the neighbours first")
    .reports(async () => (await import("./commands/emcon.js")).emcon);
  add(program, "away", "tell the net that this station will be off the air", "wilco away --for 2d", "wilco away --end")
    .addOption(new Option("--for <time>", "for how long, such as 6h or 2d").argParser(duration).conflicts("end"))
    .option("--end", "it is back")
    .reports(async () => (await import("./commands/operating.js")).away);
  add(program, "zeroize", "destroy this station's keys and messages", "wilco zeroize --yes")
    .option("--yes", "do not ask first")
    .runs(async () => (await import("./commands/zeroize.js")).zeroize);
}

function addConsole(program: Declaration): void {
  add(
    program,
    "console",
    "serve a web console for a tablet or laptop",
    "wilco console",
    "wilco console --listen 192.168.1.10:4780",
    "wilco console --link",
  )
    .addOption(
      new Option("--listen <address>", "PORT or HOST:PORT, with TLS off loopback")
        .argParser(listenAddress)
        .default({ host: "127.0.0.1", port: 4780 }, "127.0.0.1:4780"),
    )
    .addOption(new Option("--plain", "plain HTTP, with no TLS, even off loopback").conflicts("tls"))
    .option("--tls", "TLS, even on loopback")
    .option("--allow-host <names>", "further host names that browsers use for this box, separated by commas", names)
    .option("--link", "print the link with the token, and exit")
    .option("--new-token", "replace the token, which signs every browser out, then do as --link")
    .runs(async () => (await import("./commands/console.js")).runConsole);
}

function addCourier(program: Declaration): void {
  const courier = add(program, "courier", "carry messages by hand", "wilco courier export /media/stick");
  add(
    courier,
    "export <path>",
    "write all that is unsettled to a file or folder",
    "wilco courier export /media/stick --to alpha",
  )
    .option("--to <names>", "only for these stations or groups, separated by commas", names)
    .reports(async () => (await import("./commands/courier-export.js")).courierExport);
  add(
    courier,
    "import <paths...>",
    "read courier files, or those in a folder",
    "wilco courier import /media/stick",
  ).reports(async () => (await import("./commands/courier-import.js")).courierImport);
}
