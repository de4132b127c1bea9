import { collect, duration, names } from "./support/arguments.js";
import { add, type Declaration } from "./support/declare.js";

export function addRadios(program: Declaration): void {
  addLinks(add(program, "link", "attach, test and watch radios and IP links", "wilco link list"));
  addProfiles(add(program, "profile", "list, show and check kinds of radio", "wilco profile list"));
}

function addLinks(link: Declaration): void {
  add(
    link,
    "add [name]",
    "attach a radio or an IP network; on a terminal it asks for what is left out",
    "wilco link add",
    "wilco link add vhf --profile kiss --device /dev/ttyUSB0 --baud 38400 --set bitRate=9600",
    "wilco link add hf --profile hf-110-short --device /dev/ttyUSB0 --rig 127.0.0.1:4532 --set rig.frequencyHz=7100000",
    "wilco link add lan --profile udp --listen 0.0.0.0:4700 --peers 192.0.2.11:4700",
  )
    .option("--profile <name>", 'a name from "wilco profile list", or a file')
    .option("--device <port>", "the serial port; saved under its stable name if it has one")
    .option("--tcp <host:port>", "a modem on the network, in place of --device")
    .option("--listen <host:port>", "this box's address on an IP network")
    .option("--peers <list>", "the other stations' addresses, with commas between", (text, earlier?: string) =>
      earlier === undefined ? text : `${earlier},${text}`,
    )
    .option("--baud <speed>", "speed of the serial port")
    .option("--rig <host:port>", "Hamlib's rigctld, to key or tune the radio behind the modem")
    .option("--set <name=value>", 'any setting from "wilco profile show"; can be repeated', collect)
    .option("--replace", "replace a link of this name")
    .reports(async () => (await import("./radios/link-add.js")).linkAdd);
  add(
    link,
    "set <link> [name=value...]",
    "change a link's settings",
    "wilco link set vhf keyUpMs=400 dutyCycle.percent=10",
    "wilco link set vhf --unset keyUpMs",
  )
    .option("--unset <names>", "go back to the profile's value", names)
    .reports(async () => (await import("./radios/link-edit.js")).linkSet);
  add(link, "remove <link>", "take a link out of wilco.yaml", "wilco link remove vhf").reports(
    async () => (await import("./radios/link-edit.js")).linkRemove,
  );
  add(link, "list", "list the links, and their state if a gateway runs", "wilco link list").reports(
    async () => (await import("./radios/link-list.js")).linkList,
  );
  add(link, "ports", "list this box's serial ports by their stable names", "wilco link ports").reports(
    async () => (await import("./radios/link-list.js")).linkPorts,
  );
  add(
    link,
    "test <link> [stations...]",
    "measure the way to each neighbour, and suggest settings",
    "wilco link test vhf hq",
  )
    .option("--for <time>", "how long to test each, such as 2m (default: 30s on a radio)", duration)
    .reports(async () => (await import("./radios/link-test.js")).linkTest, "print JSON, one station a line");
  add(link, "monitor <link>", "show each frame's header, and transmit nothing", "wilco link monitor vhf")
    .option("--for <time>", "stop after this long, such as 30s (default: until Ctrl-C)", duration)
    .reports(async () => (await import("./radios/link-monitor.js")).linkMonitor, "print JSON, one frame a line");
}

function addProfiles(profile: Declaration): void {
  add(profile, "list", "list the built-in profiles and those in the home", "wilco profile list").reports(
    async () => (await import("./radios/profile.js")).profileList,
  );
  add(
    profile,
    "show <profile>",
    "show each value, its source and meaning, and airtimes",
    "wilco profile show kiss",
  ).reports(async () => (await import("./radios/profile.js")).profileShow);
  add(
    profile,
    "check [profiles...]",
    "check profiles, by name or file (default: all)",
    "wilco profile check ./my.yaml",
  ).reports(async () => (await import("./radios/profile.js")).profileCheck);
}
