import type { Schema } from './json-schema.js';

/** At the root of an event's schema: the fields that an erasure removes. */
export const PERSONAL = 'x-personal';

/** What is wrong with a definition's `personal`, beside its schema and what its file has recorded, and what is new. */
export function comparePersonal(
  recorded: unknown,
  personal: readonly string[] | undefined,
  schema: Schema,
): { problems: string[]; added: string[] } {
  const before: string[] | undefined = Array.isArray(recorded) ? recorded : undefined;
  const force = 'If you mean that, export with --force.';
  if (!personal) {
    const gone = `it no longer lists personal fields, so an erasure would keep its events from every handler. ${force}`;
    return { problems: before ? [gone] : [], added: [] };
  }
  const { properties, required = [], additionalProperties } = schema as Schema & { required?: string[] };
  const isUnknown = (name: string) => properties && !additionalProperties && !Object.hasOwn(properties, name);
  const problems = [
    ...personal.filter(isUnknown).map((name) => `personal lists ${name}, which is not a field. Correct the name.`),
    ...personal.filter((name) => required.includes(name)).map((name) => `${name} is personal, so make it optional.`),
    ...(before ?? [])
      .filter((name) => !personal.includes(name) && !isUnknown(name))
      .map((name) => `${name} is no longer personal, so an erasure would leave it. ${force}`),
  ];
  return {
    problems,
    added: personal.filter((name) => !before?.includes(name)).map((name) => `${name} became personal`),
  };
}
