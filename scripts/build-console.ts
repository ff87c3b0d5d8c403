import { copyFileSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildSync } from 'esbuild';

const SOURCE = 'lib/console/page';
const TARGET = 'dist/lib/console/page';
const TYPEFACE = 'node_modules/@fontsource-variable/inter';

function licenseOf(folder: string): string {
  const { name, license } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  const file = readdirSync(folder).find((each) => /^(un)?licen[cs]e/i.test(each));
  return `${name} (${license})\n\n${file ? readFileSync(join(folder, file), 'utf8') : ''}`;
}

/** Bundles the console's page, with the licenses of what it carries. */
export function buildConsolePage(): void {
  const { metafile } = buildSync({
    entryPoints: [
      { in: join(SOURCE, 'app.tsx'), out: 'app' },
      { in: join(SOURCE, 'styles', 'index.css'), out: 'app' },
    ],
    outdir: TARGET,
    bundle: true,
    minify: true,
    format: 'esm',
    target: ['chrome123', 'firefox120', 'safari17.5'],
    define: { 'process.env.NODE_ENV': '"production"' },
    external: ['/inter.woff2'],
    legalComments: 'none',
    metafile: true,
  });
  for (const name of ['index.html', 'icon.svg']) copyFileSync(join(SOURCE, name), join(TARGET, name));
  copyFileSync(join(TYPEFACE, 'files', 'inter-latin-wght-normal.woff2'), join(TARGET, 'inter.woff2'));
  const bundled = Object.keys(metafile.inputs).flatMap(
    (path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? [],
  );
  writeFileSync(join(TARGET, 'LICENSES.txt'), [...new Set(bundled), TYPEFACE].map(licenseOf).join('\n\n'));
}
