import { Command } from "commander";

/** Commander passes a command's arguments and then its options, which is what each command's function takes. */
type Load<Given extends unknown[]> = () => Promise<(...given: Given) => Promise<void>>;

export const HOME_HELP = "the station's home (default: $WILCO_HOME, else /var/lib/wilco)";
export const JSON_HELP = "print JSON";

/** A command as `--help` shows it. Its code is loaded only when it runs, which keeps the short ones quick. */
export class Declaration extends Command {
  override createCommand(name?: string): Declaration {
    return new Declaration(name);
  }

  /** Declares a subcommand, which takes --home before or after its name. */
  add(usage: string, description: string, ...examples: string[]): Declaration {
    return this.command(usage)
      .description(description)
      .option("--home <dir>", HOME_HELP)
      .addHelpText("after", `\nExample:\n${examples.map((example) => `  ${example}`).join("\n")}`)
      .inherits("home");
  }

  /** An option that is not given here takes its value from the command above. */
  inherits(name: string): this {
    return this.hook("preAction", () => {
      this.setOptionValue(name, this.getOptionValue(name) ?? this.optsWithGlobals()[name]);
    });
  }

  runs<Given extends unknown[]>(load: Load<Given>): this {
    return this.action(async (...given) => (await load())(...(given as Given)));
  }

  /** Like `runs`, for a command that has --json. */
  reports<Given extends unknown[]>(load: Load<Given>, help = JSON_HELP): this {
    return this.option("--json", help).runs(load);
  }
}
