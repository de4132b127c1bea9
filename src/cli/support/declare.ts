import { Command, Option } from "commander";
import { resolveHome } from "../../home/home.js";

/** Commander passes a command's arguments and then its options, which is what each command's function takes. */
type Load<Given extends unknown[]> = () => Promise<(...given: Given) => Promise<void>>;

export const HOME_HELP = "the station's home (default: $WILCO_HOME, else /var/lib/wilco)";
export const JSON_HELP = "print JSON";

/** A command as `--help` shows it. Its code is loaded only when it runs, which keeps the short ones quick. */
export class Declaration extends Command {
  override createCommand(name?: string): Declaration {
    return new Declaration(name);
  }

  /** Adds an option that takes one of a few words. */
  choice(flags: string, help: string, choices: readonly string[], usual?: string): this {
    return this.addOption(new Option(flags, help).choices(choices).default(usual));
  }

  /** An option that is not given here takes its value from the command above. */
  inherits(name: string): this {
    return this.hook("preAction", () => {
      this.setOptionValue(name, this.getOptionValue(name) ?? this.optsWithGlobals()[name]);
    });
  }

  /** Names the function that does the work. Its options are completed as `StationOptions` describes. */
  runs<Given extends unknown[]>(load: Load<Given>): this {
    return this.action(async (...given) => {
      const options = this.opts<{ home?: string; namedHome?: string }>();
      options.namedHome = options.home;
      options.home = resolveHome(options.home);
      await (
        await load()
      )(...(given as Given));
    });
  }

  /** Like `runs`, for a command that has --json. */
  reports<Given extends unknown[]>(load: Load<Given>, help = JSON_HELP): this {
    return this.option("--json", help).runs(load);
  }
}

/** Declares a subcommand, which takes --home before or after its name. */
export function add(parent: Declaration, usage: string, description: string, ...examples: string[]): Declaration {
  return parent
    .command(usage)
    .description(description)
    .option("--home <dir>", HOME_HELP)
    .addHelpText("after", `\nExample:\n${examples.map((example) => `  ${example}`).join("\n")}`)
    .inherits("home");
}
