import stringify from 'safe-stable-stringify';
import {
  type Alternative,
  createExpander,
  type Expander,
  groupBy,
  Incomparable,
  type JsonType,
  TYPES,
  typesOf,
  valuesOf,
} from './alternatives.js';
import { allowed, breaking, breaks, type Change, differences, factDifferences, show, under } from './changes.js';
import { CUSTOM, FALLBACK, MARKED, type Schema } from './json-schema.js';
import {
  dropsUnknownFields,
  fieldNames,
  fieldSchemas,
  itemSchemas,
  keyPatterns,
  requiredNames,
  type Shape,
  shapeOf,
  simplify,
  tupleLength,
  valueSchemas,
} from './shapes.js';

/** For one value. Shared definitions could otherwise repeat a change along exponentially many paths. */
const MAX_CHANGES = 50;
/** An alternative that has lost its like is compared with every other, so a union's report ends after this many. */
const MAX_BROKEN_ALTERNATIVES = 10;
/** Every combination of an object's key patterns is compared. */
const MAX_KEY_PATTERNS = 8;
const ANY_STRING = { type: 'string' };

/** A keyword that belongs to the value as a whole, whichever alternative carries it. The outermost comes first. */
function wholeValue(alternatives: readonly Alternative[], keyword: string): unknown {
  const values = [
    ...new Map(valuesOf(alternatives.flat(), keyword).map((value) => [stringify(value), value])).values(),
  ];
  return values.length > 1 ? values : values[0];
}

function subsetsOf(items: readonly string[]): string[][] {
  return items.reduce<string[][]>((sets, item) => sets.flatMap((set) => [set, [...set, item]]), [[]]);
}

/** The candidate with the fewest changes, and with no break if there is such a one. */
function nearest(
  candidates: readonly Shape[],
  changesTo: (shape: Shape) => Change[] | undefined,
): { shape: Shape; changes: Change[] } | undefined {
  let best: { shape: Shape; changes: Change[]; distance: number } | undefined;
  for (const shape of new Set(candidates)) {
    const changes = changesTo(shape);
    if (!changes) continue;
    const distance = changes.length + (breaks(changes) ? 2 ** 32 : 0);
    if (!best || distance < best.distance) best = { shape, changes, distance };
    if (distance === 0) break;
  }
  return best;
}

/** Compares two documents. Each `compare` method takes the published side first. */
class Comparison {
  private readonly published: Expander;
  private readonly current: Expander;
  private readonly marked: boolean;
  private readonly ids = new Map<Schema, number>();
  private readonly results = new Map<string, Change[]>();
  /** The keys of `results` that hold only if the comparisons under way find no break. */
  private readonly provisional: string[] = [];

  constructor(published: Schema, current: Schema) {
    this.published = createExpander(published);
    this.current = createExpander(current);
    this.marked = published[MARKED] === true;
  }

  /** Each side is all the schemas that one value must satisfy. Where `exact`, no field may be added. */
  compare(before: readonly unknown[], after: readonly unknown[], exact: boolean): Change[] {
    const [olds, news] = [this.published.expand(before), this.current.expand(after)];
    const key = `${this.keyOf(olds)} ${this.keyOf(news)} ${exact}`;
    const known = this.results.get(key);
    if (known) return known;
    // A recursive schema comes back to this pair, which is taken to agree until that is disproved.
    const start = this.provisional.push(key) - 1;
    this.results.set(key, []);
    const found = this.compareValues(olds, news, exact);
    const changes = found.sort((a, b) => Number(b.breaks) - Number(a.breaks)).slice(0, MAX_CHANGES);
    if (breaks(changes)) for (const assumed of this.provisional.splice(start)) this.results.delete(assumed);
    this.results.set(key, changes);
    return changes;
  }

  private keyOf(alternatives: readonly Alternative[]): string {
    for (const part of alternatives.flat()) if (!this.ids.has(part)) this.ids.set(part, this.ids.size);
    return JSON.stringify(alternatives.map((parts) => parts.map((part) => this.ids.get(part))));
  }

  private shapesOf(alternatives: readonly Alternative[]): Map<JsonType, Shape[]> {
    const typed = alternatives.map((parts) => ({ parts, types: typesOf(parts) }));
    const entries = TYPES.map((type) => {
      const shapes = typed
        .filter(({ types }) => types.includes(type))
        .map(({ parts }) => shapeOf(parts, type, this.marked ? valuesOf(parts, CUSTOM).flat() : []));
      return [type, simplify(shapes, type)] as const;
    });
    return new Map(entries.filter(([, shapes]) => shapes.length > 0));
  }

