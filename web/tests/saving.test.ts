// What people type and click is saved, or is seen not to be.

import type { Page } from 'playwright-core';
import { beforeEach, expect, test } from 'vitest';
import type { Breakpoint, Snapshot, Watch } from '../src/api/types';
import { button, enter, laneTexts, lineNumber, openTab, pane, press, settled, shows, useSite } from './support/browser';
import { TOUR } from './support/kernels';

const { daemon, visit } = useSite();
let path: string;

beforeEach(async () => {
  path = await daemon.session(TOUR.files, { ...TOUR.launch, grid: [1], block: [32] });
});

const saving = (page: Page): ReturnType<typeof pane> => page.getByRole('complementary', { name: 'Saving' });
const breakpoints = async (): Promise<Breakpoint[]> =>
  (await daemon.ask<{ breakpoints: Breakpoint[] }>('GET', `${path}/breakpoints`)).breakpoints;
const noteOf = async (id: number): Promise<string> => (await daemon.ask<Snapshot>('GET', `/snapshots/${id}`)).note;

async function snapshot(): Promise<number> {
  const { moment } = await daemon.ask<{ moment: string }>('POST', `${path}/focus`, {});
  return (await daemon.ask('POST', `${path}/snapshots`, { moment })).id;
}

test('a note outlasts a restart, and a reload straight after typing', async () => {
  const id = await snapshot();
  const page = await visit(`${path}/snapshots/${id}`);
  await page.getByLabel('Note').click();
  await daemon.kill();
  await page.keyboard.type('typed while away');
  await shows(saving(page), 'Not saved yet');
  await daemon.start();
  await expect.poll(() => noteOf(id)).toBe('typed while away');

  await page.route('**/note', (route) => route.abort());
  await page.keyboard.type(', and more');
  page.once('dialog', (dialog) => dialog.accept());
  await page.reload();
  await expect.poll(() => page.getByLabel('Note').inputValue()).toBe('typed while away, and more');
  await page.unroute('**/note');
  await expect.poll(() => noteOf(id)).toBe('typed while away, and more');
});

test('two people type in one note at once', async () => {
  const id = await snapshot();
  const pages = await Promise.all([0, 1].map(() => visit(`${path}/snapshots/${id}`)));
  const texts = ['lane three is wrong here', 'only in block two so far'];
  await Promise.all(pages.map((page) => page.getByLabel('Note').click()));
  for (const words of [texts.map((text) => text.slice(0, 7)), texts.map((text) => text.slice(7))]) {
    await Promise.all(pages.map((page, at) => page.keyboard.insertText(words[at] ?? '')));
    for (const page of pages)
      await expect.poll(async () => (await page.getByLabel('Note').inputValue()).split('\n').length).toBe(2);
  }
  await expect.poll(async () => (await noteOf(id)).split('\n').sort()).toEqual(texts);
});

test('a tick and a watch are shown as not saved while the daemon is away, and are saved on its return', async () => {
  await daemon.ask('POST', `${path}/breakpoints`, { line: 8 });
  const page = await visit(path);
  await settled(page);
  await daemon.kill();
  await page.getByLabel('Stop at line 8').uncheck();
  await enter(page, 'Watch an expression', 'passes * 7');
  await shows(pane(page, 'Breakpoints'), 'not saved yet');
  await shows(saving(page), 'The watch passes * 7');
  await daemon.start();
  await expect.poll(async () => (await breakpoints())[0]?.enabled).toBe(false);
  await expect.poll(() => laneTexts(page, 'passes * 7')).toContain('21');
  await expect
    .poll(async () => (await daemon.ask<{ watches: Watch[] }>('GET', `${path}/watches`)).watches)
    .toHaveLength(1);
  await expect.poll(() => saving(page).textContent()).not.toContain('Not saved');
});

test('a line gets one breakpoint, a hidden file keeps its own, and a removed condition can be had back', async () => {
  const page = await visit(path);
  await settled(page);
  await lineNumber(page, 6).dblclick();
  await shows(pane(page, 'Breakpoints'), '32 threads');
  // Line 3 has no code, so it stands for line 6.
  await lineNumber(page, 3).click({ button: 'right' });
  await enter(page, 'Condition, tested in every thread just before the line runs', 'threadIdx.x < 5');
  await shows(pane(page, 'Breakpoints'), '5 threads');
  await settled(page);
  await openTab(page, 'pair.h');
  await page.keyboard.press('b');
  await shows(page.getByRole('status'), 'Click a line of this file first');
  expect(await breakpoints()).toMatchObject([{ line: 6, condition: 'threadIdx.x < 5' }]);

  await openTab(page, 'tour.cu');
  await lineNumber(page, 6).click();
  await expect.poll(breakpoints).toEqual([]);
  await button(page, 'Undo').click();
  await expect.poll(breakpoints).toMatchObject([{ line: 6, condition: 'threadIdx.x < 5' }]);
});

test('of two conditions on one line, each is edited by itself', async () => {
  for (const condition of ['i == 1', 'i == 2']) await daemon.ask('POST', `${path}/breakpoints`, { line: 8, condition });
  const page = await visit(path);
  await button(page, 'Edit the condition on line 8').last().click();
  await page.getByRole('dialog').getByRole('textbox').fill('i == 3');
  await page.keyboard.press('Enter');
  await expect.poll(async () => (await breakpoints()).map(({ condition }) => condition)).toEqual(['i == 1', 'i == 3']);
});

test('a snapshot keeps its filter and its frame', async () => {
  const { moment } = await daemon.ask<{ moment: string }>('POST', `${path}/locate`, { file: 'pair.h', line: 5 });
  const page = await visit(`${path}?at=${moment}&frame=1&filter=i>28`);
  const asked: string[] = [];
  page.on('request', (request) => request.method() === 'GET' && asked.push(request.url()));
  await press(page, 'p');
  await button(page, 'Save').click();
  await page.getByRole('dialog').waitFor({ state: 'detached' });
  await enter(page, 'Filter, as in isnan(x)', '');
  await press(page, 'g');
  await openTab(page, 'Snapshots');
  await button(page, 'Go to line 10, pass 1').click();
  await shows(page.locator('.line-caller'), 'sum += twice(i)');
  expect(asked.filter((url) => /\/snapshots\b/.test(url))).toEqual([]);

  await page.getByRole('link', { name: 'Line 10, above line 5' }).click();
  await shows(page.getByRole('main'), 'Only where i>28');
  await shows(page.getByRole('columnheader'), '3 threads');
  await page.getByRole('link', { name: 'Open in the debugger' }).click();
  await shows(page.locator('.line-caller'), 'sum += twice(i)');
  await shows(pane(page, 'Details'), '3 of 32 threads');
});

test('what is typed while a fork compiles goes on as an edit of the fork', async () => {
  const page = await visit(path);
  await press(page, 'e');
  await page.keyboard.type(' // first');
  await page.route('**/fork', async (route) => {
    await page.keyboard.type(' second');
    await route.continue();
  });
  await page.keyboard.press('Control+Enter');
  await shows(page.getByRole('banner'), 'fork of');
  await shows(pane(page, 'Source'), '// first second');
  page.once('dialog', (dialog) => dialog.accept());
  await button(page, 'Discard').click();
  await expect.poll(() => pane(page, 'Source').textContent()).not.toContain('second');
  await shows(pane(page, 'Source'), '// first');
});
