// Losing access, coming by it, and being offered only what is allowed.

import { expect, test } from 'vitest';
import { button, enter, laneTexts, lineNumber, openTab, pane, press, settled, shows, useSite } from './support/browser';
import { TOUR } from './support/kernels';

const { daemon, visit } = useSite();

test('lost access is named, and is not taken for a lost connection', async () => {
  const path = await daemon.example('blur');
  const link = await daemon.ask('POST', `${path}/links`);
  const [member, guest] = await Promise.all([
    visit(path, { token: await daemon.person('leaver') }),
    visit(path, { token: link.secret }),
  ]);
  await Promise.all([settled(member), settled(guest)]);

  await daemon.ask('PATCH', path, { visibility: 'private' });
  await shows(member.getByRole('main'), 'You can no longer open session');
  await daemon.ask('PATCH', path, { visibility: 'team' });
  await settled(member);
  const { people } = await daemon.ask<{ people: { id: number; name: string }[] }>('GET', '/people');
  await daemon.ask('DELETE', `/people/${people.find(({ name }) => name === 'leaver')?.id}`);
  await shows(member.getByRole('main'), 'your token was revoked, or you were removed');

  await daemon.ask('DELETE', `${path}/links/${link.id}`);
  await shows(guest.getByRole('main'), 'That link no longer works');
  await shows((await visit(path, { token: link.secret })).getByRole('main'), 'That link no longer works');
});

test('someone with only a link can sign in for another session, and a wrong token is called that', async () => {
  const shared = await daemon.example('blur');
  const other = await daemon.example('blur');
  const page = await visit(other, { token: (await daemon.ask('POST', `${shared}/links`)).secret });
  await shows(page.getByRole('main'), 'You have no working link');
  for (const wrong of ['wrong', 'lw_“curly”…']) {
    await enter(page, 'Token', wrong);
    await shows(page.getByRole('alert'), 'That token is not known here');
  }
  await enter(page, 'Token', await daemon.person('joiner'));
  await settled(page);
  await button(page, 'Edit').waitFor();
});

test('revoking the token in use asks first', async () => {
  const page = await visit('/people', { token: await daemon.person('careful') });
  page.once('dialog', (dialog) => dialog.dismiss());
  await button(page, 'Revoke browser').click();
  await page.reload();
  page.once('dialog', (dialog) => dialog.accept());
  await button(page, 'Revoke browser').click();
  await shows(page.getByRole('main'), 'You were signed out');
});

test('a removed person’s name brings the question of whether they are back', async () => {
  const { id } = await daemon.ask('POST', '/people', { name: 'Returner', role: 'member' });
  await daemon.ask('DELETE', `/people/${id}`);
  const page = await visit('/people');
  await page.getByLabel('Name', { exact: true }).fill('returner');
  await page.getByLabel('Someone called Returner was removed').check();
  await button(page, 'Add').click();
  await pane(page, 'Returner').waitFor();
});

test('a guest’s copied link opens what they see, for another guest', async () => {
  const path = await daemon.session(TOUR.files, TOUR.launch);
  const guest = await visit(path, { token: (await daemon.ask('POST', `${path}/links`)).secret });
  await press(guest, 'n', 'n', 'n');
  await enter(guest, 'Watch an expression', 'i + 100');
  await button(pane(guest, 'Details'), 'Expand pair').click();
  await guest.getByRole('columnheader').getByText('pair.low').click();
  await openTab(guest, 'All hits');
  await button(guest, 'Whole block').click();
  await enter(guest, 'Only where…', 'i == 77');
  await button(guest, 'Copy link').click();

  const other = await visit(await guest.evaluate(() => navigator.clipboard.readText()), { token: null });
  await other.getByRole('rowheader', { name: 'thread 77, pass 1' }).waitFor();
  await openTab(other, 'Lanes');
  await expect.poll(async () => (await laneTexts(other, 'pair.low')).slice(-3)).toEqual(['-2', '-1', '0']);
  expect(await laneTexts(other, 'i + 100')).toContain('102');
});

test('a viewer can export, and is offered nothing that would be refused', async () => {
  const path = await daemon.session(TOUR.files, TOUR.launch);
  await daemon.ask('POST', `${path}/watches`, { expression: 'i + 1' });
  const page = await visit(path, { token: await daemon.person('onlooker', 'viewer') });
  const refusals: string[] = [];
  page.on('response', (response) => response.status() === 403 && refusals.push(response.url()));
  await press(page, 'b', 'B', 'p', 'e');
  await lineNumber(page, 8).click();
  await lineNumber(page, 8).click({ button: 'right' });
  const download = page.waitForEvent('download');
  await page.getByRole('link', { name: 'Export as a file' }).click();
  expect((await download).suggestedFilename()).toMatch(/\.lanewise$/);
  expect(await page.locator('dialog, .breakpoint.unset').or(button(page, 'Stop watching i + 1')).count()).toBe(0);
  await page.goto(`${daemon.url}/new`);
  await shows(page.getByRole('main'), 'Viewers cannot make sessions');
  expect(refusals).toEqual([]);
});

test('a sixth peer can be followed', async () => {
  const path = await daemon.example('blur');
  const page = await visit(path, { width: 1600 });
  await settled(page);
  const { moment } = await daemon.ask<{ moment: string }>('POST', `${path}/locate`, { line: 31, thread: 9 });
  await page.evaluate(
    async ([url, cursor]) => {
      for (let peer = 0; peer < 6; peer++) {
        const socket = new WebSocket(url as string);
        await new Promise((resolve) => (socket.onmessage = resolve));
        if (peer === 5) socket.send(JSON.stringify({ cursor }));
      }
    },
    [`${daemon.url.replace('http', 'ws')}/api/v1/events?session=${path.split('/')[2]}`, { moment, frame: 0 }],
  );
  await page.getByLabel('Follow someone else').selectOption({ index: 1 });
  await shows(pane(page, 'Variables'), 'thread 9');
});

test('a socket that dies silently is noticed', async () => {
  const page = await visit('/');
  const greetings = ['{"type": "hello", "connection": 1, "peers": []}'];
  await page.routeWebSocket(/events/, (socket) => greetings.splice(0).forEach((text) => socket.send(text)));
  await page.reload();
  await shows(page.getByRole('status'), 'Connection lost');
});
