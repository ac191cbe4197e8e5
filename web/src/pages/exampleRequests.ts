// An example request for each route, about the demo's blur kernel. A route that takes JSON does not compile without one.

import type { operations } from '../api/schema';
import type { Route } from './openapi';

type JsonBody<Operation> = Operation extends { requestBody: { content: { 'application/json': infer Body } } }
  ? Body
  : never;
type Bodies = {
  [Id in keyof operations as JsonBody<operations[Id]> extends never ? never : Id]: JsonBody<operations[Id]>;
};

const moment = '$MOMENT';
const files = { 'fill.cu': '__global__ void fill(int *out) { out[threadIdx.x] = 7; }' };

const BODIES: Bodies = {
  add_breakpoint: { line: 31, condition: 'sum > 100' },
  add_person: { name: 'ci', role: 'member' },
  add_program: {
    history: {
      command: ['app.cu'],
      steps: [{ number: 1, work: { kind: 'launch', kernel: 'blur', launch: 1, n_earlier: 0 } }],
      races: [],
      sees_all: true,
      n_unchecked: 0,
    },
    sessions: [{ step: 1, session: 1 }],
  },
  add_snapshot: { moment, name: 'Before the sum', expressions: ['sum'] },
  add_token: { label: 'nightly' },
  add_watch: { expression: 'tile[t]' },
  change_breakpoint: { enabled: false },
  change_person: { role: 'viewer' },
  change_session: { name: 'The halo race', visibility: 'team' },
  change_snapshot: { name: 'After the barrier' },
  change_watch: { expression: 'tile[t + 1]' },
  compare_runs: { other: 2 },
  compare_threads: { moment, other: 0 },
  compile: { files },
  count_breakpoint: { line: 31, condition: 'sum > 100' },
  create_session: { files, launch: { grid: [1], block: [32], args: { out: { len: 32 } } } },
  differences: { name: 'blurred', expected: [0.1875, 0.53125, 1], absolute: 0.001 },
  edit_note: { original: '', edited: 'The halo is read too early.' },
  evaluate: { at: { line: 31, hit: 3, block: [1] }, expressions: ['sum', 'tile[t + tap]'] },
  focus: { moment, thread: 11 },
  follow: { name: 'blurred', index: 70 },
  fork_session: { set: [{ moment, expression: 'sum', value: 0 }] },
  hits: { line: 31, thread: 10, expressions: ['sum'] },
  locate: { line: 31, hit: 3, block: [1], thread: 10 },
  matrices: { moment },
  origin: { moment, expression: 'neighbour' },
  picture: { name: 'blurred' },
  read_launch: { name: 'launch.toml', content: 'grid = [8]\nblock = [64]' },
  step: { moment, action: 'back-over' },
  timeline: { moment },
  watch: { moment, expression: 'sum' },
  writer: { name: 'blurred', index: 70 },
  writes: { moment, expression: 'sum' },
};

const WEBSOCKET_HANDSHAKE = [
  "--no-buffer --output - -H 'Connection: Upgrade' -H 'Upgrade: websocket'",
  "-H 'Sec-WebSocket-Version: 13' -H 'Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA=='",
];

/** For the routes whose request or reply is not JSON. */
const OPTIONS: Partial<Record<keyof operations, string[]>> = {
  built_example: ['--output example.lanewise'],
  differences_from_npy: ['--data-binary @expected.npy'],
  events: WEBSOCKET_HANDSHAKE,
  export_session: ['--output session.lanewise'],
  import_session: ['--data-binary @session.lanewise'],
};

function filledIn(path: string): string {
  return path
    .replace('/buffers/{name}', '/buffers/blurred')
    .replace('/examples/{name}', '/examples/triton-softmax')
    .replace(/\{(\w+)\}/g, (_, name: string) => `$${name.toUpperCase()}`);
}

/** A shell leaves a variable alone between single quotes, so those end around it. */
function quoted(body: object): string {
  return `'${JSON.stringify(body).replaceAll(moment, `'"${moment}"'`)}'`;
}

export function curlFor({ id, method, path }: Route, root: string): string {
  const body = (BODIES as Record<string, object>)[id];
  return [
    `curl${method === 'GET' ? '' : ` -X ${method}`} "${root}${filledIn(path)}"`,
    '-H "Authorization: Bearer $LANEWISE_TOKEN"',
    ...(body ? [`--json ${quoted(body)}`] : (OPTIONS[id] ?? [])),
  ].join(' \\\n  ');
}
