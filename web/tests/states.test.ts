// Every state of the pages, in both themes, has no serious axe-core violation and fits its window.
// With LANEWISE_SCREENSHOTS set to a folder, each is also saved there.

import type { AxeResults } from 'axe-core';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import type { Page } from 'playwright-core';
import { describe, expect, test } from 'vitest';
import { button, enter, lineNumber, openTab, pane, press, settled, shows, upload, useSite } from './support/browser';
import { LATE_RACE, npyOf, TOUR, TRANSPOSE } from './support/kernels';

const { daemon, visit } = useSite();
const AXE = readFileSync(createRequire(import.meta.url).resolve('axe-core/axe.min.js'), 'utf8');

describe.each([
  { theme: 'light', width: 1280, height: 720 },
  { theme: 'dark', width: 1600, height: 1000 },
] as const)('$theme', (how) => {
  async function look(page: Page, state: string): Promise<void> {
    if (state !== 'loading') await page.locator('[aria-busy=true]').first().waitFor({ state: 'detached' });
    if (process.env.LANEWISE_SCREENSHOTS)
      await page.screenshot({ path: join(process.env.LANEWISE_SCREENSHOTS, `${state}-${how.theme}.png`) });
    if (!(await page.evaluate('"axe" in window'))) await page.evaluate(AXE);
    const { violations } = await page.evaluate<AxeResults>('axe.run({ resultTypes: ["violations"] })');
    const serious = violations.filter(({ impact }) => impact === 'serious' || impact === 'critical');
    expect
      .soft(
        serious.flatMap(({ id, nodes }) => nodes.map(({ html, failureSummary }) => `${id}: ${html} ${failureSummary}`)),
        state,
      )
      .toEqual([]);
    expect.soft(await page.evaluate(() => document.documentElement.scrollWidth), state).toBe(how.width);
  }

  test('nothing yet, not yet, and not there', async () => {
    const page = await visit('/', { ...how, token: await daemon.person(`${how.theme} newcomer`) });
    await page.route(/\/api\/v1\/sessions(\?|$)/, (route) => route.fulfill({ json: { sessions: [] } }));
    await page.reload();
    await shows(page.getByRole('main'), 'No sessions yet');
    await look(page, 'no-sessions');
    await page.getByRole('link', { name: 'Tokens' }).click();
    await page.getByLabel('What the token is for').fill('laptop');
    await button(page, 'Make a token').click();
    await button(page, 'Copy').waitFor();
    await look(page, 'tokens');
    await page.goto(`${daemon.url}/sessions/999`);
    await shows(page.getByRole('main'), 'is not here');
    await look(page, 'no-session');

    const path = await daemon.example('matmul');
    await page.goto(`${daemon.url}${path}?at=r1.b0.t0.99999`);
    await page.getByRole('alert').waitFor();
    await look(page, 'no-moment');
    await page.route('**/focus', () => {});
    await page.goto(daemon.url + path);
    await shows(page.getByRole('main'), 'Reading the recording');
    await look(page, 'loading');
  });

  test('a wrong result, with a second person and a dropped connection', async () => {
    const path = await daemon.session(TRANSPOSE.files, TRANSPOSE.launch);
    const page = await visit(path, how);
    await openTab(page, 'Snapshots');
    await look(page, 'no-snapshots');
    await openTab(page, 'Compare');
    await look(page, 'no-comparison');
    await button(page, 'Two threads').click();
    await page.getByLabel('Variables or expressions that should agree').fill('x');
    await button(page, 'Find where they part').click();
    await button(page, /^Line \d+, thread \(1,0\)/).waitFor();
    await look(page, 'two-threads');
    await openTab(page, 'Memory');
    await page.getByLabel('Expected').setInputFiles(upload('expected.npy', npyOf(TRANSPOSE.expected, [16, 16])));
    await button(page, 'Go to the first').click();
    await shows(pane(page, 'Where it came from'), 'out[0][1]');
    await look(page, 'expected');

    const other = await visit(path, { token: await daemon.person(`${how.theme} colleague`) });
    await button(page, /^Follow .* colleague/).click();
    await press(other, 'n', 'n', 'n', 'b');
    await shows(pane(page, 'Breakpoints'), 'threads');
    await look(page, 'following');
    await other.close();
    await daemon.kill();
    await shows(page.getByRole('status'), 'Reconnecting');
    await look(page, 'disconnected');
    await daemon.start();
  });

  test('a device, which checks only some blocks', async ({ skip }) => {
    if (!(await daemon.openClDevice())) skip('there is no OpenCL device');
    const page = await visit(await daemon.session(LATE_RACE.files, LATE_RACE.launch, 'opencl'), how);
    await press(page, 'G');
    await look(page, 'device');
    await page.getByTitle('What was checked').click();
    await look(page, 'device-checks');
  });

  test('the debugger on a finding', async () => {
    const page = await visit(await daemon.example('blur'), how);
    await settled(page);
    await look(page, 'race');
    await button(page, 'Both sides').click();
    await look(page, 'both-sides');
    await press(page, '?');
    await look(page, 'help');
    await page.keyboard.press('Escape');
    await page.getByTitle('What was checked').click();
    await look(page, 'checks');
    await page.keyboard.press('Escape');
    await button(page, 'Share').click();
    await look(page, 'sharing');
    await page.keyboard.press('Escape');
    await press(page, 'e');
    await pane(page, 'Source').getByText('float sum = 0;').click();
    await page.keyboard.press('End');
    await page.keyboard.type(' __syncthreads()');
    await page.keyboard.press('Control+Enter');
    await page.getByRole('alert').waitFor();
    await look(page, 'edit');
    await page.keyboard.type(';');
    await page.keyboard.press('Control+Enter');
    await shows(pane(page, 'Details'), 'Gone');
    await look(page, 'compare');
  });

  test('memory and origins', async () => {
    const page = await visit(await daemon.example('layer-norm'), how);
    await button(page, 'Trace its inputs').click();
    await button(pane(page, 'Where it came from'), /^variance/).click();
    await shows(pane(page, 'Where it came from'), 'mean_square');
    await openTab(page, 'Memory');
    await look(page, 'origin');
    await button(page, 'Heat map').click();
    await look(page, 'heat-map');
  });

  test('a large block that diverges', async () => {
    const page = await visit(await daemon.session(TOUR.files, TOUR.launch), how);
    await lineNumber(page, 13).click({ button: 'right' });
    await page.getByLabel('Condition').fill('i > 1024');
    await look(page, 'condition');
    await page.keyboard.press('Enter');
    await shows(pane(page, 'block'), 'went to line');
    await enter(page, 'Watch an expression', 'i == 1029 ? 9000 : sum % 7');
    await button(pane(page, 'Details'), 'Expand pair').click();
    await look(page, 'diverged');
    await button(page, 'Transpose').click();
    await look(page, 'transposed');
    for (const steps of [[], ['n']]) {
      await press(page, ...steps);
      await press(page, 'p');
      await page.getByLabel('Note').fill('Every fourth thread negates its sum.');
      if (!steps.length) await look(page, 'new-snapshot');
      await button(page, 'Save').click();
      await page.getByRole('dialog').waitFor({ state: 'detached' });
    }
    for (const tab of ['All hits', 'Output', 'Snapshots']) {
      await openTab(page, tab);
      await look(page, tab.toLowerCase().replace(' ', '-'));
    }
    await page.getByRole('link', { name: 'Line 15' }).click();
    await page.getByLabel('Compare with').selectOption({ index: 1 });
    await look(page, 'snapshot');
  });

  test('the other pages', async () => {
    const page = await visit('/', how);
    await page.getByRole('heading', { name: 'Sessions' }).waitFor();
    await look(page, 'sessions');
    await page.getByRole('link', { name: 'People' }).click();
    await look(page, 'people');
    await page.getByRole('link', { name: 'API' }).click();
    await page.locator('summary', { hasText: '/sessions/{session}/evaluate' }).click();
    await look(page, 'api');
    await page.getByRole('link', { name: 'New session' }).click();
    await button(page, /^particles/).waitFor();
    await look(page, 'new');
    await button(page, /^particles/).click();
    await page.getByLabel('box.columns').waitFor();
    await look(page, 'launch');
    await page.getByRole('textbox', { name: 'Source of particles.cl' }).press('x');
    await page.getByRole('alert').waitFor();
    await look(page, 'compile-error');
    page.once('dialog', (dialog) => dialog.accept());
    await button(page, 'Sign out').click();
    await page.getByLabel('Token').waitFor();
    await look(page, 'sign-in');
  });
});
