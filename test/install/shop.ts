// The README's app, as its pages give it.
import { samplesIn } from '../support/samples.js';
import { withSource } from './user.js';

const PAGES = ['README.md', 'docs/learn/wiring.md'];

export const shopFiles = PAGES.flatMap((page) => samplesIn(page)).filter(({ name }) => name);

/** The block of commands that begins with `start`. */
export const shopCommands = (start) =>
  withSource(PAGES.flatMap((page) => samplesIn(page, 'sh')).find(({ code }) => code.startsWith(start)).code);