  private compareValues(before: readonly Alternative[], after: readonly Alternative[], exact: boolean): Change[] {
    const [olds, news] = [this.shapesOf(before), this.shapesOf(after)];
    const nameOf = (types: JsonType[]): string =>
      types.length === TYPES.length ? 'any' : types.join(' or ') || 'never';
    const retyped = differences('type', nameOf([...olds.keys()]), nameOf([...news.keys()]));
    if (retyped.length > 0) return retyped;
    const compareWhole = (name: string, keyword: string): Change[] =>
      differences(name, wholeValue(before, keyword), wholeValue(after, keyword));
    const redefaulted = compareWhole('default', 'default');
    return [
      ...(redefaulted.length === 0 && this.marked ? compareWhole('fallback', FALLBACK) : redefaulted),
      ...[...olds].flatMap(([type, shapes]) => this.compareUnions(shapes, news.get(type) ?? [], type, exact)),
    ];
  }

  /** Each alternative must have its like on the other side. */
  private compareUnions(olds: Shape[], news: Shape[], type: JsonType, exact: boolean): Change[] {
    const tagsOf = (side: Expander, { parts }: Shape): string =>
      [...requiredNames(parts)]
        .sort()
        .flatMap((name) => side.tagOf(parts, name)?.map((value) => `${name} ${show(value)}`) ?? [])
        .join(', ');
    const named = (tags: string): string => (tags ? `the alternative with ${tags}` : `an alternative of type ${type}`);
    const outlineOf = (side: Expander, shape: Shape): string =>
      stringify([tagsOf(side, shape), [...requiredNames(shape.parts)].sort()]);
    const tagged = new Map(news.map((shape) => [shape, tagsOf(this.current, shape)]));
    const outlined = groupBy(news, (shape) => [outlineOf(this.current, shape)]);
    const unmatched = new Set(news);
    const changes: Change[] = [];
    let broken = 0;
    const add = (found: Change[]): void => {
      changes.push(...found);
      if (breaks(found)) broken++;
    };

    const matchOf = (old: Shape, tags: string): ReturnType<typeof nearest> => {
      const changesTo = (shape: Shape): Change[] => this.compareShapes(old, shape, type, exact);
      const alike = nearest(outlined.get(outlineOf(this.published, old)) ?? [], changesTo);
      if (alike && !breaks(alike.changes)) return alike;
      const likely = news.length === 1 && olds.length === 1 ? news : news.filter((shape) => tagged.get(shape) === tags);
      return nearest([...likely, ...news], (shape) => {
        const found = changesTo(shape);
        return likely.includes(shape) || !breaks(found) ? found : undefined;
      });
    };
    for (const old of olds) {
      if (broken >= MAX_BROKEN_ALTERNATIVES) return changes;
      const tags = tagsOf(this.published, old);
      const match = matchOf(old, tags);
      if (match) unmatched.delete(match.shape);
      add(match?.changes ?? [breaking(`lost ${named(tags)}`)]);
    }
    for (const shape of unmatched) {
      if (broken >= MAX_BROKEN_ALTERNATIVES) return changes;
      const match = nearest(olds, (old) => this.compareShapes(old, shape, type, exact));
      add(match && !breaks(match.changes) ? match.changes : [breaking(`gained ${named(tagged.get(shape) ?? '')}`)]);
    }
    return changes;
  }

  private compareShapes(before: Shape, after: Shape, type: JsonType, exact: boolean): Change[] {
    const changes = [...factDifferences(before, after), ...this.compareConditions(before, after)];
    if (type === 'array') changes.push(...this.compareItems(before, after, exact));
    if (type === 'object')
      changes.push(...this.compareFields(before, after, exact), ...this.compareOtherKeys(before, after, exact));
    return changes;
  }

  private compareConditions({ conditions: olds }: Shape, { conditions: news }: Shape): Change[] {
    return Array.from({ length: Math.max(olds.length, news.length) }).flatMap((_, index) => {
      const [before, after] = [olds[index], news[index]];
      const same =
        before?.keyword === after?.keyword &&
        before?.schemas.length === after?.schemas.length &&
        before?.schemas.every((schema, position) => !breaks(this.compare([schema], [after?.schemas[position]], true)));
      return same ? [] : [breaking(`changed its ${(before ?? after)?.keyword}`)];
    });
  }

