import type { StandardJSONSchemaV1 } from '@standard-schema/spec';
import type { EventDefinition } from '../events/definition.js';

export type Schema = Record<string, unknown>;

/** Names what a value goes through that JSON Schema cannot describe. */
export const CUSTOM = 'x-custom';
/** What a missing or invalid value is read as. Libraries list such a field as required, though it is not. */
export const FALLBACK = 'x-fallback';
/** At the root of a file that has the two keywords above wherever they apply. Release 1.0.0 wrote neither. */
export const MARKED = 'x-marked';

/** These are told by their name. Any other has an inside that may change unseen. */
const SELF_EVIDENT =
  /^(date|coerced date|overwrite|trim.*|to_(lower|upper)_case|(flags|url) .+|readonly|brand|iso_date_time|rfc_email)$/;
/** Each shares its `format` with another action that accepts other text. */
const VALIBOT_AMBIGUOUS = ['iso_date_time', 'rfc_email'];
const ZOD_UNDESCRIBED = /^(bigint|custom|function|map|nan|pipe|set|symbol|transform|undefined|void)$/;

type Mark = (schema: Schema, rules: readonly string[]) => void;

interface ZodNode {
  readonly _zod: {
    readonly def: {
      readonly type?: string;
      readonly check?: string;
      readonly coerce?: boolean;
      readonly pattern?: RegExp;
      readonly protocol?: RegExp;
      readonly hostname?: RegExp;
      readonly checks?: readonly ZodNode[];
    };
  };
}

function zodRules({ _zod: { def } }: ZodNode): string[] {
  const checks = (def.checks ?? []).map((check) => check._zod.def);
  if (def.type === 'date') return [def.coerce ? 'coerced date' : 'date', ...checks.map(() => 'date rule')];
  const own = def.type && ZOD_UNDESCRIBED.test(def.type) ? [def.type] : [];
  return own.concat(
    // A format, such as z.url(), is its own first check.
    [...(def.type === 'string' ? [def] : []), ...checks].flatMap(({ check, pattern, protocol, hostname }) => {
      if (protocol || hostname) return [`url ${protocol ?? 'any'} ${hostname ?? 'any'}`];
      if (check === 'custom' || check === 'overwrite') return [check];
      return pattern?.flags ? [`flags ${pattern.flags}`] : [];
    }),
  );
}

function zodOptions(mark: Mark): Schema {
  return {
    unrepresentable: 'any',
    override({ zodSchema, jsonSchema }: { zodSchema: ZodNode; jsonSchema: Schema }): void {
      mark(jsonSchema, zodRules(zodSchema));
      if (zodSchema._zod.def.type === 'catch') jsonSchema[FALLBACK] = jsonSchema.default ?? null;
    },
  };
}

interface ValibotNode {
  readonly type: string;
  readonly fallback?: unknown;
  readonly entries?: Record<string, ValibotNode>;
}

function valibotOptions(mark: Mark): Schema {
  type Converted = { jsonSchema: Schema; errors?: string[] };
  return {
    errorMode: 'ignore',
    overrideAction({ valibotAction, jsonSchema, errors }: Converted & { valibotAction: ValibotNode }): void {
      if (errors || VALIBOT_AMBIGUOUS.includes(valibotAction.type)) mark(jsonSchema, [valibotAction.type]);
    },
    overrideSchema({ valibotSchema, jsonSchema, errors }: Converted & { valibotSchema: ValibotNode }): void {
      if (errors) mark(jsonSchema, [valibotSchema.type]);
      // Valibot describes it like an object that drops unknown fields.
      if (valibotSchema.type === 'loose_object') jsonSchema.additionalProperties = {};
      for (const [name, { fallback }] of Object.entries(valibotSchema.entries ?? {})) {
        const field = (jsonSchema.properties as Record<string, Schema> | undefined)?.[name];
        if (field && fallback !== undefined) field[FALLBACK] = typeof fallback === 'function' ? null : fallback;
      }
    },
  };
}

/** Without these, one date or custom rule would leave a whole event with no schema, or go unmentioned in it. */
const LIBRARY_OPTIONS = new Map([
  ['zod', zodOptions],
  ['valibot', valibotOptions],
]);

/**
 * The input form, which is what a consumer validates against. The output form would forbid fields added later.
 * `opaque` names the kinds of rule in it that cannot be compared. Where the library gives no schema, `why` says so.
 */
export function jsonSchemaOf(
  { schema }: Pick<EventDefinition, 'schema'>,
  target = 'draft-2020-12',
): { schema: Schema; opaque: string[] } | { why: string } {
  const { jsonSchema, vendor } = schema['~standard'] as Partial<StandardJSONSchemaV1.Props>;
  if (!jsonSchema) return { why: `its ${vendor} schema does not implement Standard JSON Schema` };
  const opaque = new Set<string>();
  const mark: Mark = (node, rules) => {
    if (rules.length > 0) node[CUSTOM] = [...((node[CUSTOM] as string[] | undefined) ?? []), ...rules];
    for (const rule of rules) if (!SELF_EVIDENT.test(rule)) opaque.add(rule);
  };
  try {
    const libraryOptions = LIBRARY_OPTIONS.get(vendor ?? '')?.(mark);
    const described = { ...jsonSchema.input({ target, libraryOptions }), [MARKED]: true };
    // As it will be once written and read back.
    return { schema: JSON.parse(JSON.stringify(described)), opaque: [...opaque].sort() };
  } catch (error) {
    return { why: (error as Error).message };
  }
}
