// Whole stories, from a link to the bug.

import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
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
  upload,
  useSite,
} from './support/browser';
import { BINARY, ROOT, TOKEN } from './support/daemon';
import { npyOf, TRANSPOSE } from './support/kernels';

const { daemon, visit } = useSite();

test('a NaN leads back to the subtraction that went below zero', async () => {
  const page = await visit(await daemon.example('layer-norm'));
  await shows(currentLine(page), 'rsqrtf(variance');
  expect(await laneTexts(page, 'scale')).toContain('not yet assigned');

  await button(page, 'Trace its inputs').click();
  const chain = pane(page, 'Where it came from');
  await shows(chain, 'NaN line 24');
  await button(chain, /^variance = -/).click();
  await shows(currentLine(page), 'mean_square - mean * mean');
  await button(chain, /^mean = 3000/).click();
  await shows(chain, 'warp_sum(sum) / width');

  await shows(currentLine(page), 'warp_sum(sum) / width');
  await settled(page);
  await page.goBack();
  await shows(currentLine(page), 'mean_square - mean * mean');
});

test('a wrong cell leads to its writer, and an edit mends it', async () => {
  const page = await visit(await daemon.session(TRANSPOSE.files, TRANSPOSE.launch));
  await shows(pane(page, 'Findings'), 'Nothing found');
  await lineNumber(page, 9).click();
  await shows(pane(page, 'Breakpoints'), 'line 9');
  await enter(page, 'Watch an expression', 'x + y');

  await openTab(page, 'Memory');
  const expected = upload('expected.npy', npyOf(TRANSPOSE.expected, [16, 16]));
  await page.getByLabel('Expected').setInputFiles(expected);
  await shows(pane(page, 'Details'), '224 of 256 differ');
  await page.locator('.value.wrong').first().click();
  await shows(pane(page, 'Where it came from'), 'out[0][1] = 1');
  await shows(currentLine(page), '= tile[y][x];');
  expect(await page.getByLabel('Thread', { exact: true }).inputValue()).toBe('1,0');

  await press(page, 'e');
  const source = page.getByRole('textbox', { name: 'Source of transpose.cu' });
  const mended = `// Mended.\n${TRANSPOSE.files['transpose.cu'].replace('= tile[y][x];', '= tile[x][y];')}`;
  await source.fill(mended.replace('tile[x][y];', 'tile[x][why];'));
  await page.keyboard.press('Control+Enter');
  await shows(page.getByRole('alert'), 'transpose.cu:10: error');
  await shows(page.locator('.cm-lintRange-error'), 'why');
  await source.fill(mended);
  await page.keyboard.press('Control+Enter');

  await shows(page.getByRole('banner'), 'fork of');
  await shows(pane(page, 'Details'), '224 of 256 differ');
  await shows(pane(page, 'Breakpoints'), 'line 10');
  await shows(pane(page, 'Variables'), 'x + y');
  await openTab(page, 'Memory');
  await shows(pane(page, 'Details'), 'All 256 match');
});

test('a race is seen from both sides, and is gone once the barrier moves', async () => {
  const page = await visit(await daemon.example('blur'));
  await button(page, 'Both sides').click();
  const write = page.getByRole('article', { name: 'write on line' }).first();
  const read = page.getByRole('article', { name: 'read on line' });
  await shows(write.locator('.line.isCurrent'), '] = sample(signal, i');
  await shows(read.locator('.line.isCurrent'), 'neighbour = tile[t + tap]');
  await write.getByRole('button').click();
  await shows(currentLine(page), '] = sample(signal, i');
  await read.getByRole('button').click();
  await shows(currentLine(page), 'neighbour = tile[t + tap]');
  await openTab(page, 'Lanes');
  await page.locator('[role=gridcell] .unordered').first().waitFor();

  await press(page, 'e');
  await pane(page, 'Source').getByText('float sum = 0;').click();
  await page.keyboard.press('End');
  await page.keyboard.type(' __syncthreads();');
  await page.keyboard.press('Control+Enter');
  await shows(pane(page, 'Details'), 'Gone: Race');
  await shows(pane(page, 'Findings'), 'Nothing found');
});

