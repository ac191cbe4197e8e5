// The debugger view's panes, on a kernel of 1,024 threads to a block.

import { readFileSync } from 'node:fs';
import { beforeEach, expect, test } from 'vitest';
import {
  button,
  currentLine,
  enter,
  laneTexts,
  lineNumber,
  openTab,
  pane,
  press,
  settled,
  shows,
  useSite,
} from './support/browser';
import { TOUR } from './support/kernels';

const { daemon, visit } = useSite();
let path: string;

beforeEach(async () => {
  path = await daemon.session(TOUR.files, TOUR.launch);
});

async function at(line: number, rest: object = {}): ReturnType<typeof visit> {
  const { moment } = await daemon.ask<{ moment: string }>('POST', `${path}/locate`, { line, ...rest });
  const page = await visit(`${path}?at=${moment}`);
  await settled(page);
  return page;
}

test('keys and buttons step both ways, through a call into another file', async () => {
  const page = await at(6, { thread: 5 });
  await shows(page.getByRole('banner'), 'all checks, whole grid');
  await press(page, 'n', 'F10', 'n', 'n');
  await shows(currentLine(page), 'sum += twice(i)');
  await button(page, 'Step into (S)').click();
  await shows(currentLine(page), 'doubled = value * 2');
  await shows(page.getByRole('tab', { selected: true }), 'pair.h');
  await shows(pane(page, 'Stack'), 'twice inlined pair.h:5');
  await press(page, 'u');
  await shows(page.locator('.line-caller'), 'sum += twice(i)');
  await press(page, 'F');
  await shows(page.locator('body'), 'This is the outermost frame');
  await press(page, 'd', 'F');
  await shows(currentLine(page), 'sum += twice(i)');

  await press(page, ']', ']');
  expect((await laneTexts(page, 'sum')).slice(0, 3)).toEqual(['0', '4', '8']);
  await shows(page.locator('.changed').first(), '20');
  await page.reload();
  await settled(page);
  expect(await page.getByLabel('Pass', { exact: true }).inputValue()).toBe('3');
  await shows(pane(page, 'Source'), 'sum = 20');
  // Names have no element of their own, so the pointer goes by the width of a character.
  const zero = await page
    .locator('.cm-line', { hasText: 'for (int pass' })
    .getByText('0', { exact: true })
    .boundingBox();
  await page.mouse.move((zero?.x ?? 0) + 13 * (zero?.width ?? 0), (zero?.y ?? 0) + 8);
  await shows(page.getByRole('tooltip'), 'int passes = 3');
});

test('no value is shown under a stop that it does not belong to', async () => {
  const page = await at(8);
  const { promise: released, resolve: release } = gate();
  await page.route('**/evaluate', (route) => released.then(() => route.continue()));
  const asked = page.waitForRequest('**/evaluate');
  await page.keyboard.press('n');
  await asked;
  expect(await currentLine(page).textContent()).toContain('int sum = 0');
  expect(await laneTexts(page, 'sum')).toContain('not yet assigned');
  release();
  await shows(currentLine(page), 'for (int pass');
  expect(await laneTexts(page, 'sum')).not.toContain('not yet assigned');
});

test('a large table shows the rows in view first, and nothing of the last stop beside them', async () => {
  const page = await at(10, { thread: 600 });
  const summary = pane(page, 'Variables').getByRole('listitem').filter({ hasText: 'sum' }).locator('.summary');
  const visibility = (): Promise<string> => summary.evaluate((element) => getComputedStyle(element).visibility);
  await shows(summary, 'all equal');
  const { promise: released, resolve: release } = gate();
  await page.route('**/evaluate', (route) =>
    route.request().postDataJSON().threads ? route.continue() : released.then(() => route.continue()),
  );
  await page.keyboard.press(']');
  await expect.poll(() => laneTexts(page, 'sum')).toContain('1200');
  const drawn = await laneTexts(page, 'i');
  expect(await laneTexts(page, 'sum')).toEqual(drawn.map((i) => String(2 * Number(i))));
  expect(await visibility()).toBe('hidden');
  await page.getByRole('grid', { name: 'Lanes' }).press('End');
  await page.getByRole('rowheader', { name: '1023' }).waitFor();
  expect((await laneTexts(page, 'sum')).join('')).toBe('');

  release();
  await expect.poll(() => laneTexts(page, 'sum')).toContain('2046');
  await shows(summary, '2·thread');
  expect(await visibility()).toBe('visible');
  await shows(page.locator('[role=gridcell] .changed'), '2046');
});

