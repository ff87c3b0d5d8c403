// One invocation of the bundle in the working folder. It stands for Lambda's runtime interface.
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { pathToFileURL } from 'node:url';

const [{ handler, event, timeoutMs, aheadMs }] = await once(process, 'message');
const { now } = Date;
Date.now = () => now() + aheadMs;

const [file, name] = handler.split('.');
const bundle = await import(pathToFileURL([`${file}.js`, `${file}.mjs`].find(existsSync)));
const deadline = now() + timeoutMs;
const result = await bundle[name](event, { getRemainingTimeInMillis: () => deadline - now() });
process.send({ result }, () => process.exit());
