import { randomBytes } from "node:crypto";
import { accessSync, chownSync, constants, realpathSync, renameSync, rmSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { parseDocument } from "yaml";
import { asFields, type Fields } from "../../firmware-bridge/settings/fields.js";
import { FileError } from "../../firmware-bridge/settings/setting-error.js";
import { editYaml, type Edit } from "../../firmware-bridge/settings/yaml-edit.js";
import { readText, readYamlFile, withLineFeeds, YAML_OPTIONS } from "../../firmware-bridge/settings/yaml-file.js";
import { syncDirectory, writeFileAtomic } from "../common/files.js";

/** `links`, and each link in it, get a line for each entry. */
const BLOCK_DEPTH = 2;

/** Gives what wilco.yaml holds after the edits to `check`, and writes it only if that returns. */
export function rewriteConfig(file: string, edits: Edit[], check: (content: Fields) => void): void {
  const wanted = edits.reduce(applied, readYamlFile(file, asFields));
  check(wanted);
  const [, bom = "", saved = ""] = /^(\ufeff?)(.*)$/s.exec(readText(file, { keepBom: true }))!;
  const before = withLineFeeds(saved);
  const after = isJson(before)
    ? asJson(wanted, before)
    : edits.reduce((text, edit) => editYaml(text, edit, BLOCK_DEPTH), before);
  if (!holds(after, wanted)) {
    throw new FileError(
      `${file} is written in a way that cannot be changed safely, such as with "&" and "*" to share settings. ` +
        "Make this change in an editor.",
    );
  }
  const bareReturns = saved.includes("\r") && !saved.includes("\n");
  if (after !== before) replaceFile(file, bom + (bareReturns ? after.replaceAll("\n", "\r") : after));
}

/** Throws unless this user may rewrite the file. */
export function checkWritable(file: string): void {
  explained(file, () => {
    accessSync(file, constants.W_OK);
    accessSync(dirname(realpathSync(file)), constants.W_OK);
  });
}

function applied(fields: Fields, { path: [name, ...rest], value }: Edit): Fields {
  const old = fields[name!];
  const inner = rest.length === 0 ? value : applied(typeof old === "object" ? { ...old } : {}, { path: rest, value });
  return Object.fromEntries(Object.entries({ ...fields, [name!]: inner }).filter(([, each]) => each !== undefined));
}

function holds(text: string, wanted: Fields): boolean {
  // A section whose last entry has gone reads back as a heading with nothing under it.
  const plain = (content: unknown): unknown =>
    JSON.parse(JSON.stringify(content, (_, value: unknown) => (isDeepStrictEqual(value, {}) ? null : value)));
  const document = parseDocument(text, YAML_OPTIONS);
  try {
    return document.errors.length === 0 && isDeepStrictEqual(plain(document.toJS()), plain(wanted));
  } catch {
    return false;
  }
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

function asJson(content: Fields, before: string): string {
  const text = JSON.stringify(content, null, /^[ \t]+/m.exec(before)?.[0]);
  return text.replaceAll("\n", before.includes("\r\n") ? "\r\n" : "\n") + before.slice(before.trimEnd().length);
}

/** The new file has its owner before it takes the old one's place, so the gateway can read it at every moment. */
function replaceFile(file: string, text: string): void {
  checkWritable(file);
  const target = realpathSync(file);
  const { mode, uid, gid } = statSync(target);
  const draft = `${target}.${randomBytes(4).toString("hex")}.new`;
  explained(file, () => {
    try {
      writeFileAtomic(draft, text, mode & 0o777);
      chownSync(draft, uid, gid);
      renameSync(draft, target);
    } finally {
      rmSync(draft, { force: true });
    }
    syncDirectory(dirname(target));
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
