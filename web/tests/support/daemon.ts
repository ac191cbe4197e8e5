// A daemon of the test's own, on loopback, with an empty data folder.

import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import type { Device, Example } from '../../src/api/types';

export const ROOT = join(import.meta.dirname, '../../..');
export const BINARY = process.env.LANEWISE_BINARY ?? join(ROOT, 'target/debug/lanewise');
export const TOKEN = 'the-browser-tests-own-token';

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

export class Daemon {
  readonly folder = mkdtempSync(join(tmpdir(), 'lanewise-web-'));
  url = '';
  #process?: ChildProcess;

  /** A second start keeps the address and the data. `settings` are those of a config file. */
  async start(settings = ''): Promise<void> {
    this.url ||= `http://127.0.0.1:${await freePort()}`;
    const config = join(this.folder, 'config.toml');
    writeFileSync(config, settings);
    const options = ['--listen', new URL(this.url).host, '--data', join(this.folder, 'data'), '--config', config];
    const child = spawn(BINARY, ['serve', ...options], { env: { ...process.env, LANEWISE_TOKEN: TOKEN } });
    this.#process = child;
    let log = '';
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (log += chunk));
    await once(child, 'spawn');
    while (!(await fetch(`${this.url}/api/v1/health`).catch(() => undefined))?.ok) {
      if (child.exitCode !== null) throw new Error(`the daemon did not start:\n${log}`);
      await setTimeout(50);
    }
  }

  async kill(): Promise<void> {
    if (this.#process?.kill('SIGKILL')) await once(this.#process, 'exit');
  }

  async dispose(): Promise<void> {
    await this.kill();
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 3 });
  }

  async ask<T = { id: number; secret: string }>(method: string, path: string, body?: object): Promise<T> {
    const headers = { Authorization: `Bearer ${TOKEN}`, 'Content-Type': 'application/json' };
    const response = await fetch(`${this.url}/api/v1${path}`, { method, headers, body: JSON.stringify(body) });
    if (!response.ok) throw new Error(`${method} ${path}: ${await response.text()}`);
    return (response.status === 204 ? undefined : response.json()) as Promise<T>;
  }

  /** Makes a session, and gives its page's path. */
  async session(files: Record<string, string>, launch: object, engine = 'sim'): Promise<string> {
    return `/sessions/${(await this.ask('POST', '/sessions', { files, launch, engine, visibility: 'team' })).id}`;
  }

  async example(name: string): Promise<string> {
    const { examples } = await this.ask<{ examples: Example[] }>('GET', '/examples');
    const example = examples.find((example) => example.name === name);
    if (!example) throw new Error(`there is no example ${name}`);
    return this.session(example.files, example.launch);
  }

  async openClDevice(): Promise<Device | undefined> {
    const { devices } = await this.ask<{ devices: Device[] }>('GET', '/devices');
    return devices.find(({ engine }) => engine === 'opencl');
  }

  /** Every GPU, and any other OpenCL device. */
  async realDevices(): Promise<Device[]> {
    const { devices } = await this.ask<{ devices: Device[] }>('GET', '/devices');
    return devices.filter(({ engine }) => engine !== 'sim');
  }

  /** Adds a person, and gives their token. */
  async person(name: string, role = 'member'): Promise<string> {
    const { id } = await this.ask('POST', '/people', { name, role });
    return (await this.ask('POST', `/people/${id}/tokens`, { label: 'browser' })).secret;
  }
}
