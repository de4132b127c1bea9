import type { Driver } from "../../../firmware-bridge/families.js";
import { listProfiles, type ProfileInfo } from "../../../firmware-bridge/profiles/catalogue.js";
import { TESTED } from "../../../firmware-bridge/profiles/profile-schema.js";
import type { SettingInfo } from "../../../firmware-bridge/profiles/setting-info.js";
import { inline } from "../../../src/config/yaml-edit.js";

const row = (...cells: string[]) => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
const table = (heads: string[], rows: string[]) =>
  [row(...heads), `|${"---|".repeat(heads.length)}`, ...rows].join("\n");
const code = (text: unknown) => `\`${String(text)}\``;

function valuesOf({ type, minimum, maximum, choices, entry }: SettingInfo): string {
  if (choices) return choices.map(code).join(", ");
  if (minimum !== undefined) return `${minimum} to ${maximum}`;
  if (entry) return "a list";
  return { boolean: "`true`, `false`", object: "a section", number: "a number" }[type] ?? "text";
}

function settingRows(setting: SettingInfo, value: unknown, needed: boolean, prefix = ""): string[] {
  const usual = value === undefined ? (needed ? "needed" : "") : code(inline(value));
  return [
    row(code(prefix + setting.name), usual, valuesOf(setting), setting.description),
    ...(setting.parts ?? []).flatMap((part) => settingRows(part, part.default, false, `${setting.name}.`)),
  ];
}

function tableOf(name: string, profiles: ProfileInfo[]): string {
  if (name === "profiles") {
    const rows = profiles.map(({ name, driver, tested, needs, description }) =>
      row(code(name), description!, `[${driver}](#${driver})`, TESTED[tested!], needs.map(code).join(", ")),
    );
    return table(["Profile", "For", "Driver", "Tested with", "The link must give"], rows);
  }
  const { settings } = profiles.find((profile) => profile.name === (name as Driver))!;
  const rows = settings.flatMap((setting) => settingRows(setting, setting.value, setting.required));
  return table(["Setting", "Default", "Values", "Meaning"], rows);
}

/** The manual with each marked table written afresh. `home` has no profiles of its own. */
export function withTables(manual: string, home: string): string {
  const profiles = listProfiles(home) as ProfileInfo[];
  return manual.replace(
    /<!-- table: (\S+) -->\n.*?<!-- end -->/gs,
    (_, name: string) => `<!-- table: ${name} -->\n\n${tableOf(name, profiles)}\n\n<!-- end -->`,
  );
}
