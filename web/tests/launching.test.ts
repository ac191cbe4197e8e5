// New session and Edit: a launch means in the browser what it means on the command line.

import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Page, Route } from 'playwright-core';
import { expect, test } from 'vitest';
import { button, enter, openTab, pane, press, settled, shows, upload, useSite } from './support/browser';

const { daemon, visit } = useSite();
const TUNED = `struct Tune { int shift; float gain; };
__global__ void tuned(float *out, Tune tune, int bias)
{
    out[threadIdx.x] = tune.shift * tune.gain + bias;
}
`;

async function runOnSimulator(page: Page): Promise<void> {
  await page.getByLabel('Device').selectOption('sim');
  await button(page, 'Run and debug').click();
  await settled(page);
}

async function outputOf(page: Page, count: number): Promise<unknown[]> {
  const path = `${new URL(page.url()).pathname}/buffers/out?count=${count}`;
  return (await daemon.ask<{ values: unknown[] }>('GET', path)).values;
}

test('a folder brings its headers, its raw bytes and its exact numbers, and no local size is made up', async () => {
  const files = {
    'src/copy.cl': `#include "inc/util.h"\nkernel void copy(global uchar *in, global long *out, long big)
{ out[get_global_id(0)] = get_global_id(0) < 4 ? SAME(in[get_global_id(0)]) : big + get_local_size(0); }\n`,
    'src/inc/util.h': '#define SAME(x) (x)\n',
    'data/in.bin': Buffer.from([200, 201, 7, 8]),
    'Cargo.toml': '[package]\n',
    'cases/launch.toml': `source = "../src/copy.cl"\nglobal = [100]
[args]\nin = { file = "../data/in.bin" }\nout = { len = 100 }\nbig = 9007199254740993\n`,
  };
  const folder = join(daemon.folder, 'project');
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  const page = await visit('/new', { width: 900 });
  await page.getByLabel('Add a folder').setInputFiles(folder);
  await page.getByLabel('File of in').waitFor();
  for (const tab of await page.getByRole('tab').all()) await tab.click({ timeout: 5000 });
  await runOnSimulator(page);
  expect(await outputOf(page, 5)).toEqual([200, 201, 7, 8, '9007199254741093']);
});

test('files are made and renamed, options are quoted as in a shell, and typed work is not overwritten', async () => {
  const page = await visit('/new');
  const source = '#include "inc/util.cuh"\n__global__ void k(int *out) { *out = SCALE * ten(); }\n';
  await page.getByRole('textbox', { name: 'Source of kernel.cu' }).fill(source);
  await button(page, 'New file').click();
  await enter(page, 'Path', 'util.cuh');
  await page.getByRole('textbox', { name: 'Source of util.cuh' }).fill('__device__ int ten() { return 10; }\n');
  await button(page, 'Rename util.cuh').click();
  await enter(page, 'Path', 'inc/util.cuh');
  await page.getByLabel('Compiler options').fill('-DSCALE="(1 + 2)" -DOTHER');
  const asked = page.waitForEvent('dialog');
  await page.getByLabel('Add files').setInputFiles(upload('kernel.cu', 'not this'));
  await (await asked).dismiss();
  await runOnSimulator(page);
  expect(await outputOf(page, 1)).toEqual([30]);
});

test('the arguments follow the kernel, even when it runs straight after an edit', async () => {
  const page = await visit('/new');
  const source = page.getByRole('textbox', { name: 'Source of kernel.cu' });
  await source.fill(TUNED);
  await page.getByLabel('tune.shift').fill('3');
  await page.getByLabel('tune.gain').fill('5');
  await page.getByLabel('bias').fill('100');
  await page.getByRole('combobox', { name: 'Kernel' }).selectOption({ label: 'tuned' });
  await page.getByLabel('Device').selectOption('sim');
  await source.fill(
    TUNED.replaceAll('gain', 'scale').replace('int shift;', 'int added, shift;').replace('int bias', 'float bias'),
  );
  await button(page, 'Run and debug').click();
  await settled(page);
  expect(await outputOf(page, 1)).toEqual([103]);
});

test('a key that the kernel never had is shown, and refused as on the command line', async () => {
  const page = await visit('/new');
  const launch = 'grid = 1\nblock = 1\n[args]\nout = [0]\ntune = { shift = 1, gain = 2 }\nbias = 1\nbais = 2\n';
  // Run is pressed while the launch file is still on its way, and waits for it.
  const reading = new Promise<Route>((hold) => void page.route('**/read-launch', hold));
  await page.getByLabel('Add files').setInputFiles([upload('tuned.cu', TUNED), upload('launch.toml', launch)]);
  await button(page, 'Run and debug').click();
  await (await reading).continue();
  await shows(page.getByRole('alert'), 'bais');
  await button(page, 'Remove bais').click();
  await runOnSimulator(page);
  expect(await outputOf(page, 1)).toEqual([3]);
});

test('Edit changes the launch and a parameter’s type together', async () => {
  const args = { out: { len: 2 }, tune: { shift: 2, gain: 4 }, bias: 1 };
  const page = await visit(
    await daemon.session({ 'tuned.cu': TUNED }, { kernel: '_Z5tunedPf4Tunei', grid: 1, block: 1, args }),
  );
  await press(page, 'e');
  await page.getByLabel('bias').fill('0.5');
  await page.getByRole('form', { name: 'Launch' }).getByLabel('Block').fill('2');
  await page.getByRole('textbox', { name: 'Source of tuned.cu' }).fill(TUNED.replace('int bias', 'float bias'));
  await page.keyboard.press('Control+Enter');
  await shows(page.getByRole('banner'), 'fork of');
  expect(await outputOf(page, 2)).toEqual([8.5, 8.5]);
  await button(page, 'Edit').waitFor();
});

test('a live compile’s error does not scroll the editor from the caret', async () => {
  const page = await visit('/new');
  await pane(page, 'Source').locator('.cm-content').click();
  await page.keyboard.insertText(`wrong from the start;${'\n'.repeat(200)}// here`);
  await page.getByRole('alert').waitFor();
  expect(await page.locator('.cm-scroller').evaluate((scroller) => scroller.scrollTop)).toBeGreaterThan(2000);
});

test('a source in UTF-16 is refused by its encoding’s name', async () => {
  const page = await visit('/new');
  await page.getByLabel('Add files').setInputFiles(upload('wide.cu', Buffer.from(`\ufeff${TUNED}`, 'utf16le')));
  await shows(page.getByRole('alert'), 'wide.cu is saved as UTF-16');
});

test('the list imports, and its search is kept by Back', async () => {
  const page = await visit(await daemon.example('blur'));
  await daemon.example('matmul');
  const download = page.waitForEvent('download');
  await page.getByRole('link', { name: 'Export as a file' }).click();
  await page.getByRole('link', { name: 'all sessions' }).click();
  await page.getByLabel('Import').setInputFiles(await (await download).path());
  await settled(page);
  await page.goBack();
  await page.getByLabel('Search').fill('race');
  await expect.poll(() => page.getByRole('link', { name: 'matmul' }).count()).toBe(0);
  await page.getByRole('link', { name: 'blur' }).last().click();
  await openTab(page, 'Memory');
  await page.goBack();
  await expect.poll(() => page.getByLabel('Search').inputValue()).toBe('race');
});
