import Module from 'node:module';
import { dirname, sep } from 'node:path';

type Exports = Record<string | symbol, unknown>;

const LIB = dirname(__dirname) + sep;

/** Stands for a module in compiled code, which reads `module.name` at each use, and loads it at the first. */
function deferred(load: () => Exports): Exports {
  let loaded: Exports | undefined;
  const real = (): Exports => (loaded ??= load());
  return new Proxy(
    {},
    {
      get(_target, name) {
        // The compiler's helpers ask this at once, to know where a default export is.
        if (name === '__esModule') return true;
        return name === 'default' && !real().__esModule ? real() : real()[name];
      },
      ownKeys: () => Reflect.ownKeys(real()),
      getOwnPropertyDescriptor: (_target, name) => ({
        ...Reflect.getOwnPropertyDescriptor(real(), name),
        configurable: true,
      }),
    },
  );
}

/**
 * While `start` runs, what this package imports is loaded only when it is used. So the commands are defined without
 * the AWS SDK or the operator, whatever their files import. An import that is there only for its side effect never runs.
 */
export function withDeferredImports<T>(start: () => T): T {
  const load = Module.prototype.require;
  Module.prototype.require = function (this: Module, id: string) {
    return this.filename?.startsWith(LIB) ? deferred(() => load.call(this, id)) : load.call(this, id);
  };
  try {
    return start();
  } finally {
    Module.prototype.require = load;
  }
}
