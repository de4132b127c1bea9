import { dirname } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { LinkSettings } from "../../firmware-bridge/families.js";
import type { Link } from "../../firmware-bridge/link/link.js";
import { isSetupCall, type Call, type SetupMethod } from "../../protocol/api/methods.js";
import { Refusal } from "../../protocol/api/errors.js";
import type { Info } from "../../protocol/api/types.js";
import type { Changes, LinkMeasurement, Reloaded } from "../../protocol/api/link-types.js";
import type { Results } from "../../protocol/api/methods.js";
import type { Answer, Application, Session, SessionHost } from "../api/session.js";
import type { Log } from "../common/log.js";
import { Turns } from "../common/turns.js";
import { readConfig, type Config } from "../config/config.js";
import { adviseLink } from "../config/link-advice.js";
import { checkLinkChange, profileListings, readLink, removeWrittenLink, saveLinkChange } from "../config/link-form.js";
import { listPorts } from "../config/serial-ports.js";
import { ApplicationSockets } from "./application-sockets.js";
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

function changesBetween<Settings>(before: Map<string, Settings>, after: Map<string, Settings>): Changes {
  return {
    added: [...after.keys()].filter((name) => !before.has(name)),
    changed: [...after.keys()].filter(
      (name) => before.has(name) && !isDeepStrictEqual(before.get(name), after.get(name)),
    ),
    removed: [...before.keys()].filter((name) => !after.has(name)),
  };
}

/** Answers the calls that need wilco.yaml, keeps the applications' sockets as it says, and hands the rest to the loop. */
export class Control implements SessionHost {
  private config: Config;
  private readonly reloads = new Turns();
  private readonly sockets: ApplicationSockets;
  private readonly socketChanges = new Turns();
  private readonly deadlinesMs = new WeakMap<Application, number>();
  private isClosed = false;

  constructor(private readonly options: ControlOptions) {
    this.config = options.config;
    this.sockets = new ApplicationSockets(dirname(options.configFile), this, options.log);
  }

  /** Brings the applications' sockets into line with the running settings. */
  serveApplications(): Promise<void> {
    return this.socketChanges.take(() => this.sockets.serve(this.isClosed ? new Map() : this.config.applications));
  }

  closeApplications(): Promise<void> {
    this.isClosed = true;
    return this.serveApplications();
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
      call: (call, answer) => inTurn(() => this.call(session, call, answer, application)),
      close: () => inTurn(() => session.close()),
    };
  }

  /** Reads wilco.yaml again and applies it. If the file is wrong, throws `bad_config` and changes nothing. */
  reload(action = "reload", by?: Application): Promise<Reloaded> {
    return this.reloads.take(async () => {
      const before = this.config;
      const reloaded = await this.apply(this.read());
      // The journal gets only names, because a setting can be a secret.
      const sections = (Object.keys(before) as (keyof Config)[]).filter(
        (section) => !isDeepStrictEqual(before[section], this.config[section]),
      );
      this.options.loop.record(action, { ...reloaded, sections }, by);
      return reloaded;
    });
  }

  private call(session: Session, call: Call, answer: (answer: Answer) => void, by: Application): Promise<void> | void {
    if (performance.now() > (this.deadlinesMs.get(by) ?? Infinity))
      return answer({ refusal: new Refusal("too_late", "The gateway read this too late, so nothing was done.") });
    if (isSetupCall(call)) {
      return this.configure(call, by).then(
        (result) => answer({ result }),
        (error: Error) =>
          answer({ refusal: error instanceof Refusal ? error : new Refusal("internal", error.message) }),
      );
    }
    if (call.method === "info") return session.call(call, (given) => answer(this.completeInfo(given, by.name)));
    if (call.method !== "testLink") return session.call(call, answer);
    const settings = this.config.links.get(call.params.link);
    session.call(call, (given) => {
      if ("refusal" in given || !settings) return answer(given);
      const measured = given.result as LinkMeasurement;
      answer({ result: { ...measured, suggestions: adviseLink(settings, measured) } });
    });
  }

  private completeInfo(answer: Answer, name: string | undefined): Answer {
    if ("refusal" in answer) return answer;
    const info = answer.result as Info;
    const { states } = this.sockets;
    const grant = name === undefined ? undefined : this.config.applications.get(name);
    if (grant)
      info.application = { name: name!, topics: grant.topics, events: grant.events, precedence: grant.precedence };
    if (name === undefined && states.length > 0) info.applications = states;
    return answer;
  }

  private async configure(call: Call<SetupMethod>, by: Application): Promise<Results[SetupMethod]> {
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
        return this.reload(call.method, by);
      case "removeLink":
        removeWrittenLink(home, call.params.link);
        return this.reload(call.method, by);
      case "serialPorts":
        return { ports: listPorts() };
      case "deadline":
        this.deadlinesMs.set(by, performance.now() + call.params.withinMs);
        return {};
      case "reload":
        return this.reload(call.method, by);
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
    const before = this.config;
    const { added, changed, removed } = changesBetween(before.links, config.links);
    this.config = config;
    options.log.level = config.log.level;
    options.loop.grant(config.applications);
    await this.serveApplications();
    await options.metrics.listenOn(config.metrics.listen);
    await options.loop.reconfigure({
      journal: config.journal,
      relay: config.relay,
      maxStoreBytes: config.store.maxBytes,
      removed,
      links: new Map([...added, ...changed].map((name) => [name, options.createLink(name, config.links.get(name)!)])),
    });
    const reloaded: Reloaded = { added, changed, removed };
    if (before.applications.size + config.applications.size > 0) {
      const faults = this.sockets.states.flatMap(({ fault }) => fault ?? []);
      reloaded.applications = { ...changesBetween(before.applications, config.applications), faults };
    }
    options.log.info({ ...reloaded }, "wilco.yaml was reloaded");
    return reloaded;
  }
}
