import { execFileSync } from 'node:child_process';
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Packs once for every test file. Packing builds, if a source has changed. */
export default function setup({ provide }) {
  const scratch = mkdtempSync(join(tmpdir(), 'outbox-pack-'));
  execFileSync('npm', ['pack', '--pack-destination', scratch], { stdio: 'pipe' });
  provide('tarball', join(scratch, readdirSync(scratch)[0]));
  return () => rmSync(scratch, { recursive: true, force: true });
}
