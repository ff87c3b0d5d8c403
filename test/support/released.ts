import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';

/** Release 1.0.0, whose functions and constructs run beside the new ones during a deploy. */
export const RELEASED_COMMIT = '239086394c6db03448a90511528f21b91e7b4036';

const TOOLS = join(__dirname, '..', '..', '.tools');

/**
 * A path in the release's tree, such as `lib/index.ts` or `dist/lib/cdk/index.js`. The tree is taken from git history
 * and built on first use. It lies inside the package, from where it finds its dependencies.
 */
export function released(path = '') {
  const root = join(TOOLS, 'release-1.0.0');
  if (!existsSync(root)) buildRelease(root);
  return join(root, path);
}

function buildRelease(root) {
  mkdirSync(TOOLS, { recursive: true });
  const cwd = mkdtempSync(join(TOOLS, 'building-'));
  try {
    const parts = ['bin', 'lib', 'lambdas', 'scripts', 'package.json', 'tsconfig.json'];
    const input = execFileSync('git', ['archive', RELEASED_COMMIT, ...parts], {
      cwd: join(TOOLS, '..'),
      maxBuffer: 1e8,
    });
    execFileSync('tar', ['x'], { cwd, input });
    execFileSync(process.execPath, [require.resolve('tsx/cli'), 'scripts/build.ts'], { cwd });
    renameSync(cwd, root);
  } catch (error) {
    // Another test file may have built it meanwhile.
    if (!existsSync(root)) throw error;
  } finally {
    rmSync(cwd, { recursive: true, force: true });
  }
}
