// Views describe what should be on the page, and `patch` changes only what differs. So focus, selections and
// half-typed text outlive live updates. Strings only ever become text nodes.

type Handler = (event: Event) => unknown;
type Attributes = Record<string, string | number | boolean | undefined | Handler>;

/** `key` keeps an element's identity when its siblings change. */
export interface Shape {
  tag: string;
  attributes: Attributes;
  children: Content;
}
export type Content = Shape | string | number | false | undefined | Content[];

const SVG_TAGS = new Set(["svg", "g", "line", "rect", "circle", "text"]);
/** Controls, and the marks that reorder text. They are shown by their numbers. */
const UNSAFE = /(?![\n\t])[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;
const shapes = new WeakMap<Node, Shape>();

export const h = (tag: string, attributes: Attributes = {}, ...children: Content[]): Shape => ({
  tag,
  attributes,
  children,
});

export const plain = (text: string): string =>
  text.replace(UNSAFE, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`);

export function patch(parent: Element, content: Content): void {
  const focused = document.activeElement;
  patchChildren(parent, content);
  // Moving an element drops its focus.
  if (focused instanceof HTMLElement && focused.isConnected && document.activeElement === document.body)
    focused.focus({ preventScroll: true });
}

/** Children that are left out still count, so that those behind them keep their place. */
function keyed(content: Content, place: string): [string, Shape | string][] {
  if (Array.isArray(content)) return content.flatMap((child, index) => keyed(child, `${place}.${index}`));
  if (content === false || content === undefined) return [];
  if (typeof content !== "object") return [[place, plain(String(content))]];
  return [[`${content.tag} ${String(content.attributes.key ?? place)}`, content]];
}

const childrenByKey = new WeakMap<Element, Map<string, ChildNode>>();

function patchChildren(parent: Element, content: Content): void {
  const before = childrenByKey.get(parent);
  const after = new Map<string, ChildNode>();
  for (const [key, shape] of keyed(content, "")) after.set(key, patchNode(before?.get(key), shape));
  const wanted = new Set(after.values());
  for (const node of [...parent.childNodes]) if (!wanted.has(node)) node.remove();
  let place = parent.firstChild;
  for (const node of wanted) {
    if (node === place) place = node.nextSibling;
    else parent.insertBefore(node, place);
  }
  childrenByKey.set(parent, after);
}

function patchNode(old: ChildNode | undefined, shape: Shape | string): ChildNode {
  if (typeof shape === "string") {
    const node = old ?? document.createTextNode(shape);
    if (node.nodeValue !== shape) node.nodeValue = shape;
    return node;
  }
  const space = SVG_TAGS.has(shape.tag) ? "http://www.w3.org/2000/svg" : "http://www.w3.org/1999/xhtml";
  const element = (old ?? document.createElementNS(space, shape.tag)) as Element;
  const before = shapes.get(element)?.attributes;
  shapes.set(element, shape);
  patchChildren(element, shape.children);
  for (const name of Object.keys({ ...before, ...shape.attributes })) {
    const value = shape.attributes[name];
    if (name === "key") continue;
    if (name.startsWith("on") || name === "checked" || (name === "value" && isControl(element))) {
      if (Reflect.get(element, name) !== value) Reflect.set(element, name, value);
    } else if (value === before?.[name]) continue;
    else if (value === undefined || value === false) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  return element;
}

const isControl = (element: Element): boolean => ["input", "select", "textarea"].includes(element.localName);
