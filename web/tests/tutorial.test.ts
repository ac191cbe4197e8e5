// The manual's tutorial. Its commands and their output come from the page, where … stands for any text.

import { execFile } from 'node:child_process';
import { readFileSync, symlinkSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import type { Page } from 'playwright-core';
import { expect, test } from 'vitest';
import {
  button,
  currentLine,
  laneTexts,
  lineNumber,
  openTab,
  pane,
  press,
  settled,
  shows,
  useSite,
} from './support/browser';
import { BINARY, ROOT, TOKEN } from './support/daemon';

const { daemon, visit } = useSite();
const TUTORIAL = readFileSync(join(ROOT, 'docs/tutorial.md'), 'utf8');
const TRANSCRIPTS = TUTORIAL.match(/(?<=^```console\n).*?(?=^```)/gms) ?? [];

function patternOf(expected: string): RegExp {
  const literal = expected.trim().replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  return new RegExp(`^${literal.replaceAll('…', '.*').replaceAll('\n', '\n+')}$`, 's');
}

/** Runs each command, holds it to the lines that follow it, and gives the last one's output. */
async function follow(transcript = ''): Promise<string> {
  const env = {
    ...process.env,
    PATH: dirname(BINARY) + delimiter + process.env.PATH,
    LANEWISE_URL: '',
    LANEWISE_DATA: join(daemon.folder, 'data'),
    LANEWISE_TOKEN: TOKEN,
  };
  let output = '';
  for (const exchange of transcript.split(/^\$ /m).slice(1)) {
    const [command, ...expected] = exchange.split('\n');
    const { stdout } = await promisify(execFile)('bash', ['-c', `${command} 2>&1`], { cwd: daemon.folder, env });
    output = stdout.trim();
    expect(output, command).toMatch(patternOf(expected.join('\n')));
  }
  return output;
}

async function picture(page: Page, name: string): Promise<void> {
  const folder = process.env.LANEWISE_SCREENSHOTS;
  if (!folder) return;
  await settled(page);
  await page.mouse.move(0, 0);
  await page.screenshot({ path: join(folder, `tutorial-${name}.png`), animations: 'disabled' });
}

test('the tutorial goes as it says', async () => {
  expect(TRANSCRIPTS).toHaveLength(3);
  const [run, why, fix] = TRANSCRIPTS;
  symlinkSync(join(ROOT, 'examples'), join(daemon.folder, 'examples'));
  const link = /http\S+/.exec(await follow(run))?.[0] ?? '';

  const page = await visit(link, { token: null, width: 1280, height: 800 });
  await shows(currentLine(page), 'float right = i < n ?');
  await shows(pane(page, 'Findings'), 'Out of bounds');
  await settled(page);
  expect((await laneTexts(page, 'before[i + 1]')).slice(6, 8)).toEqual(['20.0', expect.stringMatching(/^unreadable/)]);
  await picture(page, 'finding');

  await press(page, 'n');
  expect((await laneTexts(page, 'right')).slice(6, 8)).toEqual(['20.0', '0.0']);
  await press(page, 'N');
  expect((await laneTexts(page, 'right'))[7]).toBe('not yet assigned');

  await lineNumber(page, 19).click({ button: 'right' });
  await page.getByRole('dialog').getByLabel('Condition').fill('right != left');
  await page.keyboard.press('Enter');
  await shows(pane(page, 'Breakpoints'), '1 thread');
  await shows(currentLine(page), 'after[i] =');
  await picture(page, 'condition');

  await openTab(page, 'Memory');
  const elements = page.getByRole('grid', { name: 'Elements of after' });
  await elements.hover();
  await page.mouse.wheel(0, 1000);
  await elements.getByText('15.0').click();
  await button(pane(page, 'Where it came from'), /^right = 0/).click();
  await shows(currentLine(page), 'float right =');
  await picture(page, 'origin');

  await follow(why);
  await follow(fix);
});
