import { isDeepStrictEqual } from "node:util";
import { isCollection, isMap, isPair, isSeq, parseDocument, Scalar, stringify, YAMLMap } from "yaml";
import type { Document, Node, Pair } from "yaml";
import { type Fields, isSection } from "../../firmware-bridge/settings/fields.js";
import { YAML_OPTIONS } from "../../firmware-bridge/settings/yaml-file.js";
import { orUndefined } from "../common/or-undefined.js";

const LAYOUT = { lineWidth: 0, flowCollectionPadding: false, blockQuote: false } as const;
/** The space in front of a comment or a value, and that comment or the value's first word. */
const SPACED = /(\s+(?=#)|(?<=:)[ \t]+)(#.*|\S+)/g;
const BRACKETED = /[[{].*[\]}]/g;
/** A list whose dashes are in line with its name. */
const FLUSH_LIST = /^( *)\w+:.*\n(\s*#.*\n)*\1- /m;
const PADDING = /(?<=[[{]) +| +(?=[\]}])/g;

/** Writes a value on one line. */
export const inline = (value: unknown): string => stringify(value, { ...LAYOUT, collectionStyle: "flow" }).trimEnd();

/**
 * Changes YAML text, with LF line ends, so that it holds `wanted`. Entries that stay keep their comments. Returns
 * undefined if the result would hold something else, as when an anchor carries a change to another link.
 */
export function editYaml(text: string, wanted: Fields): string | undefined {
  return orUndefined(() => {
    const document = parseDocument(text, YAML_OPTIONS);
    update(document, [], document.toJS(), wanted, text);
    const indent = /^( +)[^\s#-]/m.exec(text)?.[1]!.length ?? 2;
    const layout = { ...LAYOUT, indent, indentSeq: !FLUSH_LIST.test(text) };
    const edited = withOldSpacing(document.toString(layout).replace(/^ +$/gm, ""), text);
    const result = parseDocument(edited, YAML_OPTIONS);
    return result.errors.length === 0 && isDeepStrictEqual(plain(result.toJS()), plain(wanted)) ? edited : undefined;
  });
}

/** A section with no entries is written as a bare heading, which reads back as null. */
const plain = (content: unknown): unknown =>
  JSON.parse(JSON.stringify(content), (_, value: unknown) => (isDeepStrictEqual(value, {}) ? null : value));

function update(document: Document, path: Scalar[], old: unknown, value: unknown, text: string): void {
  if (JSON.stringify(old) === JSON.stringify(value)) return;
  if (value === undefined) return remove(document, path, text);
  const node = document.getIn(path, true) as Node | undefined;
  if (isSection(value) && (isMap(node) || Object.keys(value).length > 0)) {
    if (!isMap(node)) document.setIn(path, sectionInPlaceOf(node, text));
    const before = isSection(old) ? old : {};
    for (const key of Object.keys({ ...value, ...before }))
      update(document, [...path, new Scalar(key)], before[key], value[key], text);
    return;
  }
  if (isSeq<Scalar>(node) && Array.isArray(value)) {
    node.items = value.map((item) => node.items.find((kept) => kept.value === item) ?? new Scalar(item));
    return;
  }
  // JSON is YAML too, and this way text with line breaks gets the quotes that it needs inside brackets.
  const json = JSON.stringify(value);
  const replacement = json.includes("\\n") ? parseDocument(json).contents! : document.createNode(value, { flow: true });
  document.setIn(path, Object.assign(replacement, { comment: node?.comment, commentBefore: node?.commentBefore }));
}

/** A comment beside a bare heading stays beside it. Comments under the heading follow the new entries. */
function sectionInPlaceOf(heading: Node | undefined, text: string): YAMLMap {
  const field = hasCommentBeside(heading, text) ? "commentBefore" : "comment";
  return Object.assign(new YAMLMap(), { [field]: heading?.comment });
}

const hasCommentBeside = (node: Node | undefined, text: string): boolean => /^.*#/.test(text.slice(node?.range?.[1]));

/** The comment lines under a value's last line. The library gives each to the deepest value that it is indented for. */
function commentsUnder(node: Node | undefined, text: string): unknown[] {
  const last = isCollection(node) && !node.flow ? node.items.at(-1) : undefined;
  if (last) return [...commentsUnder((isPair(last) ? last.value : last) as Node, text), node?.comment];
  return node?.comment?.split("\n").slice(hasCommentBeside(node, text) ? 1 : 0) ?? [];
}

/** deleteIn also drops the comment lines above and below an entry, so they are first passed to its neighbour. */
function remove(document: Document, path: Scalar[], text: string): void {
  const section = document.getIn(path.slice(0, -1), true) as YAMLMap<Scalar, Node>;
  const at = section.items.findIndex(({ key }) => key.value === path.at(-1)!.value);
  const [{ key, value }, next] = section.items.slice(at) as [Pair<Scalar, Node>, Pair<Scalar, Node>?];
  const around = [key.commentBefore, ...commentsUnder(value!, text)];
  const joined = (...comments: unknown[]): string => comments.filter(Boolean).join("\n");
  if (next) next.key.commentBefore = joined(...around, next.key.commentBefore);
  else section.comment = joined(...around, section.comment);
  document.deleteIn(path);
  if (section.items.length > 0 || section.flow) return;
  // The library would write "{}", under which no entry can be typed.
  const comment = joined(section.commentBefore, section.comment);
  document.setIn(path.slice(0, -1), Object.assign(new Scalar(null), { source: "", comment }));
}

/**
 * Puts back the space in front of each comment and value, and inside brackets. The library spaces them by its own
 * rule, which would undo columns, and spoil settings that are commented out for later use.
 */
function withOldSpacing(edited: string, text: string): string {
  const spacing = new Map<string, string[]>();
  for (const [, space, word] of text.matchAll(SPACED)) spacing.set(word!, [...(spacing.get(word!) ?? []), space!]);
  const padded = new Map(text.match(BRACKETED)?.map((each) => [each.replace(PADDING, ""), each]));
  return edited
    .replace(BRACKETED, (each) => padded.get(each) ?? each)
    .replace(SPACED, (_, space: string, word: string) => (spacing.get(word)?.shift() ?? space) + word);
}
