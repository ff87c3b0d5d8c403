import { join } from 'node:path';
import { offlineEnvironment } from '../../../lib/local/offline.js';
import type { Moto } from './moto.js';
import { isolated, ROOT, run } from './tools.js';

export function cdkEnvironment(moto: Moto, home: string) {
  return isolated(home, {
    ...offlineEnvironment(moto.endpoint),
    // moto reads a template's URL as path-style only if it says localhost. Nothing connects to it.
    AWS_ENDPOINT_URL_S3_FOR_CLOUDFORMATION: moto.endpoint.replace('127.0.0.1', 'localhost'),
    CDK_DISABLE_VERSION_CHECK: 'true',
    npm_config_update_notifier: 'false',
  });
}

/** Runs the real CDK command on this repository's app, against moto. It synthesizes into `home`. */
export function cdk(moto: Moto, home: string, ...args: string[]) {
  const options = ['--no-notices', '--output', join(home, 'cdk.out')];
  return run(join(ROOT, 'node_modules', '.bin', 'cdk'), [...args, ...options], {
    cwd: ROOT,
    env: cdkEnvironment(moto, home),
    maxBuffer: 2 ** 26,
  }).catch((error) => {
    throw new Error(`${error.message}\nmoto printed:\n${moto.log()}`);
  });
}
