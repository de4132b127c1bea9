import { existsSync } from "node:fs";
import { resolve } from "node:path";
import {
  describeProfile,
  listProfiles,
  SHORT_MESSAGE_BYTES,
  type Figures,
  type ProfileInfo,
  type ProfileSetting,
} from "../../../firmware-bridge/profiles/catalogue.js";
import { profileFiles } from "../../../firmware-bridge/profiles/profile-files.js";
import { TESTED } from "../../../firmware-bridge/profiles/profile-schema.js";
import { orSettingError, SettingError } from "../../../firmware-bridge/settings/setting-error.js";
import { span } from "../../../protocol/api/units.js";
import { inline } from "../../config/yaml-edit.js";
import { table } from "../../terminal/table.js";
import { print, printJson, warn } from "../../terminal/terminal.js";
import type { StationOptions } from "../support/station.js";
import { profileFromHome } from "./assignments.js";

const testedWith = ({ tested }: ProfileInfo): string => (tested ? TESTED[tested] : "not stated");

export async function profileList({ home, json }: StationOptions): Promise<void> {
  const profiles = listProfiles(home);
  if (json) return printJson({ profiles });
  const rows = profiles
    .filter(({ name }, index) => profiles.findIndex((other) => other.name === name) === index)
    .map((each) => [
      each.builtIn ? each.name : `${each.name} *`,
      ...("fault" in each ? ["-", "-", each.fault] : [each.driver, testedWith(each), each.description ?? ""]),
    ]);
  await print(
    ...table([["PROFILE", "DRIVER", "TESTED WITH", "DESCRIPTION"], ...rows]),
    ...(profiles.some(({ builtIn }) => !builtIn) ? ["", `* Your own, in ${resolve(home, "profiles")}.`] : []),
  );
}

export async function profileShow(typed: string, { home, json }: StationOptions): Promise<void> {
  const profile = describeProfile(profileFromHome(typed, home), home);
  if (json) return printJson(profile);
  const { name, description, file, driver, needs, figures, settings } = profile;
  await print(
    ...table([
      ["Profile", description ? `${name}: ${description}` : name],
      ["File", file],
      ["Driver", driver],
      ...(profile.extends.length > 0 ? [["Extends", profile.extends.join(", then ")]] : []),
      ["Tested with", testedWith(profile)],
      ...(needs.length > 0 ? [["A link gives", needs.join(", ")]] : []),
      ...(figures ? figureRows(figures, profile) : [["Airtime", "depends on what the link gives"]]),
    ]),
    "",
    ...table([["SETTING", "VALUE", "FROM", "MEANING"], ...settings.map(settingRow)]),
  );
}

function figureRows(figures: Figures, { values }: ProfileInfo): string[][] {
  const { bitRate, fullFrameBytes, fullFrameMs, shortMessageMs, fullFramesPerHour } = figures;
  const time = (ms: number): string => (ms < 1 ? "under 1 ms" : span(ms));
  const held = bitRate < Number(values.bitRate) ? `, less than the bitRate setting` : "";
  return [
    ["Rate", `${Math.round(bitRate)} bit/s${held}`],
    ["Full frame", `${time(fullFrameMs)} on air for ${fullFrameBytes} bytes`],
    ["Short message", `${time(shortMessageMs)} on air for ${SHORT_MESSAGE_BYTES} bytes with its headers`],
    ...(fullFramesPerHour === undefined
      ? []
      : [["Duty cycle", `${fullFramesPerHour} full frames an hour, sent singly`]]),
  ];
}

function settingRow({ name, value, from, required, description }: ProfileSetting): string[] {
  if (value === undefined) return [name, required ? "needed" : "-", "", description];
  return [name, inline(value), from ? `${from.profile}:${from.line}` : "default", description];
}

export async function profileCheck(given: string[], { home, json }: StationOptions): Promise<void> {
  const profiles = given.length > 0 ? given : profileFiles(home).map(({ file }) => file);
  const results = profiles.map((profile) => {
    const found = orSettingError(() => describeProfile(profileFromHome(profile, home), home));
    if (found instanceof SettingError) {
      const asFile = existsSync(profile) && !profile.includes("/") && !profile.includes(".");
      const fault = found.message + (asFile ? ` For the file, write ./${profile}.` : "");
      return { profile, ok: false as const, fault };
    }
    const { file, driver, needs, figures } = found;
    return { profile, ok: true as const, file, driver, needs, complete: figures !== undefined };
  });
  if (results.some(({ ok }) => !ok)) process.exitCode = 1;
  if (json) return printJson({ profiles: results });
  for (const result of results) {
    if (!result.ok) warn(result.fault);
    else {
      const needs = result.needs.length > 0 ? ` A link must give ${result.needs.join(", ")}.` : "";
      await print(
        `${result.profile} is a good ${result.driver} profile.${needs}${result.complete ? "" : " The rest is checked then."}`,
      );
    }
  }
}
