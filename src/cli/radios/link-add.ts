import { describeProfile } from "../../../firmware-bridge/profiles/catalogue.js";
import { isProfilePath } from "../../../firmware-bridge/profiles/profile-files.js";
import { isUnplaced } from "../../../firmware-bridge/settings/setting-error.js";
import { addLink, checkNewName, configOf, listLinks, writtenLinks } from "../../config/config-edit.js";
import { checkWritable } from "../../config/config-file.js";
import { warn } from "../../terminal/terminal.js";
import type { StationOptions } from "../support/station.js";
import { profileFromHome, readAssignments, splitAssignment, type Assignment } from "./assignments.js";
import { askChanges, askMissing, askName, askOthers, askProfile, askSetting, type Draft } from "./link-interview.js";
import { Questions } from "./questions.js";
import { applyChange } from "./running-gateway.js";

const FLAGS = ["device", "tcp", "listen", "peers", "baud"] as const;
const FLAG_ADVICE: [RegExp, string][] = [
  [/Add "device: .*/, 'Add --device PORT or --tcp HOST:PORT. "wilco link ports" lists the ports.'],
  [/Add "listen: .*/, "Add --listen 0.0.0.0:4700 or the like, or --peers for it to call."],
];

interface AddOptions extends StationOptions, Partial<Record<(typeof FLAGS)[number], string>> {
  profile?: string;
  rig?: string;
  set?: string[];
  replace?: boolean;
}

export async function linkAdd(given: string | undefined, options: AddOptions): Promise<void> {
  const { home } = options;
  // Before any question, so that nobody answers them in vain.
  if (options.replace) writtenLinks(home);
  else listLinks(home);
  checkWritable(configOf(home));
  if (given !== undefined) checkNewName(home, given, options.replace);
  const questions = Questions.possible ? new Questions() : undefined;
  const name = await add(home, given, options, questions).finally(() => questions?.close());
  const saved = `Link ${name} is saved in ${configOf(home)}.`;
  await applyChange(home, name, saved, options.json, `Try it with "wilco link test ${name}".`);
}

async function add(
  home: string,
  given: string | undefined,
  options: AddOptions,
  questions?: Questions,
): Promise<string> {
  const { replace = false } = options;
  const typed = options.profile
    ? profileFromHome(options.profile, home)
    : questions && (await askProfile(questions, home));
  if (!typed) throw new Error('Give --profile, from "wilco profile list". On a terminal this command asks for it.');
  const profile = describeProfile(typed, home);
  const flagged = FLAGS.flatMap((flag): Assignment[] => (options[flag] === undefined ? [] : [[flag, options[flag]]]));
  if (options.rig !== undefined) flagged.push(["rig.address", options.rig]);
  const { fields, notes } = readAssignments(profile.settings, [
    ...flagged,
    ...(options.set ?? []).map(splitAssignment),
  ]);
  const name = given ?? (questions && (await askName(questions, home, replace)));
  if (name === undefined) throw new Error('Give the link a name, as in "wilco link add vhf".');
  const draft: Draft = { home, name, profile, fields };
  if (questions) await askMissing(questions, draft);
  if (questions?.asked) await askOthers(questions, draft);
  for (;;) {
    try {
      addLink(home, name, { profile: isProfilePath(typed) ? typed : profile.name, ...fields }, { replace });
      notes.forEach(warn);
      return name;
    } catch (error) {
      if (!isUnplaced(error)) throw error;
      const missing = profile.settings.find(
        (setting) =>
          setting.name === error.path[2] && setting.value === undefined && !setting.parts && !(setting.name in fields),
      )?.name;
      if (!questions?.asked) throw new Error(inFlags(error.message, missing), { cause: error });
      warn(error.message);
      if (missing) await askSetting(questions, draft, missing);
      else await askChanges(questions, draft, "Settings to change, as name=value");
    }
  }
}

/** The checks advise on what to write in the file. */
function inFlags(sentence: string, missing: string | undefined): string {
  if (FLAGS.some((flag) => flag === missing)) return `${sentence} Give it with --${missing}.`;
  if (missing) return `${sentence} Give it with --set ${missing}=VALUE.`;
  return FLAG_ADVICE.reduce((text, [pattern, advice]) => text.replace(pattern, advice), sentence);
}
