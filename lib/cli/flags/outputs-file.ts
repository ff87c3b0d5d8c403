import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { isRecord } from '../../base/checks.js';
import { errorName, OutboxError } from '../../base/errors.js';
import type { ClientConfig } from '../../base/requests.js';
import type { OperatorOptions } from '../../operator/index.js';

type Outputs = NonNullable<OperatorOptions['outputs']>;

/** Where `outbox dev` records its endpoint. No stack can have a name with a space. */
const DEV_ENTRY = 'outbox dev';
const LOOPBACK = /^http:\/\/127\.0\.0\.1:\d+$/;

function badFile(message: string): OutboxError {
  return new OutboxError('INVALID_ARGUMENT', message);
}

export function readJsonObject(path: string, fix: string): Record<string, unknown> {
  let value: unknown;
  try {
    // The decoder drops a byte order mark.
    value = JSON.parse(new TextDecoder().decode(readFileSync(path)));
  } catch (error) {
    const problem = error instanceof SyntaxError ? 'is not JSON' : `cannot be read (${errorName(error)})`;
    throw badFile(`${path} ${problem}. ${fix}`);
  }
  if (!isRecord(value)) throw badFile(`${path} does not hold a JSON object. ${fix}`);
  return value;
}

/**
 * `local` is set for a file of `outbox dev`, so that no real credentials are needed or sent. `aheadMs` is how far its
 * time has been moved forward.
 */
export function readOutputsFile(path: string): { outputs: Outputs; local?: ClientConfig; aheadMs?: number } {
  const fix = 'Give a file written by cdk deploy --outputs-file, or by outbox dev.';
  const { [DEV_ENTRY]: dev, ...stacks } = readJsonObject(path, fix);
  const outputs = stacks as Outputs;
  if (dev === undefined) return { outputs };
  const { endpoint, region, aheadMs } = isRecord(dev) ? dev : ({} as Record<string, unknown>);
  if (!LOOPBACK.test(String(endpoint))) throw badFile(`The endpoint in ${path} is not on 127.0.0.1. ${fix}`);
  const credentials = { accessKeyId: 'local', secretAccessKey: 'local' };
  return {
    outputs,
    local: { endpoint: String(endpoint), region: String(region), credentials },
    aheadMs: Number(aheadMs) || 0,
  };
}

/** A real deploy's outputs must not be replaced by local ones. */
export function checkReplaceable(path: string): void {
  const fix = 'Name another file with --outputs.';
  if (existsSync(path) && !(DEV_ENTRY in readJsonObject(path, fix))) {
    throw badFile(`${path} was not written by outbox dev, and would be lost. ${fix}`);
  }
}

export function writeOutputsFile(
  path: string,
  outputs: Outputs,
  { endpoint, region }: ClientConfig,
  aheadMs: number,
): void {
  // Renamed into place, so that a script that waits for the file never reads half of it.
  const draft = `${path}.${process.pid}`;
  writeFileSync(draft, `${JSON.stringify({ ...outputs, [DEV_ENTRY]: { endpoint, region, aheadMs } }, undefined, 2)}\n`);
  renameSync(draft, path);
}
