// Sessions on a real OpenCL device, where some checks cover only the recorded work-groups. They skip where there is none.

import { beforeEach, expect, test } from 'vitest';
import type { Device } from '../src/api/types';
import { button, laneTexts, openTab, pane, press, settled, shows, useSite } from './support/browser';
import { LATE_RACE, LATE_UNWRITTEN } from './support/kernels';

const { daemon, visit } = useSite();
let device: Device;

beforeEach(async ({ skip }) => {
  device = (await daemon.openClDevice()) ?? skip('there is no OpenCL device');
});

test('the badge tells what was not checked, and a click on the grid records and checks another work-group', async () => {
  const page = await visit(await daemon.session(LATE_UNWRITTEN.files, LATE_UNWRITTEN.launch, 'opencl'));
  await settled(page);
  const badge = page.getByTitle('What was checked');
  await shows(badge, 'OpenCL');
  await shows(badge, 'in 4 of 16 work-groups');
  await shows(pane(page, 'Findings'), 'Nothing found so far');
  await badge.click();
  await shows(page.getByRole('row', { name: 'Unwritten memory' }), '4 of 16 work-groups');
  await shows(page.getByRole('row', { name: 'Races' }), 'the whole grid');
  await page.keyboard.press('Escape');

  const map = page.getByRole('slider', { name: 'Map of the grid' });
  await map.click({ position: { x: (((await map.boundingBox())?.width ?? 0) * 11.5) / 16, y: 4 } });
  await shows(badge, 'in 5 of 16 work-groups');
  await shows(pane(page, 'Findings'), 'Unwritten value');
  await press(page, 'n', 'n');
  expect((await laneTexts(page, 'i')).slice(0, 2)).toEqual(['704', '705']);
});

test('a race in a work-group that nobody asked for is found', async () => {
  const page = await visit(await daemon.session(LATE_RACE.files, LATE_RACE.launch, 'opencl'));
  await shows(pane(page, 'Findings'), 'work-group (11,0,0)');
});

test('a launch runs again on another device, in both directions, and the two runs are compared', async () => {
  const page = await visit(await daemon.session(LATE_UNWRITTEN.files, LATE_UNWRITTEN.launch, 'opencl'));
  await button(pane(page, 'Findings'), 'check them all on the simulator').click();
  await shows(page.getByRole('banner'), 'all checks, whole grid');
  await shows(pane(page, 'Details'), 'Only here: Unwritten value');

  await page.getByLabel('Run on another device').selectOption(device.id);
  await shows(page.getByRole('banner'), device.name);
  await shows(pane(page, 'Details'), 'Not seen here: Unwritten value');
  await openTab(page, 'Lanes');
  await press(page, 'n', 'n');
  expect((await laneTexts(page, 'i')).slice(0, 2)).toEqual(['0', '1']);
});

test('the form offers the device, and a long run on it shows its progress and can be cancelled', async () => {
  const page = await visit('/new');
  const offered = (): Promise<string[]> => page.getByLabel('Device').locator('option').allTextContents();
  await expect.poll(offered).toContain('simulator');
  expect(await offered()).not.toContain(device.name);

  await button(page, 'OpenCL').click();
  await page.getByRole('textbox', { name: 'Source of kernel.cl' }).fill(`__kernel void spin(__global int *out)
{
    for (int i = 0; i < 100000; i++)
        out[0] += i;
}`);
  await page.getByLabel('Device').selectOption({ label: device.name });
  await page.getByLabel('Shape of out').waitFor();
  await page.getByLabel('Global size').fill('6400000');
  await button(page, 'Run and debug').click();
  await shows(page.getByRole('status'), 'Running');
  await button(page, 'Cancel').click();
  await shows(page.getByRole('alert'), 'cancelled');

  await page.getByLabel('Global size').fill('64');
  await button(page, 'Run and debug').click();
  await shows(page.getByRole('banner'), device.name);
});
