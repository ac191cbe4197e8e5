// The debugger's pages on sessions from real devices: each engine's GPU where there is one, or else its other device.

import { describe, expect, test } from 'vitest';
import type { Device } from '../src/api/types';
import { button, enter, laneTexts, lineNumber, openTab, pane, press, settled, shows, useSite } from './support/browser';

const { daemon, visit } = useSite();
const BODY = `{
    int i = INDEX;
    int sum = 0;
    for (int pass = 0; pass < 3; pass++)
        sum += i;
    out[i] = sum;
}
`;
const KERNELS = {
  cuda: { 'sums.cu': `__global__ void sums(int *out)\n${BODY.replace('INDEX', 'blockIdx.x * 64 + threadIdx.x')}` },
  opencl: { 'sums.cl': `kernel void sums(global int *out)\n${BODY.replace('INDEX', 'get_global_id(0)')}` },
};

describe.each(['cuda', 'opencl'] as const)('%s', (engine) => {
  async function open(length: number, skip: (why: string) => never): Promise<[Device, string]> {
    const devices = (await daemon.realDevices()).filter((device) => device.engine === engine);
    const device = devices.find(({ is_gpu }) => is_gpu) ?? devices[0] ?? skip(`there is no ${engine} device`);
    return [
      device,
      await daemon.session(KERNELS[engine], { grid: [16], block: [64], args: { out: { len: length } } }, engine),
    ];
  }

  test('steps, a condition in a block that was not recorded, a snapshot and an edit', async ({ skip }) => {
    const [device, path] = await open(1024, skip);
    const page = await visit(path, { width: 1600 });
    await shows(page.getByRole('banner'), device.name);
    await press(page, 'G');
    await press(page, 'N');
    expect((await laneTexts(page, 'sum')).slice(0, 3)).toEqual(['0', '3', '6']);

    await lineNumber(page, 6).click({ button: 'right' });
    await page.getByLabel('Condition').fill('i == 700 && pass == 2');
    await page.keyboard.press('Enter');
    await shows(pane(page, 'Breakpoints'), engine === 'cuda' ? '1 thread' : '1 work-item');
    await shows(pane(page, 'Source'), 'sum = 1400');
    await press(page, 'p');
    await button(page, 'Save').click();
    await shows(page.getByRole('tab'), 'Snapshots1');

    await press(page, 'e');
    await page.getByLabel('Shape of out').fill('1000');
    await page.keyboard.press('Control+Enter');
    await shows(pane(page, 'Findings'), 'Out of bounds');
    await shows(page.getByRole('banner'), device.name);
  });

  test('a fault opens on its thread, and the simulator agrees', async ({ skip }) => {
    const page = await visit((await open(1023, skip))[1]);
    await settled(page);
    await shows(pane(page, 'Source'), 'i = 1023');
    await enter(page, 'Watch an expression', 'sum - 69');
    await expect.poll(() => laneTexts(page, 'sum - 69')).toContain('3000');
    await openTab(page, 'Compare');
    await page.getByLabel('Run on another device').selectOption('sim');
    await shows(page.getByRole('banner'), 'Simulator');
    await shows(pane(page, 'Source'), 'i = 1023');
  });
});
