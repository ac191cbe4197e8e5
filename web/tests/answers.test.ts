// What the panes say is true of the whole run, and of the very variable, thread or line that they name.

import { readFileSync } from 'node:fs';
import type { Page } from 'playwright-core';
import { expect, test } from 'vitest';
import { button, enter, openTab, pane, press, settled, shows, upload, useSite } from './support/browser';
import { npyOf } from './support/kernels';

const { daemon, visit } = useSite();

const BRANCHES = `__global__ void branches(int *out) {
  int t = threadIdx.x;
  int x = 1;
  for (int k = 0; k < (t == 1 ? 2 : 100); k++) {
    int x = 2 + k;
    out[t] += x;
  }
  if (t % 2) {
    out[t] += x;
  } else {
    out[t] -= x;
  }
}`;

async function openAt(line: number, hit: number): Promise<Page> {
  const launch = { grid: [1], block: [64], args: { out: { len: 64, fill: 0 } } };
  const path = await daemon.session({ 'kernel.cu': BRANCHES }, launch);
  const { moment } = await daemon.ask<{ moment: string }>('POST', `${path}/locate`, { line, hit });
  const page = await visit(`${path}?at=${moment}`);
  await settled(page);
  return page;
}

test('a name under the pointer is that line’s variable, and a walk among threads keeps its pass', async () => {
  const page = await openAt(6, 50);
  const start = page.url();
  const nameOnLine = async (line: number): Promise<void> => {
    const { x, y } = await page
      .locator('.cm-line')
      .nth(line - 1)
      .evaluate((element) => {
        const texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
        while (texts.nextNode() && !texts.currentNode.textContent?.includes('x'));
        const range = new Range();
        range.setStart(texts.currentNode, texts.currentNode.textContent?.indexOf('x') ?? 0);
        return range.getBoundingClientRect();
      });
    await page.mouse.move(x + 3, y + 6, { steps: 3 });
  };
  await nameOnLine(6);
  await shows(page.getByRole('tooltip'), 'x = 51');
  await nameOnLine(9);
  await shows(page.getByRole('tooltip'), 'x = 1');
  await press(page, 'j', 'k');
  expect(page.url()).toBe(start);
});

test('All hits exports every page', async () => {
  const page = await openAt(6, 1);
  await openTab(page, 'All hits');
  await button(page, 'Whole block').click();
  await shows(page.getByRole('grid'), '6,302 hits');
  const [download] = await Promise.all([page.waitForEvent('download'), button(page, 'Export as CSV').click()]);
  expect(
    readFileSync(await download.path(), 'utf8')
      .trim()
      .split('\n').length,
  ).toBe(6303);
});

test('a heat map marks one element in ninety thousand, and what it is compared with survives a reload', async () => {
  const source = '__global__ void spoil(float *image) { image[301 * 151 + 77] = 2.5f; }';
  const launch = { grid: [1], block: [1], args: { image: { shape: [300, 301], fill: 2 } } };
  const page = await visit(`${await daemon.session({ 'kernel.cu': source }, launch)}?tab=memory&picture=heat`);
  await page.locator('input[type=file]').setInputFiles(upload('flat.npy', npyOf(Array(90_300).fill(2), [300, 301])));
  await shows(page.locator('.buffer'), '1 of 90,300 differ');
  await button(page, 'Go to the first').click();
  await shows(pane(page, 'Where it came from'), 'image[151][77] = 2.5');
  await shows(pane(page, 'Where it came from'), 'kernel.cu, in spoil');
  await enter(page, 'Absolute tolerance', '0.6');
  await shows(page.locator('.buffer'), 'All 90,300 match');
  await page.reload();
  await shows(page.locator('.buffer'), 'All 90,300 match flat.npy');
});

test('the keys go through findings that share a line, and both sides of a race show what was moved', async () => {
  const source = `__global__ void mirror(const int *in, int *out) {
    __shared__ int tile[64];
    int t = threadIdx.x;
    tile[t] = 17;
    __syncthreads();
    tile[t] = 100 + t;
    out[t] = tile[63 - t];
    out[t] += in[t - 1] + out[t - 1000];
    out[t] /= in[t + 1];
  }`;
  const launch = { grid: [1], block: [64], args: { in: { len: 64, fill: 1 }, out: { len: 64 } } };
  const page = await visit(`${await daemon.session({ 'kernel.cu': source }, launch)}?tab=sides`);
  await shows(page.getByRole('article'), 'stores tile[');
  const opened = new Set<string>();
  for (let presses = 0; presses < 6; presses++) {
    await press(page, '.');
    opened.add((await pane(page, 'Findings').locator('.isOpen p').first().textContent()) ?? '');
  }
  expect(opened.size).toBe(5);
});

test('one click on a NaN in the output leads to the input that made it', async () => {
  const source = `__global__ void soft(const float *in, float *out) {
    float total = 0;
    for (int k = 0; k < 8; k++) {
      total += expf(in[k]);
    }
    out[0] = total / total;
  }`;
  const launch = { grid: [1], block: [1], args: { in: [1, 100, 1, 1, 1, 1, 1, 1], out: { len: 1 } } };
  const page = await visit(`${await daemon.session({ 'kernel.cu': source }, launch)}?tab=memory`);
  await page.getByRole('gridcell').getByText('NaN').click();
  await shows(pane(page, 'Where it came from'), 'Through 5 more steps in a loop');
  await shows(pane(page, 'Where it came from'), 'in[1] = 100.0 in memory at the launch');
});

test('what if a variable had another value: the fork opens on what changed', async () => {
  const source = `__global__ void scale(int *out) {
    int gain = 2;
    out[threadIdx.x] = gain * threadIdx.x;
  }`;
  const launch = { grid: [1], block: [4], args: { out: { len: 4 } } };
  const page = await visit(await daemon.session({ 'kernel.cu': source }, launch));
  await press(page, 'n');
  await pane(page, 'Variables').getByRole('button', { name: 'gain', exact: true }).hover();
  await button(page, 'What if gain had another value?').click();
  await page.getByLabel('New value').fill('gain + 1');
  await page.getByLabel('In every thread').check();
  await button(page, 'Run').click();
  await shows(page.getByRole('heading', { level: 1 }), 'scale, what if gain = gain + 1');
  await shows(page.getByRole('main'), '3 of 4 differ');
});

test('a fragment shows as its tile, and an element of a product leads to its factors', async () => {
  const source = `#include <mma.h>
  using namespace nvcuda;
  __global__ void square(const half *in, float *out) {
    wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> a;
    wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::col_major> b;
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> c;
    wmma::fill_fragment(c, 0.0f);
    wmma::load_matrix_sync(a, in, 16);
    wmma::load_matrix_sync(b, in, 16);
    wmma::mma_sync(c, a, b, c);
    wmma::store_matrix_sync(out, c, 16, wmma::mem_row_major);
  }`;
  const launch = { grid: [1], block: [32], args: { in: { len: 256, iota: 0 }, out: { len: 256 } } };
  const page = await visit(`${await daemon.session({ 'kernel.cu': source }, launch)}?tab=matrices`);
  await press(page, 'G');
  await page.getByRole('grid', { name: 'Elements of result D' }).getByText('1240.0').click();
  await shows(pane(page, 'Where it came from'), 'D[0][0] = 1240.0');
  await button(page.getByRole('list', { name: 'Matrices' }), 'a').click();
  await shows(page.getByRole('grid', { name: 'Elements of a' }).getByRole('row').nth(2), '4 16.0');
});