function gate(): { promise: Promise<void>; resolve: () => void } {
  let resolve = (): void => {};
  const promise = new Promise<void>((settle) => (resolve = settle));
  return { promise, resolve };
}

test('the lane table explains, watches, filters, sorts, formats, expands, transposes and exports', async () => {
  const page = await at(13);
  expect((await laneTexts(page, 'sum')).slice(0, 2)).toEqual(['not here', '6']);
  expect((await laneTexts(page, 'sum')).length).toBeLessThan(40);
  await shows(pane(page, 'block'), '768 went to line 15');
  await shows(pane(page, 'Variables'), '6·thread');
  await shows(pane(page, 'Source'), 'never ran');

  await enter(page, 'Watch an expression', '-sum');
  await enter(page, 'Filter, as in isnan(x)', 'i > 1000');
  await shows(pane(page, 'Details'), '6 of 1,024 threads');
  await page.getByRole('columnheader').getByText('-sum').click();
  await expect.poll(() => laneTexts(page, '-sum')).toEqual(['-6126', '-6102', '-6078', '-6054', '-6030', '-6006']);
  await button(pane(page, 'Details'), 'Expand pair').click();
  await expect.poll(() => laneTexts(page, 'pair.high')).toContain('510.5');

  const download = page.waitForEvent('download');
  await button(page, 'Export as CSV').click();
  const [head, row] = readFileSync(await (await download).path(), 'utf8').split('\r\n');
  expect([head, row]).toEqual([
    expect.stringContaining("block,thread,state,'-sum,i,pair,pair.low"),
    expect.stringContaining('0,1021,here,-6126,1021,'),
  ]);

  await page.getByLabel('Number format').selectOption('hex');
  await expect.poll(() => laneTexts(page, 'pair.low')).toContain('0xfffffc03');
  await button(page, 'Transpose').click();
  await page.getByRole('columnheader').getByText('1017').click();
  await shows(pane(page, 'Variables'), 'thread 1017');
  await enter(page, 'Filter, as in isnan(x)', 'nothing > 1');
  await shows(pane(page, 'Details'), 'The filter is off here');
});

test('a number format covers typedefs, members and Variables, and leaves the keys working', async () => {
  const source = `typedef short level;
struct Reading { level low; float tiny; };
__global__ void read(int *out)
{
    level floor = -2;
    Reading reading = {floor, 3e-7f};
    *out = reading.low;
}`;
  const page = await visit(
    await daemon.session({ 'read.cu': source }, { grid: 1, block: [16, 2], args: { out: [0] } }),
  );
  await page.getByLabel('Number format').focus();
  await page.getByLabel('Number format').selectOption('hex');
  await press(page, 'n', 'n');
  await shows(pane(page, 'Variables'), '{low = 0xfffe, tiny = 0x34a10fb0}');
  expect(await laneTexts(page, 'floor')).toContain('0xfffe');
  await page.getByLabel('Number format').selectOption('fixed');
  await shows(pane(page, 'Variables'), '{low = -2, tiny = 0.0000003000}');

  const download = page.waitForEvent('download');
  await button(page, 'Export as CSV').click();
  expect(readFileSync(await (await download).path(), 'utf8').split('\r\n')[29]).toMatch(/^0,"\(12,1\)",here/);
});