test('a second person opens a link after a restart, and the two work together', async () => {
  const [path, token] = await Promise.all([daemon.example('matmul'), daemon.person('second')]);
  const first = await visit(path);
  await press(first, 'n', 'n', 'j', 'b', 'p');
  await first.getByLabel('Note').fill('<b>Look</b> at the row');
  await button(first, 'Save').click();
  await shows(first.getByRole('tab', { name: 'Snapshots' }), '1');
  await button(first, 'Copy link').click();
  const link = await first.evaluate(() => navigator.clipboard.readText());
  const line = await currentLine(first).textContent();
  const values = await pane(first, 'Variables').textContent();

  await daemon.kill();
  await shows(first.getByRole('status'), 'Reconnecting');
  await daemon.start();

  const second = await visit(link, { token: null });
  await enter(second, 'Token', token);
  await settled(second);
  expect(second.url()).toBe(link);
  expect(await pane(second, 'Variables').textContent()).toBe(values);
  await shows(pane(second, 'Breakpoints'), '2,304 threads');
  await openTab(second, 'Snapshots');
  await shows(pane(second, 'Details'), '<b>Look</b> at the row');

  await press(second, 'n', 'b');
  await expect.poll(() => pane(first, 'Breakpoints').getByRole('listitem').count()).toBe(2);
  expect(await currentLine(first).textContent()).toBe(line);
  await button(first, 'Follow second').click();
  await press(second, 'n', 'j');
  await expect
    .poll(() => first.locator('main').getAttribute('data-moment'))
    .toBe(await second.locator('main').getAttribute('data-moment'));

  await daemon.kill();
  await shows(second.getByRole('status'), 'Reconnecting');
  await openTab(second, 'Memory');
  await shows(second.getByRole('alert'), 'does not answer');
  await daemon.start();
  await second.getByRole('grid', { name: 'Elements of product' }).waitFor();
  await press(second, 'j');
  await shows(pane(first, 'Variables'), 'thread (3,0)');

  await openTab(second, 'Snapshots');
  await openTab(first, 'Snapshots');
  await second.getByRole('link', { name: /^Line/ }).click();
  await second.getByLabel('Note').fill('It is the column');
  await shows(pane(first, 'Details'), 'It is the column');
});

test('an OpenCL session is made from an example, and speaks OpenCL', async () => {
  const page = await visit('/new');
  await button(page, /^particles/).click();
  await page.getByLabel('box.columns').waitFor();
  await page.getByLabel('Device').selectOption('sim');
  await button(page, 'Run and debug').click();
  await shows(pane(page, 'Findings'), 'Out of bounds');
  await shows(pane(page, 'Details'), '64 work-items');
  await button(pane(page, 'Variables'), 'Expand box').click();
  await shows(pane(page, 'Variables').getByRole('listitem').filter({ hasText: 'box.gravity' }), '9.81');
});

test('a C++ AMP program’s launch opens on its race, with its lambda’s variables', async () => {
  const env = { ...process.env, LANEWISE_URL: daemon.url, LANEWISE_TOKEN: TOKEN };
  const program = join(ROOT, 'tests/cases/amp-tile-race/app.cpp');
  const { stderr } = await promisify(execFile)(BINARY, ['run', '--engine', 'sim', program], { env });
  const link = /http\S+/.exec(stderr)?.[0];
  expect(link, stderr).toBeDefined();

  const page = await visit(link ?? '');
  await button(pane(page, 'Findings'), /^read/).click();
  await shows(currentLine(page), 'opposite = board[TILE - 1 - seat]');
  await shows(pane(page, 'Variables').getByRole('listitem').filter({ hasText: 'doubled' }), '2 + 2·thread');
  await button(pane(page, 'Variables'), 'doubled').click();
  await shows(pane(page, 'Where it came from'), '2 * values[at.global]');
});

test('a program’s page opens its launches, and one click on a NaN reaches the first kernel’s line', async () => {
  const env = { ...process.env, LANEWISE_URL: daemon.url, LANEWISE_TOKEN: TOKEN };
  const program = join(ROOT, 'tests/programs/three_kernels.cu');
  const { stderr } = await promisify(execFile)(BINARY, ['run', '--engine', 'sim', program], { env });
  const page = await visit(/The whole program: (\S+)/.exec(stderr)?.[1] ?? stderr);
  await shows(page.getByRole('row').nth(6), 'Copy from the host');
  await page.getByRole('link', { name: 'share, launch 1' }).click();
  await settled(page);
  await page.goto(`${page.url().split('?')[0]}?tab=memory&buffer=out`);
  await page.getByRole('gridcell').getByText('NaN').first().click();
  await shows(pane(page, 'Where it came from'), 'grown[threadIdx.x] = expf(in[threadIdx.x])');
  await page.getByRole('link', { name: 'line 5 of an earlier launch' }).click();
  await shows(currentLine(page), 'expf(in[threadIdx.x])');
});

test('a race between streams is a finding of its launch, and leads to the program’s page', async () => {
  const env = { ...process.env, LANEWISE_URL: daemon.url, LANEWISE_TOKEN: TOKEN };
  const program = join(ROOT, 'tests/cases/app-wrong-stream/app.cu');
  await promisify(execFile)(BINARY, ['run', '--engine', 'sim', program], { env });
  const page = await visit('/?search=consume');
  await page.getByRole('link', { name: 'consume, launch 1' }).click();
  await shows(pane(page, 'Findings'), 'a write at app.cu:4 by launch 1 of produce');
  await page.getByRole('link', { name: 'See the program' }).click();
  await shows(page.getByRole('main'), 'Race on byte 4 of data');
});
