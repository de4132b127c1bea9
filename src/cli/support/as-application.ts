import { Option, type Command } from "commander";

/** The commands that need nothing of a station but a socket, with those under them. */
const COMMANDS = new Set(
  "send receive outbox inbox status resend cancel replay forget listen unlisten emit picture retract agents journal info ping sql tak nats".split(
    " ",
  ),
);
export const GRANT_HELP = "only add what it needs to wilco.yaml, as --application, with its socket in this Unix group";
const NAMES = ["application", "socket"];

/** Gives those commands --application and --socket, before or after their names. Any other command refuses them. */
export function addApplicationOptions(program: Command): void {
  declare(program);
  for (const command of program.commands) if (COMMANDS.has(command.name())) declareBelow(command);
  program.hook("preAction", (_program, command) => {
    const given = command.optsWithGlobals<Record<string, string | undefined>>();
    const [name, other] = NAMES.filter((each) => given[each] !== undefined);
    if (name === undefined) return;
    if (other) throw new Error("Give --application or --socket, and not both.");
    if (!command.options.some((option) => option.name() === name))
      throw new Error(`An application cannot run "${command.name()}". Leave out --${name}.`);
    command.setOptionValue(name, command.getOptionValue(name) ?? given[name]);
  });
}

function declare(command: Command): void {
  command
    .addOption(new Option("--application <name>", "act as this application (default: $WILCO_APPLICATION)"))
    .addOption(new Option("--socket <path>", "use this socket, and no home (default: $WILCO_SOCKET)"));
}

function declareBelow(command: Command): void {
  declare(command);
  command.commands.forEach(declareBelow);
}
