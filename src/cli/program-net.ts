import { collect, names } from "./support/arguments.js";
import { add, type Declaration, JSON_HELP } from "./support/declare.js";

export function addNet(program: Declaration): void {
  const example = "wilco net create net --stations hq,alpha,bravo --group coy=alpha,bravo";
  const net = add(program, "net", "manage the net", example);
  add(net.commandsGroup("On the authority's machine:"), "create <dir>", "make a home for each station", example)
    .requiredOption("--stations <names>", "the stations, separated by commas", names)
    .option("--group <name=members>", "a group of stations; repeat it for more", collect)
    .reports(async () => (await import("./commands/net-create.js")).netCreate);
  addAmendments(net);
  const roster = (): Promise<typeof import("./commands/net-roster.js")> => import("./commands/net-roster.js");
  add(
    net.commandsGroup("At a station:"),
    "apply <file>",
    "take an update and spread it",
    "wilco net apply roster-2.update",
  ).reports(async () => (await roster()).netApply);
  add(net, "status", "show who has which version of the roster", "wilco net status").reports(
    async () => (await roster()).netStatus,
  );
}

function addAmendments(net: Declaration): void {
  const amend = (): Promise<typeof import("./commands/net-amend.js")> => import("./commands/net-amend.js");
  const signing = (usage: string, description: string, ...examples: string[]): Declaration =>
    add(net, usage, description, ...examples)
      .option("--net <dir>", "the folder that net create made", ".")
      .option("--json", JSON_HELP);
  signing("add <names...>", "add stations, and make a home for each", "wilco net add charlie --group coy")
    .option("--group <names>", "groups that they join, separated by commas", names)
    .runs(async () => (await amend()).netAdd);
  signing("remove <names...>", "shut stations out, and change the net key", "wilco net remove bravo").runs(
    async () => (await amend()).netRemove,
  );
  signing(
    "replace <name>",
    "make keys for a station's new box, and shut the old one out",
    "wilco net replace alpha",
  ).runs(async () => (await amend()).netReplace);
  signing(
    "group <name> [members...]",
    "make, change or delete a group",
    "wilco net group coy alpha,bravo",
    "wilco net group coy --add charlie --remove bravo",
  )
    .option("--add <names>", "stations that join it", names)
    .option("--remove <names>", "stations that leave it", names)
    .option("--delete", "delete the group")
    .runs(async () => (await amend()).netGroup);
  signing("rekey", "change the net key", "wilco net rekey").runs(async () => (await amend()).netRekey);
  signing("update", "write the latest update file again", "wilco net update").runs(
    async () => (await amend()).netUpdate,
  );
}

export function addFill(program: Declaration): void {
  const fill = add(program, "fill", "load or look at a station's keys", "wilco fill show");
  add(fill, "load <file>", "make this box a station", "wilco fill load /media/stick/alpha/fill")
    .option("--force", "set aside another station's or a newer fill, and its store")
    .option("--keep", "do not erase the file from removable media")
    .reports(async () => (await import("./commands/fill-load.js")).fillLoad);
  add(fill, "show [file]", "show whose fill it is and its roster, and no secret", "wilco fill show").reports(
    async () => (await import("./commands/fill-show.js")).fillShow,
  );
}
