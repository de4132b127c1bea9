import { is, type Token } from "../text/tokens.js";
import type { Ordering } from "./ordering.js";
import { has, inBracket, isOfOneRow, namesValue, opensQuery, placeOf, spelt } from "./select.js";
import type { Source } from "./sources.js";

/** A column of the query's own rows. A name of `*` is the whole row. */
interface Column {
  source: Source | undefined;
  name: string;
}

const isAmong = (name: string, names: string[] = []): boolean => names.some((each) => each.toLowerCase() === name);

/** The columns of `sources` that an expression may use. Its other names are an outer query's, or variables. */
export function columnsIn(tokens: Token[], sources: Source[]): Column[] {
  const called = (name: string): Source | undefined => sources.find(({ alias }) => alias?.value.toLowerCase() === name);
  return tokens.flatMap((token, at): Column | Column[] => {
    const name = token.value.toLowerCase();
    if (is(token, "*") && tokens.length === 1) return sources.map((source) => ({ source, name }));
    if (!namesValue(tokens, at) && !(is(token, "*") && is(tokens[at - 1], "."))) return [];
    const qualifier = is(tokens[at - 1], ".") ? (tokens[at - 2]?.value.toLowerCase() ?? "") : undefined;
    const source =
      qualifier === undefined
        ? sources.find(({ shape }) => isAmong(name, shape?.columns) || isAmong(name, shape?.hidden))
        : called(qualifier);
    if (source) return { source, name };
    if (qualifier === undefined && called(name)) return { source: called(name), name: "*" };
    const mayBeOwn = sources.some(({ alias, shape }) => (qualifier === undefined ? !shape : !alias));
    return mayBeOwn ? { source: undefined, name: `${qualifier}.${name}` } : [];
  });
}

/** The column, if the expression is no more than that. */
function columnOf(tokens: Token[], sources: Source[]): Column | undefined {
  const isColumn = tokens.length === 1 || (tokens.length === 3 && is(tokens[1], "."));
  return isColumn && !is(tokens.at(-1), "*") ? columnsIn(tokens, sources)[0] : undefined;
}

/** The parts of a condition that AND joins. */
export function conditionsOf(tokens: Token[]): Token[][] {
  if (is(tokens[0], "(") && !opensQuery(tokens, 0) && inBracket(tokens, 0).length === tokens.length - 2)
    return conditionsOf(tokens.slice(1, -1));
  let and = placeOf(tokens, ["and"]);
  if (placeOf(tokens, ["between"]) < and) and = placeOf(tokens, ["and"], and + 1);
  if (and === tokens.length || has(tokens, "or", "case")) return tokens.length > 0 ? [tokens] : [];
  return [...conditionsOf(tokens.slice(0, and)), ...conditionsOf(tokens.slice(and + 1))];
}

/** Each column that a condition makes equal to a value. */
export function equalitiesOf(where: Token[], sources: Source[]): { side: Token[]; column: Column; value: Token[] }[] {
  return conditionsOf(where).flatMap((condition) => {
    const sign = placeOf(condition, ["="]);
    const isOther = has(condition, "or", "and", "not", "is", "in", "like", "collate", "any", "some", "<", ">", "!");
    if (sign === condition.length || isOther) return [];
    const sides = [condition.slice(0, sign), condition.slice(sign + (is(condition[sign + 1], "=") ? 2 : 1))];
    return sides.flatMap((side, at) => {
      const column = columnOf(side, sources);
      return column ? { side, column, value: sides[1 - at]! } : [];
    });
  });
}

/** Each column that is equal to a value, with the columns that decide that value. */
function linksOf(where: Token[], sources: Source[]): [Column, Column[]][] {
  const linksIn = (tokens: Token[]): [Column, Column[]][] =>
    equalitiesOf(tokens, sources).map(({ column, value }) => [column, columnsIn(value, sources)]);
  const joins = sources.flatMap((source, at) => {
    const used = source.using.flatMap((token): [Column, Column[]][] => {
      const [own, earlier] = [{ source, name: spelt([token]) }, columnsIn([token], sources.slice(0, at))];
      return earlier.flatMap((other) => [[own, [other]] as [Column, Column[]], [other, [own]]]);
    });
    const links = [...linksIn(source.on), ...used];
    if (!source.isLeftJoined) return links;
    // The whole condition decides whether it gives a row of NULLs.
    const others = columnsIn(source.on, sources).filter((column) => column.source !== source);
    return links.flatMap(([column, needs]): [Column, Column[]][] =>
      column.source === source ? [[column, [...needs, ...others]]] : [],
    );
  });
  return [...linksIn(where), ...joins];
}

/** Whether the text and the keys show that no tie can change the result, whatever the rows are. */
export function hasNoTie(ordering: Ordering, sources: Source[]): boolean {
  const { select, within = [], terms, values, isAsStored, isWithinTarget } = ordering;
  if (!select) return false;
  const sorted = [...within, ...terms.map(({ value }) => value)];
  if (select.isOneRow) return true;
  if (select.merged) return values?.every((value) => sorted.includes(value)) ?? false;
  const isReadAlike = isAsStored && sources.length === 1 && sources[0]!.shape?.isReadAlike;
  if (isReadAlike === true || (isReadAlike && select.where.length === 0)) return true;

  // What two tied rows must have in common.
  const same = sorted.flatMap((value) => columnOf(value, sources) ?? []);
  const wholeRows = new Set<Source | undefined>(isWithinTarget ? sources.slice(0, 1) : []);
  const notNull: Column[] = [];
  const isIn = (list: Column[], { source, name }: Column): boolean =>
    list.some((each) => each.source === source && each.name === name);
  const isSame = (column: Column): boolean => wholeRows.has(column.source) || isIn(same, column);
  const hasSameKey = (source: Source): boolean =>
    (source.shape?.keys ?? []).some((key) =>
      key
        .map((name) => ({ source, name: name.toLowerCase() }))
        .every((column) => isIn(isAmong(column.name, source.shape!.nullable) ? notNull : same, column)),
    );
  const links = linksOf(select.where, sources);
  for (let count = -1; count < (count = notNull.length + wholeRows.size);) {
    for (const [column, needs] of links)
      if (!isIn(notNull, column) && needs.every(isSame)) for (const list of [same, notNull]) list.push(column);
    for (const source of sources.filter(hasSameKey)) wholeRows.add(source);
  }

  const isSameValue = (value: Token[]): boolean =>
    sorted.some((each) => spelt(each) === spelt(value)) ||
    (isOfOneRow(value) && columnsIn(value, sources).every(isSame));
  if (values?.every(isSameValue)) return true;
  return select.group.length > 0 ? select.group.every(isSameValue) : sources.every((source) => wholeRows.has(source));
}
