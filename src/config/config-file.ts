import { accessSync, constants, realpathSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { type Fields } from "../../firmware-bridge/settings/fields.js";
import { FileError } from "../../firmware-bridge/settings/setting-error.js";
import { readText } from "../../firmware-bridge/settings/yaml-file.js";
import { writeFileAtomic } from "../common/files.js";
import { orUndefined } from "../common/or-undefined.js";
import { editYaml } from "./yaml-edit.js";

/** Rewrites wilco.yaml so that it holds `wanted`. The file keeps its comments, BOM, line ends, mode and owner. */
export function rewriteConfig(file: string, wanted: Fields): void {
  const [, bom = "", saved = ""] = /^(\ufeff?)(.*)$/s.exec(readText(file, { keepBom: true }))!;
  const before = saved.replace(/\r\n?/g, "\n");
  const isJson = orUndefined((): unknown => JSON.parse(before)) !== undefined;
  const after = isJson ? JSON.stringify(wanted, null, /^[ \t]+/m.exec(before)?.[0]) : editYaml(before, wanted);
  if (after === undefined) {
    throw new FileError(
      `${file} is written in a way that cannot be changed safely, such as with "&" and "*" to share settings. ` +
        "Make this change in an editor.",
    );
  }
  checkWritable(file);
  const target = realpathSync(file);
  const stats = statSync(target);
  const ending = before.trim() === "" ? "\n" : /\n*$/.exec(before)![0];
  const text = bom + (after.replace(/\n+$/, "") + ending).replaceAll("\n", /\r\n?/.exec(saved)?.[0] ?? "\n");
  explained(file, () => writeFileAtomic(target, text, stats.mode & 0o777, stats));
}

/** Throws unless this user may rewrite the file. */
export function checkWritable(file: string): void {
  explained(file, () => {
    accessSync(file, constants.W_OK);
    accessSync(dirname(realpathSync(file)), constants.W_OK);
  });
}

function explained(file: string, write: () => void): void {
  try {
    write();
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw new FileError(
      code === "EACCES" || code === "EPERM"
        ? `This user may not change ${file}. Use sudo, or become the file's owner.`
        : `Cannot write ${file} (${code}). Check that its disk is writable and has room.`,
    );
  }
}