test('at 1024 pixels no control of a toolbar lies over another, or outside the window', async () => {
  const page = await visit(await daemon.example('blur'), { width: 1024 });
  for (const tab of ['Lanes', 'Memory', 'All hits', 'Compare']) {
    await openTab(page, tab);
    await settled(page);
    const clashes = await page.evaluate(() => {
      const rows = '.bar, [aria-label=Details] > .row';
      const controls = [...document.querySelectorAll(`:is(${rows}) :is(button, select, input:not(.unseen), a)`)];
      const isHidden = (control: Element): boolean => {
        const { left, right, top, height } = control.getBoundingClientRect();
        const isOnTop = (x: number): boolean => control.contains(document.elementFromPoint(x, top + height / 2));
        return !isOnTop(left + 2) || !isOnTop(right - 2);
      };
      return controls.filter(isHidden).map((control) => control.ariaLabel ?? control.textContent);
    });
    expect(clashes, tab).toEqual([]);
  }
});

test('a condition is counted over the grid, and its first match is recorded and opened', async () => {
  const page = await at(6);
  await lineNumber(page, 10).click({ button: 'right' });
  await page.getByLabel('Condition').fill('i >= 3000 && passs == 1');
  await page.keyboard.press('Enter');
  await shows(page.getByRole('alert'), 'passs');
  await page.getByLabel('Condition').fill('i >= 3000 && pass == 1');
  await page.keyboard.press('Enter');
  await shows(pane(page, 'Breakpoints'), '1,096 threads');
  await shows(pane(page, 'Variables'), 'thread 952');
  await shows(pane(page, 'Grid'), '2 of 4 blocks recorded');
  await press(page, 'g', 'c');
  expect(await page.getByLabel('Pass', { exact: true }).inputValue()).toBe('2');

  await page.getByRole('slider', { name: 'Map of the grid' }).focus();
  await press(page, 'ArrowRight', 'Enter');
  await shows(pane(page, 'Source'), 'i = 4024');
  const timeline = page.getByRole('slider', { name: 'Time' });
  await timeline.click({ position: { x: 2, y: 1 } });
  await shows(currentLine(page), 'int i = blockIdx.x');
});

test('printed text and hits lead to their moments, and snapshots compare', async () => {
  const page = await at(10, { thread: 7 });
  await press(page, 'p');
  await button(page, 'Save').click();
  await openTab(page, 'All hits');
  await page.getByRole('rowheader', { name: 'thread 7, pass 3' }).click();
  await shows(pane(page, 'Source'), 'sum = 28');
  await press(page, 'p');
  await button(page, 'Save').click();

  await openTab(page, 'Output');
  await page.getByLabel('Search the output').fill('absent');
  await shows(pane(page, 'Details'), 'No line has');
  await page.getByLabel('Search the output').fill('SUM');
  await button(page, /=sum <i>12000<\/i>/).click();
  await shows(pane(page, 'Source'), 'i = 2000');

  await openTab(page, 'Snapshots');
  await page.getByRole('link', { name: 'Line 10, pass 3' }).click();
  await page.getByLabel('Compare with').selectOption({ label: 'Line 10, pass 1' });
  await shows(page.getByRole('main'), '2,047 cells differ');
  await page.getByRole('link', { name: 'Open in the debugger' }).click();
  await shows(pane(page, 'Source'), 'sum = 28');
});

test('an edit that has not been run outlives a link, and is not dropped without a question', async () => {
  const page = await at(8);
  await press(page, 'e');
  await page.keyboard.type(' // unsaved');
  await page.getByRole('link', { name: 'all sessions' }).click();
  await shows(page.getByRole('status'), 'Your edit stays');
  const asked = page.waitForEvent('dialog');
  await page.evaluate(() => void setTimeout(() => location.reload()));
  expect((await asked).type()).toBe('beforeunload');
  await (await asked).dismiss();

  await page.goBack();
  await shows(pane(page, 'Source'), 'int sum = 0; // unsaved');
  page.once('dialog', (dialog) => dialog.accept());
  await button(page, 'Discard').click();
  await shows(currentLine(page), 'int sum = 0;');
  expect(await pane(page, 'Source').textContent()).not.toContain('unsaved');
});

