// `lanewise dap`, driven by the client that VS Code's own adapters are tested with.

import { DebugClient } from '@vscode/debugadapter-testsupport';
import type { DebugProtocol } from '@vscode/debugprotocol';
import { spawn } from 'node:child_process';
import { realpathSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { BINARY, Daemon, ROOT, TOKEN } from './support/daemon';

interface Stopped {
  reason: string;
  frames: DebugProtocol.StackFrame[];
  top: DebugProtocol.StackFrame;
  lines: number[];
}

class Editor extends DebugClient {
  threadId = 1;

  constructor(settings: Record<string, string> = {}) {
    super('', '', 'lanewise');
    this.defaultTimeout = 120_000;
    const adapter = spawn(BINARY, ['dap'], {
      stdio: ['pipe', 'pipe', 'inherit'],
      env: { ...process.env, ...settings },
    });
    this.connect(adapter.stdout, adapter.stdin);
    onTestFinished(() => void adapter.kill());
  }

  async open(name: string): Promise<string> {
    const folder = realpathSync(join(ROOT, 'tests/cases', name));
    expect((await this.initializeRequest()).body?.supportsStepBack).toBe(true);
    await Promise.all([
      this.waitForEvent('initialized'),
      this.send('launch', { program: join(folder, 'launch.toml'), engine: 'sim' }),
    ]);
    return join(folder, 'kernel.cu');
  }

  async move(command: string): Promise<Stopped> {
    const [stopped] = await Promise.all([
      this.waitForEvent('stopped'),
      this.send(command, { threadId: this.threadId }),
    ]);
    this.threadId = stopped.body.threadId;
    const frames = (await this.stackTraceRequest({ threadId: this.threadId })).body.stackFrames;
    return {
      reason: stopped.body.reason,
      frames,
      top: frames[0] as DebugProtocol.StackFrame,
      lines: frames.map((frame) => frame.line),
    };
  }

  async children(parent?: { variablesReference: number }): Promise<Record<string, DebugProtocol.Variable>> {
    const variablesReference = parent?.variablesReference ?? 0;
    const { variables } = (await this.variablesRequest({ variablesReference })).body;
    return Object.fromEntries(variables.map((variable) => [variable.name, variable]));
  }

  async value(expression: string, frameId = 0): Promise<string> {
    return (await this.evaluateRequest({ expression, frameId })).body.result;
  }
}

test('an editor stops on a condition, reads frames and lanes, and steps both ways', async () => {
  const editor = new Editor();
  const path = await editor.open('cu-step-over-operators');
  const breakpoints = [
    { line: 11, condition: 'left.x > 9.5f && left.x < 11.5f' },
    { line: 29, condition: 'nonsense' },
  ];
  expect((await editor.setBreakpointsRequest({ source: { path }, breakpoints })).body.breakpoints).toEqual([
    { verified: true, line: 11, message: "holds in 1 of the grid's threads" },
    { verified: false, message: 'at line 29, nothing is called `nonsense` here' },
  ]);

  const first = await editor.move('configurationDone');
  expect([first.reason, editor.threadId, first.lines, first.top.source?.path]).toEqual([
    'breakpoint',
    4,
    [11, 26],
    path,
  ]);
  expect((await editor.threadsRequest()).body.threads[3]).toEqual({ id: 4, name: 'thread (3,0,0) of block (0,0,0)' });
  const [own, lanes] = (await editor.scopesRequest({ frameId: first.top.id })).body.scopes;
  const { left } = await editor.children(own);
  expect((await editor.children(left)).y?.value).toBe('11.0');
  const { across } = await editor.children(lanes);
  expect((await editor.children(across))['thread 7']?.value).toBe('22.5');
  expect(await editor.value('gust * t', first.frames[1]?.id)).toBe('1.5');
  await expect(editor.value('gust +', first.top.id)).rejects.toThrow('expected a value at the end');

  const second = await editor.move('continue');
  expect([second.lines, await editor.value('across', second.top.id)]).toEqual([[11, 28], '11.0']);
  const walk = [];
  for (const command of ['next', 'stepBack', 'reverseContinue', 'stepOut', 'stepIn']) {
    walk.push((await editor.move(command)).lines);
  }
  expect(walk).toEqual([[12, 28], [11, 28], [11, 26], [27], [17, 27]]);
  await editor.disconnectRequest();
});

test('with no breakpoint it opens on the first finding, in whichever block that is', async () => {
  const editor = new Editor();
  await editor.open('bug-cu-guard-off-by-one');
  const told = editor.waitForEvent('output');
  const { reason, top } = await editor.move('configurationDone');
  expect([reason, top.line, await editor.value('i', top.id)]).toEqual(['exception', 6, '37']);
  expect((await told).body.output).toContain('out-of-bounds read of pixels[37]');
});

test('setting a variable runs the launch again with it, from the same line', async () => {
  const editor = new Editor();
  const path = await editor.open('cu-branchy-locals');
  await editor.setBreakpointsRequest({ source: { path }, breakpoints: [{ line: 20 }] });
  const { top } = await editor.move('configurationDone');
  const [own] = (await editor.scopesRequest({ frameId: top.id })).body.scopes;
  const request = { variablesReference: own?.variablesReference ?? 0, name: 'bonus', value: '40' };
  const [, set] = await Promise.all([editor.waitForEvent('stopped'), editor.setVariableRequest(request)]);
  expect(set.body.value).toBe('40');
  const next = await editor.move('continue');
  expect([next.lines, await editor.value('score', next.top.id)]).toEqual([[20], '40']);
});

const SQUARES = `__global__ void squares(int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int square = i * i;
  out[i] = square;
}
`;

test('in a daemon’s session, continue goes through every block’s hits, both ways', async () => {
  const daemon = new Daemon();
  onTestFinished(() => daemon.dispose());
  await daemon.start();
  const page = await daemon.session(
    { 'squares.cu': SQUARES },
    { grid: [20], block: [32], args: { out: { len: 640 } } },
  );
  const path = join(realpathSync(daemon.folder), 'squares.cu');
  const attach = async (textOnDisk: string): Promise<Editor> => {
    writeFileSync(path, textOnDisk);
    const editor = new Editor({ LANEWISE_URL: daemon.url, LANEWISE_TOKEN: TOKEN });
    await editor.initializeRequest();
    await editor.send('attach', { session: Number(page.split('/').pop()), cwd: daemon.folder });
    return editor;
  };

  const editor = await attach(SQUARES);
  const breakpoints = [{ line: 4, condition: 'i == 3 || i == 9 || i % 300 == 299' }];
  await editor.setBreakpointsRequest({ source: { path }, breakpoints });
  const walk = [];
  const forwards = ['configurationDone', 'continue', 'continue', 'continue'];
  for (const command of [...forwards, 'reverseContinue', 'reverseContinue']) {
    const { reason, top } = await editor.move(command);
    expect([reason, top.line, top.source?.path]).toEqual(['breakpoint', 4, path]);
    walk.push(await editor.value('i', top.id));
  }
  expect(walk).toEqual(['3', '9', '299', '599', '299', '9']);
  expect(await daemon.ask('GET', `${page}/breakpoints`)).toMatchObject({ breakpoints: [] });
  const link = new URL((await editor.customRequest('laneTable', {})).body.url);
  const stop = await daemon.ask('POST', `${link.pathname}/focus`, { moment: link.searchParams.get('at') });
  expect(stop).toMatchObject({ line: 4, thread: 9, block: [0, 0, 0] });

  const afterEdit = await attach(`// A new first line.\n${SQUARES}`);
  const { source } = (await afterEdit.move('configurationDone')).top;
  const { content } = (await afterEdit.sourceRequest({ sourceReference: source?.sourceReference ?? 0 })).body;
  expect([source?.path, content]).toEqual([undefined, SQUARES]);
});
