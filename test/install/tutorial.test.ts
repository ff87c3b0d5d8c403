// Does what docs/learn/tutorial.md says, from top to bottom. The words after a block's fence say what the block is:
//
//   ts, diff         a change to the file that its first line names
//   sh               typed into the second terminal, or with `dev` left running in the first
//   sh aws           needs an account, and is not run
//   text             lines that the last command printed, or with `dev` that the first terminal has printed since
//   text dev-input   typed into the first terminal
//
// A numbered list is done in the console. See `inConsole` for its wording.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { button, tally, useBrowser } from '../console/browser/browser.js';
import { applyChange, TUTORIAL } from '../support/samples.js';
import { emptyFolder, sh, startInTerminal, withSource, write } from './user.js';

const open = useBrowser();

const STEP = /^```(?<kind>[^\n]*)\n(?<code>[\s\S]*?)^```$|^\d\. (?<item>.*(\n {3}.*)*)/gm;
const VARIES = [/\d\d:\d\d:\d\d\.\d+/g, /[\da-f-]{36}/g, /:\d+\/#token=\S+/g, /in [\d.]+ s\./g];

/** Each line, without its time, ids and padding. */
function linesOf(text) {
  const steady = VARIES.reduce((rest, pattern, index) => rest.replace(pattern, `<${index}>`), text);
  return steady.split('\n').map((line) => line.trim().replace(/ +/g, ' '));
}

/** In any order, and a line that is shown twice must be printed twice. */
function expectLines(printed, shown) {
  const left = linesOf(printed);
  const missing = linesOf(shown.trim()).filter((line) => !left.includes(line) || !left.splice(left.indexOf(line), 1));
  expect(missing, `The page shows lines that are not in:\n${printed}\n`).toEqual([]);
}

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return String(port);
}

/** A shell that keeps its folder and its functions from one block to the next. */
function shellIn(folder) {
  const [functions, place] = ['functions', 'place'].map((name) => join(emptyFolder(), name));
  const shell = {
    cwd: folder,
    printed: '',
    async run(script) {
      const keep = `declare -f > ${functions}\nprintf %s "$PWD" > ${place}`;
      shell.printed = await sh(shell.cwd, `touch ${functions}\nsource ${functions}\n${script}\n${keep}`);
      shell.cwd = readFileSync(place, 'utf8');
    },
  };
  return shell;
}

/** The test is quicker than a reader, and may open a screen before its events have come. So it refreshes. */
async function find(page, locator) {
  const found = locator.filter({ visible: true }).first();
  await found.waitFor({ timeout: 10_000 }).catch(() => button(page, 'Refresh').dispatchEvent('click'));
  await found.waitFor();
  return found;
}

/** Bold words are on the screen: "choose **X**", "type `text` under **X**", "**X** is 2", or else just to be seen. */
async function inConsole(page, item) {
  const labels = [
    ...item.matchAll(/(?<verb>choose |type `(?<text>.+?)` under )?\*\*(?<label>.+?)\*\*( is (?<count>\d+))?/gi),
  ];
  expect(labels, `This step names nothing on the screen: ${item}`).not.toEqual([]);
  for (const { verb, text, label, count } of labels.map(({ groups }) => groups)) {
    const dialog = page.getByRole('dialog');
    const scope = (await dialog.isVisible()) ? dialog : page;
    const literal = label.replace(/[.?]/g, '\\$&');
    // A link of the menu may have a count after its name.
    const name = new RegExp(`^${literal}( ?\\d+)?$`);
    const words = new RegExp(`(^|\\s)${literal}(\\s|$)`);
    if (text) await scope.getByLabel(label).fill(text);
    else if (count) await expect.poll(() => tally(dialog, label), { timeout: 30_000 }).toBe(count);
    else if (verb) await (await find(page, button(scope, label).or(scope.getByRole('link', { name })))).click();
    else await find(page, page.getByText(words));
  }
}

it('follows the tutorial', async () => {
  const text = readFileSync(TUTORIAL, 'utf8');
  const [, port] = /--port (\d+)/.exec(text);
  const steps = text.replace(new RegExp(`(?<=--port |127\\.0\\.0\\.1:)${port}`, 'g'), await freePort()).matchAll(STEP);
  const shell = shellIn(emptyFolder());
  const files = {};
  let dev: ReturnType<typeof startInTerminal>;
  let page: Awaited<ReturnType<typeof open>>;
  let checked = 0;

  function save(code) {
    const name = applyChange(files, code);
    write(shell.cwd, name, files[name]);
  }
  const blocks = {
    ts: save,
    diff: save,
    sh: (code) => shell.run(withSource(code)),
    'sh aws': () => {},
    'sh dev': (code) => {
      dev = startInTerminal(shell.cwd, code);
    },
    text: (code) => expectLines(shell.printed, code),
    'text dev': async (code) => {
      await dev.until(() => expectLines(dev.printed.slice(checked), code));
      checked = dev.printed.length;
    },
    'text dev-input': (code) => dev.type(code),
  };

  for (const { kind, code, item } of Array.from(steps, ({ groups }) => groups)) {
    if (item) {
      page ??= await open(/The console is at (\S+)/.exec(dev.printed)[1]);
      await inConsole(page, item.replace(/\s+/g, ' '));
    } else {
      expect(Object.keys(blocks)).toContain(kind);
      await blocks[kind](code);
    }
  }
  await dev.interrupt();

  expect(page, 'The page has no step in the console.').toBeDefined();
  // What the page says does not happen: a second event for the duplicate, or an order that ships twice or unpaid.
  const count = (type) => dev.printed.split(`  ${type}  `).length - 1;
  const orders = new Set(text.match(/^order \w+/gm));
  expect(['order.placed', 'order.shipped', 'refund.due'].map(count)).toEqual([orders.size, 3, 0]);
});
