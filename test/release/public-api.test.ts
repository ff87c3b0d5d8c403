// public-api.txt is what users may rely on. A release may add to it; a line that changes or goes is a break.
import { expect, it } from 'vitest';
import { publicApi } from '../support/declarations.js';

it('matches the checked-in report of the public API', async () => {
  const { entries, declarations } = publicApi();
  const lists = entries.map(({ entry, exported }) => `# ${entry} exports\n${exported.sort().join('\n')}`);
  await expect(
    `${[...lists, '# Declarations', ...[...declarations.keys()].sort()].join('\n\n')}\n`,
  ).toMatchFileSnapshot('public-api.txt');
});
