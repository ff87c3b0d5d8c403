import { readFileSync, writeFileSync } from 'node:fs';
import { createRequire, SourceMap } from 'node:module';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { describe, expect, it } from 'vitest';
import { originOf } from '../../lib/consumer/failure/error-origin.js';
import { placeInSource } from '../../lib/consumer/failure/source-map.js';
import { Echoed, subscriptions } from '../support/contracts.js';
import { envelopeOf, localConsumer, unique } from '../support/deliveries.js';
import { scratchFolder, useFixture } from '../support/fixture.js';

const t = useFixture();

describe("an error of the package's own", () => {
  const put = (more = {}, Item = {}) => ({
    Put: { TableName: t.tables.domain, Item: { pk: unique(), ...Item }, ...more },
  });
  const stage = (tx) => tx.write(put(), put());

  it.each([
    ['INVALID_WRITE', 'a value that no item holds', (tx) => tx.write(put({}, { at: new Date() }))],
    ['INVALID_WRITE', 'a wrong increment', (tx) => tx.increment({ TableName: 'a', Key: { pk: 'a' }, by: { n: 0.5 } })],
    ['CONDITION_FAILED', 'a condition', (tx) => tx.write(put({ ConditionExpression: 'attribute_exists(pk)' }))],
    ['INVALID_EVENT', 'a wrong event', (tx) => tx.emit(Echoed.create({ id: 1 }))],
    ['CANCEL_TOO_LATE', 'a cancellation', (tx) => tx.cancel('none')],
    ['INVALID_ARGUMENT', 'a wrong effect', (tx) => tx.effect('a', {})],
    ['EFFECT_UNKNOWN', 'an effect', (tx) => tx.effect('a', { run: () => Promise.reject(new Error()) })],
  ])('%s has the frame of the call behind %s', async (category, _name, call) => {
    Object.defineProperty(call, 'name', { value: 'culprit' });
    const handle = (_event, tx) => Promise.all([stage(tx), call(tx), stage(tx)]);
    const { deliver, stored } = localConsumer(t, subscriptions.plain, { 'thing.changed': handle });
    const event = envelopeOf(t, { id: 'a' });
    await deliver(event);
    const frame = expect.stringMatching(/^culprit \(frames\.test\.ts:\d+:\d+\)$/);
    expect((await stored(event)).lastError).toMatchObject({ category, frame });
  });

  it.each([
    ['the only call', 1, expect.stringMatching(/frames\.test\.ts/)],
    ['no call of several', 2, undefined],
  ])('blames %s for a refusal that names no write', async (_name, calls, frame) => {
    const handle = (_event, tx) => Array.from({ length: calls }, () => stage(tx));
    const { deliver, stored } = localConsumer(t, subscriptions.plain, { 'thing.changed': handle });
    t.aws.faults.fail({ action: 'TransactWriteItems' }, { error: 'ValidationException', status: 400 });
    const event = envelopeOf(t, { id: 'a' });
    await deliver(event);
    expect((await stored(event)).lastError.frame).toEqual(frame);
  });
});

describe('a frame in a minified bundle', () => {
  function bundle(sourcemap) {
    const folder = scratchFolder();
    writeFileSync(
      join(folder, 'stock.ts'),
      '\n\nexport function take(n: number): never {\n  throw new RangeError(String(n));\n}\n',
    );
    writeFileSync(join(folder, 'index.ts'), "import { take } from './stock';\nexport const run = () => take(1);\n");
    const outfile = join(folder, 'out (1)', 'index.cjs');
    buildSync({
      entryPoints: [join(folder, 'index.ts')],
      outfile,
      bundle: true,
      minify: true,
      format: 'cjs',
      sourcemap,
    });
    return outfile;
  }

  /** With the stack that Node gives in a function, where nothing rewrites it. */
  function thrownBy(file) {
    const { prepareStackTrace } = Error;
    Error.prepareStackTrace = undefined;
    try {
      return createRequire(file)(file).run();
    } catch (error) {
      return Object.assign(error, { stack: error.stack });
    } finally {
      Error.prepareStackTrace = prepareStackTrace;
    }
  }

  it.each([
    ['the source, by a map beside it', true, /^stock\.ts:4:9$/],
    ['the source, by a map in it', 'inline', /^stock\.ts:4:9$/],
    ['the bundle, with no map', false, /\(index\.cjs:1:\d+\)$/],
  ])('names %s', (_name, sourcemap, frame) => {
    expect(originOf(thrownBy(bundle(sourcemap))).frame).toMatch(frame);
  });

  it('names the bundle if its map is damaged, or time is up', () => {
    const [damaged, late] = [bundle(true), bundle(true)];
    writeFileSync(`${damaged}.map`, '{');
    expect(originOf(thrownBy(damaged)).frame).toMatch(/index\.cjs:1:/);
    expect(originOf(thrownBy(late), false).frame).toMatch(/index\.cjs:1:/);
  });

  it("agrees with Node's own reading of a larger map", () => {
    const outfile = join(scratchFolder(), 'index.js');
    const entryPoints = [join(__dirname, '../../lib/events/payload.ts')];
    buildSync({ entryPoints, outfile, bundle: true, platform: 'node', packages: 'external', sourcemap: true });
    const map = new SourceMap(JSON.parse(readFileSync(`${outfile}.map`, 'utf8')));
    const places = readFileSync(outfile, 'utf8')
      .split('\n')
      .flatMap((text, line) => (text.includes('throw invalid') ? [[line, text.indexOf('invalid')]] : []));
    expect(places.length).toBeGreaterThan(5);
    for (const [line, column] of places) {
      const { originalSource, originalLine, originalColumn } = map.findEntry(line, column);
      expect(placeInSource(`${outfile}:${line + 1}:${column + 1}`)).toBe(
        `${originalSource}:${originalLine + 1}:${originalColumn + 1}`,
      );
    }
  });
});
