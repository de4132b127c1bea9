import {
  Document,
  isCollection,
  isMap,
  isNode,
  isScalar,
  parseDocument,
  type Node,
  type Pair,
  type YAMLMap,
} from "yaml";
import { isSection, type Fields } from "./fields.js";
import { YAML_OPTIONS } from "./yaml-file.js";

// The YAML library would write a whole document in its own layout. These edits change only the text of one entry.

type Entry = Pair<Node, Node | null>;
type Section = YAMLMap<Node, Node | null>;

/** `path` holds names as the file spells them. A value of undefined removes the entry. */
export interface Edit {
  path: string[];
  value: unknown;
}

/** Sections on the way to the entry are made as needed. Up to `blockDepth` deep they get a line for each entry. */
export function editYaml(text: string, { path, value }: Edit, blockDepth: number): string {
  const newline = text.includes("\r\n") ? "\r\n" : "\n";
  const step = /^( +)[^\s#-]/m.exec(text)?.[1] ?? "  ";
  const splice = (from: number, to: number, put = ""): string => text.slice(0, from) + put + text.slice(to);
  const addLines = (at: number, lines: string[]): string => splice(at, at, newline + lines.join(newline));
  const block = (fields: Fields, indent: string, depth: number): string[] =>
    Object.entries(fields).flatMap(([name, inner]) =>
      depth < blockDepth && isSection(inner)
        ? [`${indent}${inline(name)}:`, ...block(inner, indent + step, depth + 1)]
        : [`${indent}${inline(name)}: ${inline(inner)}`],
    );

  function editIn(section: Section, depth: number): string {
    const name = path[depth]!;
    const entry = section.items.find(({ key }) => isScalar(key) && key.value === name);
    const deeper = depth + 1 < path.length;
    if (entry && deeper && isMap(entry.value)) return editIn(entry.value as Section, depth + 1);
    if (value === undefined) return entry && !deeper ? remove(section, entry) : text;
    const inner = nest(path.slice(depth + 1), value);
    return entry ? replace(section, entry, inner, depth) : append(section, name, inner, depth);
  }

  function append(section: Section, name: string, inner: unknown, depth: number): string {
    const last = section.items.at(-1);
    if (!section.flow) return addLines(lineEnd(text, endOf(last!)), block({ [name]: inner }, indentOf(section), depth));
    const at = last ? endOf(last) : section.range![0] + 1;
    return splice(at, at, `${last ? ", " : ""}${inline(name)}: ${inline(inner, true)}`);
  }

  function replace(section: Section, entry: Entry, inner: unknown, depth: number): string {
    const [keyEnd, old] = [entry.key.range![1], entry.value];
    if (isEmpty(old) && !section.flow && depth < blockDepth && isSection(inner)) {
      return addLines(lineEnd(text, keyEnd), block(inner, indentOf(section) + step, depth + 1));
    }
    const put = inline(inner, section.flow);
    if (isEmpty(old) || isBlock(old)) return splice(keyEnd, endOf(entry), `: ${put}`);
    return splice(old!.range![0], endOf(entry), put);
  }

  function remove(section: Section, entry: Entry): string {
    const [start, end] = [entry.key.range![0], endOf(entry)];
    if (!section.flow) {
      const from = lineStart(text, start);
      const to = lineEnd(text, end);
      return to === text.length ? text.slice(0, from) : splice(from, text.indexOf("\n", to) + 1);
    }
    const [comma] = /^\s*,[ \t]*/.exec(text.slice(end)) ?? [];
    return comma ? splice(start, end + comma.length) : splice(text.slice(0, start).replace(/, *$/, "").length, end);
  }

  const indentOf = (section: Section): string =>
    /^ */.exec(text.slice(lineStart(text, section.items[0]!.key.range![0])))![0];

  /** Where the entry's own text ends, before any comment. */
  function endOf(item: Entry | Node): number {
    const node = isNode(item) ? item : item.value;
    if (!isNode(item) && isEmpty(node))
      return item.key.range![1] + /^(?: *:)?/.exec(text.slice(item.key.range![1]))![0].length;
    if (isCollection(node) && !node.flow) return endOf(node.items.at(-1) as Entry | Node);
    return text.slice(0, node!.range![1]).trimEnd().length;
  }

  const root = parseDocument(text, YAML_OPTIONS).contents;
  if (isMap(root)) return editIn(root, 0);
  if (value === undefined) return text;
  const lines = block({ [path[0]!]: nest(path.slice(1), value) }, "", 0);
  return `${text}${/[^\n]$/.test(text) ? newline : ""}${lines.join(newline)}${newline}`;
}

const isEmpty = (node: Node | null): boolean => node === null || node.range![0] === node.range![1];
const isBlock = (node: Node | null): boolean => isCollection(node) && !node.flow;
const lineStart = (text: string, at: number): number => text.slice(0, at).lastIndexOf("\n") + 1;
const lineEnd = (text: string, at: number): number => at + text.slice(at).search(/\r?\n|$/);
const nest = (path: string[], value: unknown): unknown => path.reduceRight((inner, name) => ({ [name]: inner }), value);

/** A value on one line, quoted as it would need to be inside brackets if `bracketed`. */
export function inline(value: unknown, bracketed = false): string {
  if (typeof value === "string" && /[\r\n]/.test(value)) return JSON.stringify(value);
  if (Array.isArray(value)) return `[${value.map((entry) => inline(entry, true)).join(", ")}]`;
  if (isSection(value) && Object.keys(value).length > 0) {
    return `{ ${Object.entries(value)
      .map(([name, inner]) => `${inline(name, true)}: ${inline(inner, true)}`)
      .join(", ")} }`;
  }
  const text = new Document(bracketed ? [value] : value, { flow: bracketed })
    .toString({ lineWidth: 0, flowCollectionPadding: false, blockQuote: false })
    .trimEnd();
  return bracketed ? text.slice(1, -1) : text;
}
