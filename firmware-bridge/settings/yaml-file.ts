import { readFileSync } from "node:fs";
import { isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, type ErrorCode } from "yaml";
import { decodeUtf8 } from "../../protocol/api/utf8.js";
import { sameName } from "./names.js";
import { FileError, isUnplaced, type SettingPath } from "./setting-error.js";

/** YAML reads it as an alias. */
const STAR_FIRST = /(?:[[,]|[:-] )\s*\*(?!\w)/;
const QUOTE_STAR = 'A "*" by itself needs quotes, as in ["*"]. In a name it can stand only at the end.';
const ADVICE_BY_LINE: [RegExp, string][] = [
  [/(?<!["'])\[[\da-f:]+\]:\d/i, 'Put an IPv6 address in quotes: "[::1]:4700".'],
  [STAR_FIRST, QUOTE_STAR],
  [/^```/, "This line is a code fence, copied with the text. Remove it, and the one at the end."],
  [/\u00a0/, "This line has a no-break space, as pasted text often does. Type its spaces again."],
];
export const YAML_OPTIONS = { prettyErrors: false, stringKeys: true, merge: true };
const ALIGN = "Line up the settings of a section with each other, and put a space after each colon.";
const ADVICE: Partial<Record<ErrorCode, string>> = {
  TAB_AS_INDENT: "This line is indented with a tab. Use spaces.",
  DUPLICATE_KEY: "This name is used twice. Remove or rename one of them.",
  MULTIPLE_DOCS: 'A second document starts here. Remove the "---".',
  BLOCK_AS_IMPLICIT_KEY: `This line or the next is indented wrongly, or has two colons. ${ALIGN}`,
  MULTILINE_IMPLICIT_KEY: `This line is not "name: value". ${ALIGN}`,
};

/** The line of a setting or, if it is not written, of the nearest section around it. */
export type LineOf = (path: SettingPath) => number;
type Interpret<T> = (content: unknown, lineOf: LineOf) => T;

/** Gives a YAML file's content to `interpret`. Any fault, its SettingErrors too, is thrown as `file:line: sentence`. */
export function readYamlFile<T>(file: string, interpret: Interpret<T>, saved = readText(file)): T {
  // YAML lets a bare CR end a line. The library does not, and would take a whole file for its first comment.
  const text = saved.replace(/\r(?!\n)/g, "\n");
  const lineCounter = new LineCounter();
  const lineAt = (offset: number): number => Math.max(lineCounter.linePos(offset).line, 1);
  const fault = (offset: number, sentence: string): Error => new FileError(`${file}:${lineAt(offset)}: ${sentence}`);
  const document = parseDocument(text, { lineCounter, ...YAML_OPTIONS });
  const [error] = document.errors;
  if (error) {
    // The parser may stumble a line before or after the cause.
    const at = lineAt(error.pos[0]);
    const lines = text.split("\n");
    for (const line of [at, at + 1, at - 1]) {
      const written = lines[line - 1]?.replace(/(^| )#.*/, "") ?? "";
      const advice = ADVICE_BY_LINE.find(([pattern]) => pattern.test(written))?.[1];
      if (advice) throw new FileError(`${file}:${line}: ${advice}`);
    }
    throw fault(
      error.pos[0],
      ADVICE[error.code] ?? `This is not valid YAML: ${error.message.split("\n")[0]}. ${ALIGN}`,
    );
  }
  try {
    return interpret(document.toJS(), (path) => lineAt(offsetOf(document.contents, path) ?? 0));
  } catch (error) {
    if (isUnplaced(error)) throw fault(offsetOf(document.contents, error.path) ?? 0, error.message);
    // How the YAML library reports an alias that it cannot expand.
    if (error instanceof ReferenceError) {
      const line = text.split("\n").findIndex((each) => STAR_FIRST.test(each.replace(/(^| )#.*/, ""))) + 1;
      throw new FileError(line > 0 ? `${file}:${line}: ${QUOTE_STAR}` : `${file}: ${error.message}.`);
    }
    throw error;
  }
}

/** Throws a FileError. */
export function readText(file: string, options?: { keepBom: boolean }): string {
  let text: string | undefined;
  try {
    text = decodeUtf8(readFileSync(file), options);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    const sentence =
      code === "ENOENT"
        ? `${file} does not exist. Check the path, or create the file.`
        : `Cannot read ${file} (${code}). Check that it is a file that this user may read.`;
    throw new FileError(sentence);
  }
  if (text === undefined) throw new FileError(`${file}:1: This file is not UTF-8 text. Save the file as UTF-8.`);
  return text;
}

/** Where the setting is written or, if it is not, the nearest section around it. */
function offsetOf(node: unknown, [step, ...rest]: SettingPath): number | undefined {
  if (isSeq(node) && typeof step === "number") {
    const item = node.items[step];
    return isNode(item) ? (offsetOf(item, rest) ?? item.range?.[0]) : undefined;
  }
  if (!isMap(node) || typeof step !== "string") return undefined;
  const nameOf = ({ key }: { key: unknown }): string => (isScalar(key) ? String(key.value) : "");
  const pair =
    node.items.find((item) => nameOf(item) === step) ?? node.items.find((item) => sameName(nameOf(item), step));
  return pair && isNode(pair.key) ? (offsetOf(pair.value, rest) ?? pair.key.range?.[0]) : undefined;
}