test('a flat buffer takes a row length, and keeps its place while the cursor moves', async () => {
  const page = await at(21, { thread: 1000 });
  await openTab(page, 'Memory');
  await enter(page, 'Rows of', '4');
  await button(page, 'At the cursor').click();
  const elements = page.getByRole('grid', { name: 'Elements of out' });
  await expect.poll(() => elements.getAttribute('aria-rowcount')).toBe('1025');
  await elements.evaluate((grid) => (grid.scrollTop = 250 * 22));
  const row = elements.getByRole('row').filter({ hasText: '[1000]' });
  expect(await row.textContent()).not.toContain('5000');
  await press(page, 'n');
  await shows(row, '5000');
});

test('a breakpoint typed ahead lands where the steps before it lead', async () => {
  const page = await at(6);
  const { promise: released, resolve: release } = gate();
  await page.route('**/step', (route) => released.then(() => route.continue()));
  for (const key of 'nnbn') await page.keyboard.press(key);
  release();
  await shows(pane(page, 'Breakpoints'), 'line 8');
  await shows(currentLine(page), 'for (int pass');
});

test('a link to no moment says so, and offers a way on', async () => {
  const page = await visit(`${path}?at=nonsense`);
  await button(page, 'Open the session at its start').click();
  await shows(currentLine(page), 'int i = blockIdx.x');
});

test('a variable leads to its writes and to a test, and two threads to where they part', async () => {
  const page = await at(21, { thread: 5 });
  const row = pane(page, 'Variables').getByRole('listitem').filter({ hasText: 'sum' });
  await row.hover();
  await button(row, 'Copy sum as a test').click();
  await expect
    .poll(() => page.evaluate(() => navigator.clipboard.readText()))
    .toContain('lanes = { 0 = 0, 5 = -30, 128 = 768');
  await page.mouse.move(0, 0);
  await button(row, 'sum').focus();
  await press(page, 'Tab', 'Enter');
  await shows(currentLine(page), 'sum = -sum');

  await openTab(page, 'Compare');
  await button(page, 'Two threads').click();
  await button(page, 'Find where they part').click();
  await button(page, 'Decided on line 12').click();
  await shows(currentLine(page), 'i % 4 == 1');
});

test('Tab goes through every control without ever losing its place', async () => {
  const page = await at(21);
  const visited: string[] = [];
  while (visited.at(-1) !== 'Export as CSV') {
    await page.keyboard.press('Tab');
    visited.push(await page.evaluate(() => document.activeElement?.ariaLabel ?? document.activeElement?.tagName ?? ''));
    expect(visited.at(-1), `after ${visited.at(-2)}`).not.toBe('BODY');
  }
  const wanted = ['Map of the grid', 'Map of the block', 'Source of tour.cu', 'Next write to sum', 'Time'];
  expect(visited).toEqual(expect.arrayContaining(wanted));
});

test('the keyboard reaches the last lane and moves a pane’s edge, and the theme is remembered', async () => {
  const page = await at(21);
  await page.getByRole('grid', { name: 'Lanes' }).focus();
  await press(page, 'End', 'ArrowRight', 'Enter');
  await shows(pane(page, 'Variables'), 'thread 1023');

  const height = async (): Promise<number> => (await pane(page, 'Details').boundingBox())?.height ?? 0;
  const before = await height();
  await page.getByRole('separator', { name: 'Resize the tables' }).press('ArrowUp');
  await button(page, 'Use the dark theme').click();
  await page.reload();
  await settled(page);
  expect(await height()).toBeGreaterThan(before);
  expect(await page.locator('html').getAttribute('data-theme')).toBe('dark');
});
