import { basename, relative } from 'node:path';
import type { Runtime } from '../../local/runtime.js';
import { tryParse } from '../../local/wire.js';
import type { Operator } from '../../operator/index.js';

const MAX_PLACES = 10_000;
/** The end of a stored frame, such as `index.js:13643:36`. */
const PLACE = /[^\s(]+:\d+:\d+(?=\)?$)/;

/** The path of the function behind a subscription, by any name that the operator gives it. */
function functionOf({ deployment, services }: Runtime, subscription: unknown): string | undefined {
  const outputs = Object.values(deployment.outputs).flatMap(Object.values).map(tryParse);
  const consumer = outputs.find(
    (each) => each?.kind === 'consumer' && [each.path, each.name ?? each.subscription].includes(subscription),
  );
  return services.mappings.all.find(({ resource }) => resource.name === consumer?.mappingId)?.target.resource.path;
}

/**
 * Gives the console places in the sources, while the inbox keeps the places in bundles that AWS would store. Each is
 * noted as its error is thrown, since a reload replaces the source map.
 */
export class SourcePlaces {
  readonly #byBundlePlace = new Map<string, string>();

  constructor(private readonly cwd: string) {}

  readonly note = (functionPath: string, inBundle: string, inSource: string): void => {
    const places = this.#byBundlePlace;
    places.set(`${functionPath} ${basename(inBundle)}`, relative(this.cwd, inSource));
    // A consumer that finds its source map stores the source's place, but with no folder.
    places.set(`${functionPath} ${basename(inSource)}`, relative(this.cwd, inSource));
    while (places.size > MAX_PLACES) places.delete(places.keys().next().value as string);
  };

  /** The same operator, with the frames in its results pointed at the sources. */
  applyTo(operator: Operator, runtime: Runtime): Operator {
    const relocate = <Result>(value: Result, outer?: unknown): Result => {
      if (typeof value !== 'object' || value === null) return value;
      const fields = value as Record<string, unknown>;
      const { subscription = outer, frame } = fields;
      if (typeof frame === 'string') {
        const path = functionOf(runtime, subscription);
        fields.frame = frame.replace(PLACE, (place) => this.#byBundlePlace.get(`${path} ${place}`) ?? place);
      }
      for (const member of Object.values(fields)) relocate(member, subscription);
      return value;
    };
    const methods = Object.entries(operator).map(([name, method]) => [
      name,
      (...args: unknown[]) => {
        const result = method(...args);
        return result instanceof Promise ? result.then(relocate) : result;
      },
    ]);
    return Object.fromEntries(methods);
  }
}
