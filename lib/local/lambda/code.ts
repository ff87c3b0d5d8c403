import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, posix } from 'node:path';
import type { Deployment, Resource } from '../cloudformation/deployment.js';
import { placeholderIn } from '../cloudformation/unknowns.js';
import { Unsupported } from '../inert.js';
import { findInstalled } from '../packages.js';
import type { SourceHooks } from '../types.js';
import { asList, type Json } from '../wire.js';
import { SourceMaps } from './source-maps.js';

function unpack(source: string, folder: string): void {
  if (statSync(source).isDirectory()) {
    cpSync(source, folder, { recursive: true });
    return;
  }
  const { unzipSync }: typeof import('fflate') = require('fflate');
  for (const [name, bytes] of Object.entries(unzipSync(readFileSync(source)))) {
    if (name.endsWith('/')) continue;
    // Resolved from the root first, so that no name leads out of the folder.
    const file = join(folder, posix.resolve('/', name.replaceAll('\\', '/')));
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, bytes);
  }
}

/** The folder or zip file that stands for an object in S3. */
function localCopy({ stack }: Resource, { S3Key }: Json = {}): string | undefined {
  const found = typeof S3Key === 'string' ? stack.asset(S3Key) : undefined;
  return found && existsSync(found) ? found : undefined;
}

/**
 * A function's code and layers, copied out of the project on first use. There, as on Lambda, it can import the AWS SDK
 * and what it brought, and neither the project's packages nor its module type reach it.
 */
export class FunctionCode {
  readonly #asset: string | undefined;
  readonly #layers: string[];
  #root: string | undefined;
  #maps: SourceMaps | undefined;

  constructor(
    private readonly resource: Resource,
    deployment: Deployment,
  ) {
    const { Code: code, Runtime = 'a container image', Layers } = resource.properties;
    const standIn = deployment.options.advice.standIn(resource.path);
    if (!Runtime.startsWith('nodejs')) throw new Unsupported(`it runs on ${Runtime}, and not on Node.js. ${standIn}`);
    this.#asset = localCopy(resource, code);
    if (code.ZipFile === undefined && !this.#asset) {
      throw new Unsupported(
        placeholderIn(code.S3Key) ? deployment.needs(code.S3Key) : `its code is not in the assembly. ${standIn}`,
      );
    }
    this.#layers = asList<string>(Layers).flatMap((arn) => {
      const layer = deployment.byArn(arn);
      const found = deployment.value(arn) ?? (layer && localCopy(layer, layer.properties.Content));
      if (found) return [found];
      const wayOut = `If it imports from it, it needs the layer's folder or zip file. ${deployment.options.advice.value(arn)}`;
      deployment.note(resource, `it runs without its layer ${layer?.path ?? arn}. ${wayOut}`);
      return [];
    });
  }

  /** `task` stands for Lambda's /var/task, and `opt` for its /opt if there are layers. */
  get folders(): { task: string; opt: string | undefined } {
    this.#root ??= this.#unpack();
    return {
      task: join(this.#root, 'function', 'task'),
      opt: this.#layers.length > 0 ? join(this.#root, 'opt') : undefined,
    };
  }

  /** Points the frames of a stack at the sources, as far as the code has source maps. */
  locate(stack: string, hooks: SourceHooks | undefined): string {
    if (!this.#root || !this.#asset) return stack;
    this.#maps ??= new SourceMaps(this.resource.path, this.folders.task, this.#asset, hooks);
    return this.#maps.apply(stack);
  }

  remove(): void {
    if (this.#root) rmSync(this.#root, { recursive: true, force: true });
    this.#root = undefined;
  }

  #unpack(): string {
    const root = realpathSync(mkdtempSync(join(tmpdir(), 'outbox-local-')));
    const { Code: code, Runtime } = this.resource.properties;
    const task = join(root, 'function', 'task');
    mkdirSync(task, { recursive: true });
    writeFileSync(join(root, 'package.json'), '{}');
    mkdirSync(join(root, 'node_modules'));
    const sdk = findInstalled('@aws-sdk');
    if (sdk) symlinkSync(sdk, join(root, 'node_modules', '@aws-sdk'), 'junction');
    if (this.#asset) unpack(this.#asset, task);
    else writeFileSync(join(task, 'index.js'), code.ZipFile);

    for (const layer of this.#layers) unpack(layer, join(root, 'opt'));
    const shared = join(root, 'opt', 'nodejs', 'node_modules');
    const forRuntime = join(root, 'opt', 'nodejs', Runtime.replace(/^nodejs(\d+).*/, 'node$1'), 'node_modules');
    if (existsSync(forRuntime)) cpSync(forRuntime, shared, { recursive: true });
    // Between the function's own packages and the SDK, which is Lambda's order.
    if (existsSync(shared)) symlinkSync(shared, join(root, 'function', 'node_modules'), 'junction');
    return root;
  }
}
