// Real Chromium against a real daemon. Every test also fails on a script error, a breach of the content security
// policy, or a request to another host.

import { existsSync } from 'node:fs';
import { basename, delimiter, join } from 'node:path';
import { chromium, type Browser, type Locator, type Page } from 'playwright-core';
import { afterAll, afterEach, beforeAll, expect } from 'vitest';
import { Daemon, TOKEN } from './daemon';

interface Visit {
  /** Null for a stranger. */
  token?: string | null;
  theme?: 'light' | 'dark';
  width?: number;
  height?: number;
}

interface Site {
  daemon: Daemon;
  visit: (path: string, how?: Visit) => Promise<Page>;
  /** For another program's pages, on loopback. */
  newPage: () => Promise<Page>;
}

export function findOnPath(name: string): string | undefined {
  const folders = process.env.PATH?.split(delimiter) ?? [];
  return folders.map((folder) => join(folder, name)).find(existsSync);
}

function findChromium(): string {
  const paths = ['chromium', 'chromium-browser', 'google-chrome'].flatMap((name) => findOnPath(name) ?? []);
  const found = [...paths, chromium.executablePath()].find(existsSync);
  if (!found) throw new Error('these tests need Chromium: install it, or run `npx playwright-core install chromium`');
  return found;
}

/** Call this once, at the top of a file of tests. */
export function useSite(): Site {
  const daemon = new Daemon();
  const faults: string[] = [];
  let browser: Browser;

  beforeAll(async () => {
    [browser] = await Promise.all([chromium.launch({ executablePath: findChromium() }), daemon.start()]);
  });
  afterEach(async () => {
    await Promise.all(browser.contexts().map((context) => context.close()));
    expect(faults.splice(0)).toEqual([]);
  });
  afterAll(() => Promise.all([browser?.close(), daemon.dispose()]));

  async function visit(
    path: string,
    { token = TOKEN, theme = 'light', width = 1280, height = 720 }: Visit = {},
  ): Promise<Page> {
    const context = await browser.newContext({
      viewport: { width, height },
      colorScheme: theme,
      permissions: ['clipboard-read', 'clipboard-write'],
    });
    context.setDefaultTimeout(60_000);
    await context.route(
      (url) => url.origin !== daemon.url,
      (route) => (faults.push(route.request().url()), route.abort()),
    );
    // Only a debug build of the daemon serves this folder itself.
    const bundle = process.env.LANEWISE_LIVE_BUNDLE;
    if (bundle)
      await context.route('**/assets/*/*', (route) =>
        route.fulfill({ path: join(bundle, basename(route.request().url())) }),
      );
    const page = await context.newPage();
    page.on('pageerror', (error) => faults.push(error.stack ?? error.message));
    page.on('console', (message) => message.text().includes('Content Security Policy') && faults.push(message.text()));
    const url = new URL(path, daemon.url);
    if (token) url.searchParams.set('token', token);
    await page.goto(url.href);
    return page;
  }

  async function newPage(): Promise<Page> {
    const context = await browser.newContext();
    context.setDefaultTimeout(60_000);
    await context.route(
      (url) => url.hostname !== '127.0.0.1',
      (route) => route.abort(),
    );
    return context.newPage();
  }

  return { daemon, visit, newPage };
}

/** Waits until the cursor has a view and is going nowhere. */
export async function settled(page: Page): Promise<void> {
  await page.waitForFunction(() => {
    const main = document.querySelector<HTMLElement>('main[aria-busy=false]');
    return main && main.dataset.moment === new URLSearchParams(location.search).get('at');
  });
}

export async function press(page: Page, ...keys: string[]): Promise<void> {
  await settled(page);
  for (const key of keys) await page.keyboard.press(key);
  await settled(page);
}

export function button(within: Page | Locator, name: string | RegExp): Locator {
  return within.getByRole('button', { name, exact: true });
}

export function pane(page: Page, name: string): Locator {
  return page.getByRole('region', { name, exact: true });
}

export function openTab(page: Page, name: string): Promise<void> {
  return page.getByRole('tab', { name }).click();
}

/** Waits until the text is there. */
export async function shows(locator: Locator, text: string): Promise<void> {
  await expect.poll(async () => (await locator.allTextContents()).join('\n').replace(/\s+/g, ' ')).toContain(text);
}

export function currentLine(page: Page): Locator {
  return page.locator('.line-current');
}

export function lineNumber(page: Page, line: number): Locator {
  return page.locator('.cm-lineNumbers').getByText(String(line), { exact: true }).last();
}

export async function enter(page: Page, label: string, text: string): Promise<void> {
  await page.getByLabel(label, { exact: true }).and(page.locator('input')).fill(text);
  await page.keyboard.press('Enter');
}

/** A file to give to a file input. */
export function upload(name: string, content: string | Buffer): { name: string; mimeType: string; buffer: Buffer } {
  return { name, mimeType: 'application/octet-stream', buffer: Buffer.from(content) };
}

/** The texts of the lane table's drawn cells under an expression. */
export function laneTexts(page: Page, expression: string): Promise<string[]> {
  return page.evaluate((wanted) => {
    const heads = [...document.querySelectorAll<HTMLElement>('[role=columnheader]')];
    const column = heads.find((head) => head.querySelector('.name')?.textContent?.trim() === wanted)?.dataset.column;
    return [...document.querySelectorAll(`[role=gridcell][data-column="${column}"] .value`)].map(
      (cell) => cell.textContent ?? '',
    );
  }, expression);
}
