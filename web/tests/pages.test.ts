// The pages around the debugger.

import { expect, test } from 'vitest';
import { button, enter, laneTexts, openTab, pane, press, settled, shows, upload, useSite } from './support/browser';
import { npyOf } from './support/kernels';

const { daemon, visit } = useSite();
const SCALE = [
  '__global__ void scale(const float *in, float *out, float gain)',
  '{',
  '    float scaled = in[threadIdx.x] * gain; // café',
  '    out[threadIdx.x] = scaled;',
  '}',
  '',
];

test('a stranger signs in, and a pasted kernel gets a form from its signature', async () => {
  const page = await visit('/', { token: null });
  await enter(page, 'Token', 'not a token');
  await page.getByRole('alert').waitFor();
  await enter(page, 'Token', await daemon.person('newcomer'));
  await page.getByRole('link', { name: 'Pick an example' }).click();

  const source = page.getByRole('textbox', { name: 'Source of kernel.cu' });
  await pane(page, 'Source').click();
  await page.keyboard.insertText(SCALE.join('\n').replace('* gain', '* gian'));
  await shows(page.locator('.cm-lintRange-error'), 'gian');
  await source.fill(SCALE.join('\n'));
  await page.getByLabel('gain').fill('loud');
  await page.getByLabel('Device').selectOption('sim');
  await page.getByLabel('Grid').fill('1');
  await page.getByLabel('From of in').fill('10');
  await button(page, 'Run and debug').click();
  await shows(page.getByRole('alert'), 'loud');
  await page.getByLabel('gain').fill('0.5');
  await button(page, 'Run and debug').click();
  await press(page, 'n');
  expect((await laneTexts(page, 'scaled')).slice(0, 3).map(Number)).toEqual([5, 5.5, 6]);

  await page.getByRole('link', { name: 'all sessions' }).click();
  await shows(page.getByRole('row'), 'newcomer');
});

test('uploaded files bring their launch and their data', async () => {
  const page = await visit('/new');
  const launch =
    'source = "my scale.cu"\ngrid = [1]\nblock = [2]\n[args]\nin = { file = "in.npy" }\nout = { len = 2 }\ngain = inf\n';
  await page
    .getByLabel('Add files')
    .setInputFiles([
      upload('launch.toml', launch),
      upload('my scale.cu', `\ufeff${SCALE.join('\r\n')}`),
      upload('in.npy', npyOf([3, -4], [2])),
    ]);
  await expect.poll(() => page.getByLabel('gain').inputValue()).toBe('inf');
  await page.getByLabel('Device').selectOption('sim');
  await button(page, 'Run and debug').click();
  await press(page, 'n');
  expect(await laneTexts(page, 'scaled')).toEqual(['inf', '-inf']);
  await shows(pane(page, 'Source'), 'café');
});

test('a draft outlives a link, and gives way to an example only when asked twice', async () => {
  const page = await visit('/new');
  const source = page.getByRole('textbox', { name: 'Source of kernel.cu' });
  await source.fill(SCALE.join('\n'));
  await page.getByLabel('gain').fill('0.25');
  await page.getByRole('link', { name: 'API' }).click();
  await page.goBack();
  await shows(source, 'café');
  expect(await page.getByLabel('gain').inputValue()).toBe('0.25');

  page.once('dialog', (dialog) => dialog.dismiss());
  await button(page, /^blur/).click();
  await shows(source, 'café');
  page.once('dialog', (dialog) => dialog.accept());
  await button(page, /^blur/).click();
  await page.getByRole('textbox', { name: 'Source of blur.cu' }).waitFor();
});

test('dropped files join the draft, and can be taken out again', async () => {
  const page = await visit('/new');
  const dataTransfer = await page.evaluateHandle((text) => {
    const dropped = new DataTransfer();
    dropped.items.add(new File([text], 'scale.cu'));
    dropped.items.add(new File(['#define UNUSED'], 'stray.h'));
    return dropped;
  }, SCALE.join('\n'));
  await pane(page, 'Source').dispatchEvent('drop', { dataTransfer });
  await page.getByLabel('gain').waitFor();
  await openTab(page, 'stray.h');
  await button(page, 'Remove stray.h').click();
  expect(await page.getByRole('tab').allTextContents()).toEqual(['scale.cu']);
});

test('a long run shows its progress, and can be cancelled', async () => {
  const page = await visit('/new');
  const spin = '__global__ void spin(int *out)\n{\n    for (int i = 0; i < 1000000; i++)\n        out[0] += 0;\n}\n';
  await page.getByRole('textbox', { name: 'Source of kernel.cu' }).fill(spin);
  await page.getByLabel('Shape of out').waitFor();
  await page.getByLabel('Device').selectOption('sim');
  await page.getByLabel('Grid').fill('10000');
  await button(page, 'Run and debug').click();
  await shows(page.getByRole('status'), 'Running');
  await button(page, 'Cancel').click();
  await shows(page.getByRole('alert'), 'cancelled');
});

test('an administrator makes a token and a read-only link, and each gives what it should', async () => {
  const [path, admin] = await Promise.all([daemon.example('blur'), visit('/people')]);
  await enter(admin, 'Name', 'tester');
  const card = pane(admin, 'tester');
  await card.getByLabel('What the token is for').fill('laptop');
  await button(card, 'Make a token').click();
  const member = await visit('/', { token: await card.getByLabel('Token, shown only').inputValue() });
  await shows(member.getByRole('banner'), 'tester');
  await button(card, 'Revoke laptop').click();
  await button(card, 'Revoke laptop').waitFor({ state: 'detached' });
  await member.reload();
  await shows(member.getByRole('heading'), 'Sign in');

  await admin.goto(daemon.url + path);
  await button(admin, 'Share').click();
  await button(admin, 'Make a link').click();
  const guest = await visit(await admin.getByLabel('Link, shown only').inputValue(), { token: null });
  await settled(guest);
  await shows(guest.getByRole('banner'), 'read-only');
  await enter(guest, 'Watch an expression', 't + 100');
  await expect.poll(() => laneTexts(guest, 't + 100')).toContain('100');
  expect(await button(guest, 'Snapshot').count()).toBe(0);
  await openTab(guest, 'Memory');
  await guest.getByRole('grid', { name: 'Elements of blurred' }).waitFor();

  admin.once('dialog', (dialog) => dialog.accept());
  await button(admin, 'Delete the session').click();
  await shows(guest.getByRole('main'), 'This session was deleted');
});

test('the pages work under a proxy’s path prefix', async () => {
  const path = await daemon.example('blur');
  await daemon.kill();
  await daemon.start(`public_url = "${daemon.url}/gpu"`);
  const page = await visit(`/gpu${path}`);
  const strays: string[] = [];
  page.on('request', (request) => request.url().startsWith(`${daemon.url}/gpu/`) || strays.push(request.url()));
  await page.reload();
  await press(page, 'n');
  await page.getByRole('link', { name: 'all sessions' }).click();
  await page.getByRole('link', { name: 'API' }).click();
  await shows(page.getByRole('main'), '/sessions/{session}/evaluate');
  expect([page.url(), strays]).toEqual([`${daemon.url}/gpu/api`, []]);
});
