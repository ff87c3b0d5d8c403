import { BlockList, isIP } from 'node:net';
import { asList, isObject, type Json } from '../wire.js';

type Test = (value: Json) => boolean;

const MAX_COMBINATIONS = 1000;
const NEGATABLE = ['prefix', 'suffix', 'equals-ignore-case', 'wildcard'];
const NUMERIC_FORMS = /^(=|[<>]=?|>=? <=?)$/;

const COMPARISONS: Record<string, (value: number, bound: number) => boolean> = {
  '=': (value, bound) => value === bound,
  '<': (value, bound) => value < bound,
  '<=': (value, bound) => value <= bound,
  '>': (value, bound) => value > bound,
  '>=': (value, bound) => value >= bound,
};

const malformed = (part: Json, problem: string): Error => new Error(`the pattern ${JSON.stringify(part)} ${problem}`);

function textTest(operand: Json, compare: (value: string, wanted: string) => boolean): Test {
  const folded = operand?.['equals-ignore-case'];
  const wanted = folded ?? operand;
  if (typeof wanted !== 'string') throw malformed(operand, 'must be a string');
  return (value) =>
    typeof value === 'string' &&
    (folded === undefined ? compare(value, wanted) : compare(value.toLowerCase(), wanted.toLowerCase()));
}

/** Only `*` is special, and a backslash escapes it or itself. */
function wildcardTest(operand: Json): Test {
  if (typeof operand !== 'string') throw malformed(operand, 'must be a string');
  const pieces = [''];
  for (const [token] of operand.matchAll(/\\[\\*]|\*+|[^\\*]+|\\/g)) {
    if (token === '\\') throw malformed(operand, 'has a backslash that escapes neither * nor a backslash');
    if (token.startsWith('**')) throw malformed(operand, 'has two wildcards in a row');
    pieces.push(token === '*' ? '' : pieces.pop() + token.replace(/^\\/, ''));
  }
  const [first = '', ...middle] = pieces;
  const last = middle.pop();
  return (value) => {
    if (typeof value !== 'string' || last === undefined) return value === first;
    let end = first.length;
    for (const piece of middle) {
      const found = value.indexOf(piece, end);
      if (found < 0) return false;
      end = found + piece.length;
    }
    return value.startsWith(first) && value.endsWith(last) && end <= value.length - last.length;
  };
}

function cidrTest(operand: Json): Test {
  const [, address = '', bits] = /^(.+)\/(\d+)$/.exec(operand) ?? [];
  const version = isIP(address);
  if (version === 0 || Number(bits) > (version === 4 ? 32 : 128)) throw malformed(operand, 'must be an address range');
  const family = version === 4 ? 'ipv4' : 'ipv6';
  const range = new BlockList();
  range.addSubnet(address, Number(bits), family);
  return (value) => typeof value === 'string' && isIP(value) === version && range.check(value, family);
}

const OPERATORS: Record<string, (operand: Json) => Test> = {
  prefix: (operand) => textTest(operand, (value, wanted) => value.startsWith(wanted)),
  suffix: (operand) => textTest(operand, (value, wanted) => value.endsWith(wanted)),
  'equals-ignore-case': (operand) => textTest({ 'equals-ignore-case': operand }, (value, wanted) => value === wanted),
  wildcard: wildcardTest,
  cidr: cidrTest,
  exists: (operand) => {
    if (typeof operand !== 'boolean') throw malformed({ exists: operand }, 'must be true or false');
    // Only a leaf exists: a field that holds an object does not.
    return (value) => (value !== undefined && !isObject(value)) === operand;
  },
  numeric: (operand) => {
    const names = asList<Json>(operand).filter((_part, index) => index % 2 === 0);
    const bounds = names.map((_name, index) => operand[2 * index + 1]);
    if (!NUMERIC_FORMS.test(names.join(' ')) || !bounds.every(Number.isFinite) || bounds[0] >= bounds[1]) {
      throw malformed(operand, 'must be a comparison and a number, or a lower and then an upper bound');
    }
    return (value) =>
      typeof value === 'number' && names.every((name, index) => COMPARISONS[name]?.(value, bounds[index]));
  },
  'anything-but': (operand) => {
    if (isObject(operand) && !Object.keys(operand).every((name) => NEGATABLE.includes(name))) {
      throw malformed(operand, `cannot follow anything-but. Use values, or ${NEGATABLE.join(', ')}`);
    }
    const excluded = isObject(operand)
      ? Object.entries(operand).flatMap(([name, values]) => asList(values).map((value) => ({ [name]: value })))
      : asList(operand);
    const tests = excluded.map(leafTest);
    return (value) => value !== undefined && !isObject(value) && !tests.some((test) => test(value));
  },
};

function leafTest(matcher: Json): Test {
  if (!isObject(matcher)) return (value) => value === matcher;
  const [name = '', ...others] = Object.keys(matcher);
  const build = others.length === 0 && Object.hasOwn(OPERATORS, name) && OPERATORS[name];
  if (!build) throw malformed(matcher, `must have one operator of ${Object.keys(OPERATORS).join(', ')}`);
  return build(matcher[name]);
}

/** A field that holds an array matches if any of its members does. */
function anyMember(value: Json, test: Test): boolean {
  if (!Array.isArray(value)) return test(value);
  return value.length === 0 ? test(undefined) : value.some((member) => anyMember(member, test));
}

/** EventBridge joins names with dots, so `{ "a.b": 1 }` is the same as `{ "a": { "b": 1 } }`. */
function fieldOf(value: Json, name: string, nested: boolean): Json {
  if (!isObject(value)) return undefined;
  const own = Object.hasOwn(value, name) ? value[name] : undefined;
  const dotted = nested ? Object.keys(value).filter((key) => key.startsWith(`${name}.`)) : [];
  if (dotted.length === 0) return own;
  return {
    ...(isObject(own) && own),
    ...Object.fromEntries(dotted.map((key) => [key.slice(name.length + 1), value[key]])),
  };
}

function compile(pattern: Json, branchCounts: number[]): Test {
  if (!isObject(pattern) || Object.keys(pattern).length === 0)
    throw malformed(pattern, 'must be an object with fields');
  const tests = Object.entries(pattern).map(([field, wanted]): Test => {
    if (field === '$or') {
      if (!Array.isArray(wanted) || wanted.length < 2)
        throw malformed({ $or: wanted }, 'must have at least two patterns');
      branchCounts.push(wanted.length);
      const branches = wanted.map((branch) => compile(branch, branchCounts));
      return (value) => branches.some((branch) => branch(value));
    }
    if (!isObject(wanted) && !(Array.isArray(wanted) && wanted.length > 0)) {
      throw malformed({ [field]: wanted }, 'must give an object or an array with members');
    }
    const [name = '', ...inner] = field.split('.');
    const below = inner.length > 0 ? { [inner.join('.')]: wanted } : wanted;
    const options = Array.isArray(below) ? below.map(leafTest) : [compile(below, branchCounts)];
    const test: Test = (member) => options.some((option) => option(member));
    return (value) => anyMember(fieldOf(value, name, !Array.isArray(below)), test);
  });
  return (value) => tests.every((test) => test(value));
}

/** Compiles an EventBridge pattern, which is also the form of Lambda's and SNS's filters. Throws on a malformed one. */
export function compilePattern(pattern: Json): Test {
  const branchCounts: number[] = [];
  const test = compile(pattern, branchCounts);
  if (branchCounts.reduce((product, count) => product * count, 1) > MAX_COMBINATIONS) {
    throw new Error(`the pattern has more than ${MAX_COMBINATIONS} combinations of $or`);
  }
  return test;
}
