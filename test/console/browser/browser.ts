import { existsSync, readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { type Browser, chromium } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';

const AXE = readFileSync(require.resolve('axe-core/axe.min.js'), 'utf8');

function findBrowser() {
  const folders = (process.env.PATH ?? '').split(delimiter);
  const candidates = ['chromium', 'chromium-browser', 'google-chrome'].flatMap((name) =>
    folders.map((each) => join(each, name)),
  );
  const path = process.env.CHROMIUM ?? candidates.find((each) => existsSync(each));
  if (!path) throw new Error('No Chromium was found. Install it, or set CHROMIUM to the path of one.');
  return path;
}

/**
 * One browser for the file, and a function that opens a console's view in a fresh profile. The test fails if the page
 * throws, breaks its content policy, or asks anything of another origin.
 */
export function useBrowser() {
  let browser: Browser;
  beforeAll(async () => {
    browser = await chromium.launch({ executablePath: findBrowser(), args: ['--disable-gpu', '--disable-quic'] });
  });
  afterAll(() => browser?.close());

  return async function open(url, path = '/', options = {}) {
    const { origin, hash } = new URL(url);
    const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, baseURL: origin, ...options });
    const page = await context.newPage();
    const faults = [];
    page.setDefaultTimeout(20_000);
    page.on('pageerror', (error) => faults.push(error.message));
    page.on('console', (line) => /Content Security Policy/.test(line.text()) && faults.push(line.text()));
    page.on('request', (request) => new URL(request.url()).hostname !== '127.0.0.1' && faults.push(request.url()));
    onTestFinished(async ({ task }) => {
      if (task.result?.state === 'fail') console.log(`${page.url()} shows:\n${await page.locator('body').innerText()}`);
      await context.close();
      expect(faults).toEqual([]);
    });
    await page.goto(`${origin}${path}${hash}`);
    return page;
  };
}

/** Resolves when the page has drawn its screen and is reading nothing. */
export async function settled(page) {
  await page.locator('.screen-heading, .notice.bad').first().waitFor();
  await page.waitForFunction(() => !document.querySelector('.loading, progress:not([value])'));
}

/** What axe finds wrong with the page as it stands. */
export async function violations(page) {
  // Evaluated, since the page's policy would refuse a script element.
  if (!(await page.evaluate(() => 'axe' in window))) await page.evaluate(AXE);
  const results = await page.evaluate(() => window.axe.run({ resultTypes: ['violations'], preload: false }));
  return results.violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html.slice(0, 160)}`));
}

const LOOKS = {
  light: { colorScheme: 'light', width: 1280 },
  dark: { colorScheme: 'dark', width: 1280 },
  narrow: { colorScheme: 'light', width: 400 },
};

/** In both themes and a narrow window, the page must fit and pass axe's checks. */
export async function inspectLooks(page, name) {
  await settled(page);
  await page.evaluate(() => scrollTo(0, 0));
  for (const [look, { colorScheme, width }] of Object.entries(LOOKS)) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 800 });
    // For looking over a change to the design.
    if (process.env.SCREENSHOTS)
      await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${look}.png`), fullPage: true });
    const tooWide = await page.evaluate(() =>
      [document.documentElement, ...document.querySelectorAll('.panel, dialog')].some(
        (each) => each.scrollWidth > each.clientWidth,
      ),
    );
    expect
      .soft({ look, tooWide, violations: await violations(page) })
      .toEqual({ look, tooWide: false, violations: [] });
  }
}

export const button = (scope, name) => scope.getByRole('button', { name, exact: typeof name === 'string' });
export const link = (scope, name) => scope.getByRole('link', { name });
export const row = (scope, hasText) => scope.locator('tbody tr', { hasText });
export const seen = (scope, text) => scope.getByText(text).first().waitFor();
export const tally = (scope, label) =>
  scope
    .locator('.tally div', { has: scope.page().getByText(label, { exact: true }) })
    .locator('dd')
    .innerText();

/** Confirms the open dialog, and gives the one that follows once the change has finished. */
export async function confirm(page, verb, reason = '') {
  const dialog = page.getByRole('dialog');
  await dialog.getByLabel('Reason').fill(reason);
  await button(dialog, verb).click();
  await dialog.locator('.button.primary', { hasText: 'Close' }).waitFor();
  return dialog;
}

export const focused = (page) => page.evaluate(() => document.activeElement.tagName);

export const close = (page) => button(page.getByRole('dialog'), 'Close').click();
