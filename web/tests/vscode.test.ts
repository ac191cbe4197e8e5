// The packed extension, in a real VS Code server. It needs `code-server` on the PATH, which conda-forge has.

import { execFileSync, spawn } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import type { Page } from 'playwright-core';
import { expect, onTestFinished, test, vi } from 'vitest';
import { findOnPath, useSite } from './support/browser';
import { BINARY, freePort, ROOT, TOKEN } from './support/daemon';

const SQUARES = `__kernel void squares(__global int *out) {
  int i = get_global_id(0);
  int square = i * i;
  out[i] = square;
}
`;
const LAUNCH = 'source = "squares.cl"\nglobal = [64]\nlocal = [32]\n[args]\nout = { len = 64 }\n';
// code-server sends a link to 127.0.0.1 through its own proxy, without the path. No request gets as far as this name.
const PUBLIC_URL = 'http://lanewise.localhost';

const { daemon, newPage } = useSite();

function writeFiles(folder: string, files: Record<string, string>): void {
  mkdirSync(folder, { recursive: true });
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
}

async function openEditor(server: string): Promise<Page> {
  const home = join(daemon.folder, 'editor');
  const address = `127.0.0.1:${await freePort()}`;
  const settings = {
    'workbench.startupEditor': 'none',
    'chat.disableAIFeatures': true,
    // Its built-in extensions ignore --disable-telemetry. Whatever they still ask for goes to the server itself.
    'telemetry.telemetryLevel': 'off',
    'http.proxy': `http://${address}`,
  };
  writeFiles(join(home, 'User'), { 'settings.json': JSON.stringify(settings) });
  writeFiles(join(home, 'Machine'), { 'settings.json': JSON.stringify({ 'lanewise.path': BINARY }) });
  writeFiles(join(home, 'project'), { 'squares.cl': SQUARES, 'launch.toml': LAUNCH });
  const extension = join(home, 'lanewise.vsix');
  execFileSync(join(ROOT, 'scripts/package-extension'), ['1.0.0', extension]);

  // The server needs the newer Node that was installed beside it.
  const PATH = [dirname(server), process.env.PATH].join(delimiter);
  const env = { ...process.env, PATH, LANEWISE_URL: daemon.url, LANEWISE_TOKEN: TOKEN, EXTENSIONS_GALLERY: '{}' };
  const folders = ['--user-data-dir', home, '--extensions-dir', join(home, 'added'), '--config', join(home, 'config')];
  execFileSync(server, [...folders, '--install-extension', extension], { env });
  const disabled = ['telemetry', 'update-check', 'workspace-trust', 'proxy'].map((name) => `--disable-${name}`);
  const access = ['--auth', 'none', '--bind-addr', address, '--link-protection-trusted-domains', PUBLIC_URL];
  const options = [...folders, ...disabled, ...access, join(home, 'project')];
  const child = spawn(server, options, { env, stdio: 'ignore', detached: true });
  onTestFinished(() => void (child.pid && process.kill(-child.pid, 'SIGKILL')));
  await expect.poll(async () => (await fetch(`http://${address}/healthz`)).ok).toBe(true);
  const page = await newPage();
  await page.goto(`http://${address}`);
  return page;
}

async function pick(page: Page, text: string): Promise<void> {
  await page.locator('.quick-input-list').getByText(text).first().click();
}

async function runCommand(page: Page, title: string): Promise<void> {
  await page.keyboard.press('F1');
  await page.locator('.quick-input-box input').fill(`>${title}`);
  await pick(page, title);
}

/** VS Code drops the key while it is still starting, and nothing shows when it has finished. */
async function setBreakpoint(page: Page, text: string): Promise<void> {
  await vi.waitFor(
    async () => {
      await page.locator('.view-line', { hasText: text }).click();
      await page.keyboard.press('F9');
      await page.locator('.monaco-editor .codicon-debug-breakpoint').waitFor({ timeout: 10_000 });
    },
    { timeout: 90_000 },
  );
}

test('VS Code debugs a launch file, opens its lane table, and debugs that session', async ({ skip }) => {
  const server = findOnPath('code-server') ?? skip('code-server is not on the PATH');
  await daemon.kill();
  await daemon.start(`public_url = "${PUBLIC_URL}"`);
  const page = await openEditor(server);
  const variable = (name: string): Promise<void> => page.getByRole('treeitem', { name }).waitFor();
  await page.getByRole('treeitem', { name: 'squares.cl' }).dblclick();
  await page.getByRole('button', { name: 'OpenCL C' }).waitFor();
  await setBreakpoint(page, 'out[i]');
  await page.getByRole('treeitem', { name: 'launch.toml' }).dblclick();
  await page.locator('.view-line', { hasText: '[args]' }).click();
  await runCommand(page, 'lanewise: Debug This Launch File');
  await variable('square, value 0');
  for (const square of [1, 4]) {
    await page.keyboard.press('F5');
    await variable(`square, value ${square}`);
  }

  const opened = page.context().waitForEvent('request', (request) => request.url().startsWith(PUBLIC_URL));
  await page.getByRole('button', { name: 'Open the Lane Table' }).click();
  const link = new URL((await opened).url());
  const stop = await daemon.ask('POST', `${link.pathname}/focus`, { moment: link.searchParams.get('at') });
  expect(stop).toMatchObject({ line: 4, thread: 2 });
  await page.bringToFront();

  await runCommand(page, 'Debug: Stop');
  await runCommand(page, 'lanewise: Debug a Recorded Session');
  await pick(page, 'squares');
  await variable('square, value 0');
});