  private compareItems(before: Shape, after: Shape, exact: boolean): Change[] {
    const listed = Math.max(tupleLength(before.parts), tupleLength(after.parts));
    // One more than are listed, which stands for all the rest.
    const length = Math.min(listed + 1, ...valuesOf<number>([before.facts, after.facts], 'maxItems'));
    return Array.from({ length }).flatMap((_, index) =>
      under(
        index < listed ? `[${index}]` : '[]',
        this.compare(itemSchemas(before.parts, index), itemSchemas(after.parts, index), exact),
      ),
    );
  }

  private compareFields(before: Shape, after: Shape, exact: boolean): Change[] {
    const [olds, news] = [fieldNames(before.parts), fieldNames(after.parts)];
    const [wasRequired, isRequired] = [requiredNames(before.parts), requiredNames(after.parts)];

    const compareField = (name: string): Change[] => {
      if (olds.has(name) && !news.has(name)) return [breaking('was removed')];
      const [old, now] = [fieldSchemas(before.parts, name), fieldSchemas(after.parts, name)];
      if (olds.has(name) || wasRequired.has(name)) {
        const became = isRequired.has(name) ? 'required' : 'optional';
        const changed = wasRequired.has(name) === isRequired.has(name) ? [] : [breaking(`became ${became}`)];
        return [...changed, ...this.compare(old, now, exact)];
      }
      const mayAdd = !exact && dropsUnknownFields(before);
      if (isRequired.has(name) && !(mayAdd && wholeValue(this.current.expand(now), FALLBACK) !== undefined)) {
        return [breaking('is new and required, and stored values lack it')];
      }
      if (mayAdd || !breaks(this.compare(old, now, true))) return [allowed('is new')];
      const why = old.includes(false) ? 'allows no others' : 'let anything be stored under that name';
      return [breaking(`is new, and the published schema ${why}`)];
    };

    const names = new Set([...olds, ...news, ...wasRequired, ...isRequired]);
    return [...names].flatMap((name) => under(`.${name}`, compareField(name)));
  }

  private compareOtherKeys(before: Shape, after: Shape, exact: boolean): Change[] {
    const patterns = [...new Set(keyPatterns([...before.parts, ...after.parts]))];
    if (patterns.length > MAX_KEY_PATTERNS) throw new Incomparable(`more than ${MAX_KEY_PATTERNS} key patterns`);
    const values = subsetsOf(patterns).flatMap((matched) =>
      this.compare(valueSchemas(before.parts, matched), valueSchemas(after.parts, matched), exact),
    );
    const keysOf = ({ parts }: Shape): unknown[] => [ANY_STRING, ...valuesOf(parts, 'propertyNames')];
    const opened = dropsUnknownFields(before) && !dropsUnknownFields(after);
    return [
      ...under('.*', values),
      ...under(' (its keys)', this.compare(keysOf(before), keysOf(after), true)),
      ...(opened ? [allowed('now keeps unknown fields')] : []),
    ];
  }
}

/**
 * How a schema differs in meaning from its published form. Old events must read under the new schema, and new events
 * under the old one that consumers still run, so widening a field breaks as surely as narrowing it. Another default
 * would change what a stored event says. Whatever cannot be proved harmless counts as `breaking`.
 */
export function compareSchemas(
  published: Schema,
  current: Schema,
  root = 'data',
): { breaking: string[]; allowed: string[] } {
  const changes = changesOf(published, current);
  const sentences = (isBreaking: boolean): string[] => [
    ...new Set(
      changes.filter((change) => change.breaks === isBreaking).map(({ path, text }) => `${root}${path} ${text}`),
    ),
  ];
  return { breaking: sentences(true), allowed: sentences(false) };
}

function changesOf(published: Schema, current: Schema): Change[] {
  const text = stringify({ ...current, [MARKED]: undefined }) ?? '';
  if (text === stringify({ ...published, [MARKED]: undefined })) return [];
  try {
    const changes = new Comparison(published, current).compare([published], [current], false);
    const unmarked = !published[MARKED] && [CUSTOM, FALLBACK].some((keyword) => text.includes(`"${keyword}"`));
    return unmarked ? [...changes, allowed('has custom rules or fallbacks that the file does not record')] : changes;
  } catch (error) {
    if (!(error instanceof Incomparable)) throw error;
    return [breaking(`changed, and cannot be proved compatible, since its schema has ${error.message}`)];
  }
}
