import { Unsupported } from '../inert.js';
import type { LocalEvent } from '../types.js';
import { type Json, ServiceError, tryParse } from '../wire.js';
import { textOf } from './event-text.js';

const STEP = /\.([\w/-]+|\*)|\[(\d+|\*)\]/g;
const VARIABLE = /<([\w.-]+)>/g;
/** A whole string, or a variable that is outside of any. */
const TOKEN = /"(?:[^"\\]|\\.)*"|<([\w.-]+)>/gs;

/** Compiles EventBridge's part of JSONPath: names, indexes and `*`. A path with `*` gives a list. */
export function compilePath(path: string): (event: LocalEvent) => Json {
  if (path.replace(STEP, '') !== '$') throw new Unsupported(`the path ${path} is not supported`);
  const steps = [...path.matchAll(STEP)].map(([, name, index]) => (name ?? index) as string);
  const below = (value: Json, step: string): Json[] => {
    if (typeof value !== 'object' || value === null) return [];
    if (step === '*') return Object.values(value);
    return Object.hasOwn(value, step) ? [value[step]] : [];
  };
  return (event) => {
    const found = steps.reduce((values: Json[], step) => values.flatMap((value) => below(value, step)), [event]);
    return steps.includes('*') ? found : found[0];
  };
}

/** Within text, a string is put in as it is, with nothing escaped, and an object loses its quotes. */
function asText(value: Json): string {
  return typeof value === 'string' ? value : (JSON.stringify(value)?.replaceAll('"', '') ?? '');
}

type Input = (event: LocalEvent, now: number) => string;

function compileTransformer({ InputPathsMap = {}, InputTemplate }: Json, rule: { name: string; arn: string }): Input {
  const variables = new Map<string, (event: LocalEvent, now: number) => Json>([
    ...Object.entries<string>(InputPathsMap).map(([name, path]) => [name, compilePath(path)] as const),
    ['aws.events.rule-arn', () => rule.arn],
    ['aws.events.rule-name', () => rule.name],
    ['aws.events.event.ingestion-time', (_event, now) => new Date(now).toISOString()],
    ['aws.events.event', ({ detail: _detail, ...rest }) => rest],
    ['aws.events.event.json', (event) => event],
  ]);
  const template: string = InputTemplate;
  const isJson = tryParse(template.replace(TOKEN, (token, name) => (name ? '0' : token))) !== undefined;

  return (event, now) => {
    const fill = (text: string, write: (value: Json) => string): string =>
      text.replace(VARIABLE, (whole, name) => (variables.has(name) ? write(variables.get(name)?.(event, now)) : whole));
    if (!isJson) return fill(template, asText);
    const asJson = (value: Json): string => JSON.stringify(value) ?? '""';
    const body = template.replace(TOKEN, (token, name) => fill(token, name ? asJson : asText));
    if (tryParse(body) === undefined) throw new ServiceError('INVALID_JSON', 'Invalid input for target.');
    return body;
  };
}

/** Compiles what a target is sent: the event, a constant, a part of the event, or a filled template. */
export function compileInput(
  { Input, InputPath = '$', InputTransformer }: Json,
  rule: { name: string; arn: string },
): Input {
  if (InputTransformer) return compileTransformer(InputTransformer, rule);
  const select = compilePath(InputPath);
  return (event) => Input ?? textOf(select(event) ?? null);
}
