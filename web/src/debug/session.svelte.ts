// An open session: what everyone in it shares, kept current over the WebSocket, and this page's own cursor.

import { createContext, untrack } from 'svelte';
import { Connection } from '../api/connection.svelte';
import type { SessionApi } from '../api/session';
import type { Breakpoint, DaemonEvent, FileHits, SessionInfo, Snapshot, Watch } from '../api/types';
import { attempt } from '../lib/notices.svelte';
import { router } from '../lib/router.svelte';
import { coordinates, placeName, volume } from '../lib/shape';
import { Cursor } from './cursor.svelte';
import { basesOf, type Basis } from './lanes/summary';
import type { OriginQuestion } from './origin/question';
import { Views } from './views';

export interface Opened {
  info: SessionInfo;
  hits: FileHits[];
  breakpoints: Breakpoint[];
  watches: Watch[];
}

export async function open(api: SessionApi): Promise<Opened> {
  const [info, hits, breakpoints, watches] = await Promise.all([
    api.info(),
    api.lineHits(),
    api.breakpoints(),
    api.watches(),
  ]);
  return { info, hits, breakpoints, watches };
}

type Changing = 'info' | 'breakpoints' | 'watches' | 'snapshots';
const CHANGES: Record<string, Changing> = {
  session: 'info',
  runs: 'info',
  breakpoints: 'breakpoints',
  watches: 'watches',
  snapshots: 'snapshots',
};

export type Modal =
  { kind: 'help' | 'snapshot' | 'share' | 'checks' } | { kind: 'breakpoint'; file: string; line: number };

export class OpenSession {
  info: SessionInfo;
  breakpoints: Breakpoint[];
  watches: Watch[];
  snapshots = $state.raw<Snapshot[]>([]);
  readonly hits: FileHits[];
  readonly connection: Connection;
  readonly views: Views;
  readonly cursor: Cursor;
  readonly nThreads: number;
  readonly bases: Basis[];
  isDeleted = $state(false);
  modal = $state<Modal>();
  /** The index of the finding that is open. */
  finding = $state(0);
  /** The question at the head of the chain of origins. */
  origin = $state.raw<OriginQuestion>();
  /** The line that keys act on: the cursor’s, until the caret is put somewhere else. */
  caret = $state.raw<{ file: string; line: number }>();
  /** The parts of each expanded struct or array. */
  expanded = $state.raw<Record<string, string[]>>({});
  /** The watches of someone who may not change the session. */
  #ownWatches = $state.raw<string[]>([]);
  /** The files fetched so far. One whose text was not kept has no lines. */
  #lines = $state.raw<Record<string, string[]>>({});
  readonly #asked: Partial<Record<Changing, Promise<unknown>>> = {};

  constructor(
    readonly api: SessionApi,
    opened: Opened,
  ) {
    this.info = $state.raw(opened.info);
    this.breakpoints = $state.raw(opened.breakpoints);
    this.watches = $state.raw(opened.watches);

    this.hits = opened.hits;
    this.nThreads = volume(opened.info.block);
    this.bases = basesOf(opened.info.block, opened.info.language === 'opencl');
    this.connection = new Connection(api.id, (event) => this.#hear(event));
    this.views = new Views(this);
    this.cursor = new Cursor(this);
    // They hold whole tables, so the screen does not wait for them.
    void attempt(() => this.refresh('snapshots'));
  }

  get watched(): string[] {
    return [...this.watches.map((watch) => watch.expression), ...this.#ownWatches];
  }

  linesOf(file: string): string[] {
    return this.#lines[file] ?? [];
  }

  async load(file: string): Promise<string[]> {
    const known = untrack(() => this.#lines[file]);
    if (known) return known;
    const lines = (await this.api.source(file)).text?.split(/\r\n?|\n/) ?? [];
    this.#lines = { ...this.#lines, [file]: lines };
    return lines;
  }

  threadName(thread: number): string {
    return placeName(coordinates(thread, this.info.block), this.info.block);
  }

  /** `thread 17`, or `thread 17, block 3`. */
  who(thread: number, block?: readonly number[]): string {
    const { thread_word, block_word, grid } = this.info;
    const place = block && volume(grid) > 1 ? `, ${block_word} ${placeName(block, grid)}` : '';
    return `${thread_word} ${this.threadName(thread)}${place}`;
  }

  async refresh(what: Changing): Promise<void> {
    const asked = (this.#asked[what] = this.api[what]());
    const value = await asked;
    if (asked === this.#asked[what]) Object.assign(this, { [what]: value });
  }

  breakpointAt(file: string, line: number): Breakpoint | undefined {
    return this.breakpoints.find((known) => known.file === file && known.line === line);
  }

  /** Makes a change that the others see too. */
  change(what: Changing, action: () => Promise<unknown>): Promise<void> {
    return attempt(() => action().then(() => this.refresh(what)));
  }

  toggleBreakpoint(file: string, line: number): Promise<void> {
    // A breakpoint on a line with no code moves to the next that has some.
    const withCode = this.hits.find((own) => own.file === file)?.lines.find((own) => own.line >= line)?.line ?? line;
    const known = this.breakpointAt(file, withCode);
    return this.change('breakpoints', () =>
      known ? this.api.removeBreakpoint(known.id) : this.api.addBreakpoint({ file, line }),
    );
  }

  async watch(expression: string): Promise<void> {
    if (!expression || this.watched.includes(expression)) return;
    if (this.info.can_edit) await this.change('watches', () => this.api.addWatch(expression));
    else this.#ownWatches = [...this.#ownWatches, expression];
  }

  async unwatch(expression: string): Promise<void> {
    const shared = this.watches.find((watch) => watch.expression === expression);
    if (shared) await this.change('watches', () => this.api.removeWatch(shared.id));
    else this.#ownWatches = this.#ownWatches.filter((own) => own !== expression);
  }

  /** Runs the launch again as a fork, and opens that on what differs. */
  runOn(device: string): Promise<void> {
    return attempt(async () => {
      const fork = await router.stayingFor(this.api.fork({ device }));
      if (fork) router.go(`sessions/${fork.id}?tab=compare`);
    });
  }

  showMemory(buffer: string): void {
    router.set({ tab: 'memory', buffer, when: 'cursor', row: null });
  }

  #hear(event: DaemonEvent): void {
    // The socket may open after the first fetch, so its greeting counts as a change too.
    const isResync = event.type === 'resync' || event.type === 'hello';
    const changed = isResync ? Object.values(CHANGES) : event.type === 'changed' ? [CHANGES[event.what]] : [];
    for (const what of changed) if (what) void attempt(() => this.refresh(what));
    if (event.type === 'changed' && event.what === 'deleted') this.isDeleted = true;
    if (event.type === 'resync') this.cursor.recover();
  }
}

export const [useSession, provideSession] = createContext<OpenSession>();
