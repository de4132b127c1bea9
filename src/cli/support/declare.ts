import type { Command } from "commander";

type Action<P extends unknown[]> = (...given: P) => Promise<void>;

export const HOME_HELP = "the station's home (default: $WILCO_HOME, else /var/lib/wilco)";
export const JSON_HELP = "print JSON";

export function add(parent: Command, usage: string, description: string, ...examples: string[]): Command {
  return parent
    .command(usage)
    .description(description)
    .option("--home <dir>", HOME_HELP)
    .addHelpText("after", `\nExample:\n${examples.map((example) => `  ${example}`).join("\n")}`)
    .hook("preAction", (command) => {
      command.setOptionValue("home", command.getOptionValue("home") ?? command.optsWithGlobals().home);
    });
}

/** Commander passes a command's arguments and then its options, which is what each command's function takes. */
export function lazy<P extends unknown[]>(load: () => Promise<Action<P>>): Action<P> {
  return async (...given) => (await load())(...given);
}
