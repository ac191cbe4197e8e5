// The page that lists the REST routes.

import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { range } from '../src/lib/shape';
import { shows, useSite } from './support/browser';
import { TOKEN } from './support/daemon';
import { npyOf } from './support/kernels';

const { daemon, visit } = useSite();

/** An example comes after those that make what it needs. Deletions come last, and the parts go before their owners. */
const ORDER = [/\/export"/, /\/fork"/, /^curl -X POST (?!.*\$ID)/, /^curl (?!-X DELETE)/, /\$ID/, /./];

/** For an example with an `$ID`, the newest of the things that it could name. */
async function idFor(example: string, person: number): Promise<number | undefined> {
  const kind = /(\w+)\/\$ID/.exec(example)?.[1];
  if (!kind) return undefined;
  if (kind === 'jobs') return (await daemon.ask('POST', '/sessions/1/fork?wait=false', {})).id;
  const owner = kind === 'tokens' ? `/people/${person}` : '/sessions/1';
  const lists = await daemon.ask<Record<string, { id: number }[]>>('GET', `${owner}/${kind}`);
  return lists[kind]?.at(-1)?.id;
}

async function statusOf(example: string, variables: Record<string, string>): Promise<number> {
  // A WebSocket stays open, so curl has to give up on it.
  const patience = example.includes('websocket') ? '--max-time 3' : '';
  const script = `${example} --silent --noproxy '*' ${patience} --write-out '%{stderr}%{http_code}' || true`;
  const { stderr } = await promisify(execFile)('bash', ['--norc', '-uc', script], {
    cwd: daemon.folder,
    env: { ...process.env, ...variables },
  });
  return Number(stderr);
}

test('the daemon accepts every route’s example', async () => {
  const session = await daemon.example('blur');
  const place = { line: 31, hit: 3, block: [1], thread: 10 };
  const { moment } = await daemon.ask<{ moment: string }>('POST', `${session}/locate`, place);
  const person = await daemon.ask('POST', '/people', { name: 'second', role: 'member' });
  writeFileSync(join(daemon.folder, 'expected.npy'), npyOf(range(0, 500), [500]));

  const page = await visit('/api');
  await page.locator('details').first().waitFor();
  const examples = await page.locator('details pre').allTextContents();
  expect(examples).toHaveLength(await page.locator('details').count());

  const turnOf = (example: string): number => ORDER.findIndex((pattern) => pattern.test(example));
  for (const example of examples.toSorted((first, second) => turnOf(first) - turnOf(second))) {
    const variables = {
      LANEWISE_TOKEN: TOKEN,
      SESSION: '1',
      MOMENT: moment,
      PERSON: `${person.id}`,
      ID: `${await idFor(example, person.id)}`,
    };
    expect.soft([101, 200, 204], example).toContain(await statusOf(example, variables));
  }
});

test('a route marks its required fields, and the page leads to the tokens', async () => {
  const page = await visit('/api');
  const route = page.locator('details', { hasText: '/sessions/{session}/step' });
  await route.locator('summary').click();
  const required = route.getByRole('listitem').filter({ has: page.getByText('required', { exact: true }) });
  expect(await required.locator('code:first-child').allTextContents()).toEqual(['action', 'moment']);

  await page.getByRole('main').getByRole('link', { name: 'Tokens' }).click();
  await shows(page.getByRole('main'), 'Make a token');
});
