import { dirname } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { LinkSettings } from "../../firmware-bridge/families.js";
import type { Link } from "../../firmware-bridge/link/link.js";
import { isSetupCall, type Call, type SetupMethod } from "../../protocol/api/methods.js";
import { Refusal } from "../../protocol/api/errors.js";
import type { LinkMeasurement, Reloaded } from "../../protocol/api/link-types.js";
import type { Results } from "../../protocol/api/methods.js";
import type { Answer, Application, Session, SessionHost } from "../api/session.js";
import type { Log } from "../common/log.js";
import { Turns } from "../common/turns.js";
import { readConfig, type Config } from "../config/config.js";
import { adviseLink } from "../config/link-advice.js";
import { checkLinkChange, profileListings, readLink, saveLinkChange } from "../config/link-form.js";
import type { Loop } from "./loop.js";
import type { Metrics } from "./metrics.js";

export interface ControlOptions {
  configFile: string;
  config: Config;
  loop: Loop;
  createLink(name: string, settings: LinkSettings): Link;
  log: Log & { level: string };
  metrics: Metrics;
}

/** Answers the calls that need wilco.yaml, and hands the rest to the loop. */
export class Control implements SessionHost {
  private config: Config;
  private readonly reloads = new Turns();

  constructor(private readonly options: ControlOptions) {
    this.config = options.config;
  }

  open(application: Application): Session {
    const session = this.options.loop.open(application);
    // Calls take effect in the order sent, so those behind a reload wait for it.
    let ahead: Promise<void> | undefined;
    const inTurn = (act: () => Promise<void> | void): void => {
      const acting = ahead ? ahead.then(act) : act();
      if (!acting) return;
      const turn: Promise<void> = acting.then(() => {
        if (ahead === turn) ahead = undefined;
      });
      ahead = turn;
    };
    return {
      call: (call, answer) => inTurn(() => this.call(session, call, answer)),
      close: () => inTurn(() => session.close()),
    };
  }

  /** Reads wilco.yaml again and applies it. If the file is wrong, throws `bad_config` and changes nothing. */
  reload(): Promise<Reloaded> {
    return this.reloads.take(() => this.apply(this.read()));
  }

  private call(session: Session, call: Call, answer: (answer: Answer) => void): Promise<void> | void {
    if (isSetupCall(call)) {
      return this.configure(call).then(
        (result) => answer({ result }),
        (error: Error) =>
          answer({ refusal: error instanceof Refusal ? error : new Refusal("internal", error.message) }),
      );
    }
    if (call.method !== "testLink") return session.call(call, answer);
    const settings = this.config.links.get(call.params.link);
    session.call(call, (given) => {
      if ("refusal" in given || !settings) return answer(given);
      const measured = given.result as LinkMeasurement;
      answer({ result: { ...measured, suggestions: adviseLink(settings, measured) } });
    });
  }

  private async configure(call: Call<SetupMethod>): Promise<Results[SetupMethod]> {
    const home = dirname(this.options.configFile);
    switch (call.method) {
      case "profiles":
        return { profiles: await profileListings(home) };
      case "linkSettings":
        return readLink(home, call.params.link);
      case "checkLink":
        return checkLinkChange(home, call.params);
      case "saveLink":
        saveLinkChange(home, call.params);
        return this.reload();
      case "reload":
        return this.reload();
    }
  }

  private read(): Config {
    try {
      return readConfig(this.options.configFile);
    } catch (error) {
      const refusal = new Refusal("bad_config", `${(error as Error).message} The running settings stay.`);
      this.options.log.error({}, `wilco.yaml was refused: ${refusal.message}`);
      throw refusal;
    }
  }

  private async apply(config: Config): Promise<Reloaded> {
    const { options } = this;
    const [before, after] = [this.config.links, config.links];
    const added = [...after.keys()].filter((name) => !before.has(name));
    const removed = [...before.keys()].filter((name) => !after.has(name));
    const changed = [...after.keys()].filter(
      (name) => before.has(name) && !isDeepStrictEqual(before.get(name), after.get(name)),
    );
    this.config = config;
    options.log.level = config.log.level;
    options.loop.grant(config.applications);
    await options.metrics.listenOn(config.metrics.listen);
    await options.loop.reconfigure({
      relay: config.relay,
      maxStoreBytes: config.store.maxBytes,
      removed,
      links: new Map([...added, ...changed].map((name) => [name, options.createLink(name, after.get(name)!)])),
    });
    options.log.info({ added, changed, removed }, "wilco.yaml was reloaded");
    return { added, changed, removed };
  }
}
