// An open session: what everyone in it shares, kept current over the WebSocket, and this page's own cursor.

import { createContext, untrack } from 'svelte';
import { Connection } from '../api/connection.svelte';
import type { BreakpointEdit, Edit, Part } from '../api/edits';
import type { SessionApi } from '../api/session';
import type { Breakpoint, DaemonEvent, FileHits, SessionInfo, SnapshotOutline, Watch } from '../api/types';
import { unsaved } from '../api/unsaved.svelte';
import { Newest } from '../lib/newest';
import { attempt, tellWithUndo } from '../lib/notices.svelte';
import { router } from '../lib/router.svelte';
import { coordinates, placeName, volume } from '../lib/shape';
import { steady } from '../lib/steady';
import { counted } from '../lib/words';
import { withEdit, type ShownBreakpoint } from './breakpoints';
import { Cursor } from './cursor.svelte';
import { withOwnPlaces } from './findings';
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

const CHANGES: Record<string, Part> = {
  session: 'info',
  runs: 'info',
  breakpoints: 'breakpoints',
  watches: 'watches',
  snapshots: 'snapshots',
};

export type Modal =
  | { kind: 'help' | 'snapshot' | 'share' | 'checks' }
  | { kind: 'breakpoint'; file: string; line: number; id?: number }
  | { kind: 'what-if'; expression: string; value: string };

function textsIn(value: unknown): string[] {
  return Array.isArray(value) ? value.filter((item) => typeof item === 'string') : [];
}

export class OpenSession {
  readonly info: SessionInfo;
  readonly breakpoints: ShownBreakpoint[];
  readonly snapshots: SnapshotOutline[];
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
  /** As the daemon last gave it. People see it with their unsaved edits on top. */
  #saved: Omit<Opened, 'hits'> & { snapshots: SnapshotOutline[] };
  readonly #savedInfo: SessionInfo;
  readonly #steadyExpanded = steady<Record<string, string[]>>();
  /** The files fetched so far. One whose text was not kept has no lines. */
  #lines = $state.raw<Record<string, string[]>>({});
  readonly #newest: Partial<Record<Part, Newest>> = {};

  constructor(
    readonly api: SessionApi,
    opened: Opened,
  ) {
    this.#saved = $state.raw({ ...opened, snapshots: [] });
    // A field, since in a constructor Svelte does not track what a local `$derived` reads of private state.
    this.#savedInfo = $derived(this.#saved.info);
    this.info = $derived({ ...this.#savedInfo, findings: this.#savedInfo.findings.map(withOwnPlaces) });
    this.breakpoints = $derived(unsaved.editsOf(api.id, 'breakpoint').reduce(withEdit, this.#saved.breakpoints));
    this.snapshots = $derived(
      this.#saved.snapshots.filter(({ id }) => unsaved.editsOf(api.id, 'no-snapshot').every((edit) => edit.id !== id)),
    );

    this.hits = opened.hits;
    this.nThreads = volume(opened.info.block);
    this.bases = basesOf(opened.info.block, opened.info.language === 'opencl');
    this.connection = new Connection(api.id, (event) => this.#hear(event));
    this.views = new Views(this);
    this.cursor = new Cursor(this);
    unsaved.refreshWith(api.id, (part) => this.#refresh(part));
    void attempt(() => this.#refresh('snapshots'));
  }

  /** Its blocks are programs, whose threads all have the same tensors. */
  get isTriton(): boolean {
    return this.info.language === 'triton';
  }

  get isPython(): boolean {
    return this.isTriton || this.info.language === 'numba';
  }

  get watched(): string[] {
    let shared = this.#saved.watches.map((watch) => watch.expression);
    for (const { expression, isWatched } of unsaved.editsOf(this.api.id, 'watch')) {
      shared = isWatched ? [...shared, expression] : shared.filter((other) => other !== expression);
    }
    return [...shared, ...this.#ownWatches].filter((watch, index, all) => all.indexOf(watch) === index);
  }

  /** The watches of someone who may not change the session. */
  get #ownWatches(): string[] {
    return textsIn(router.getFromFragment('watch'));
  }

  /** The parts of each expanded struct or array. */
  get expanded(): Record<string, string[]> {
    const given = Object.entries(router.getFromFragment('expand') ?? {});
    return this.#steadyExpanded(Object.fromEntries(given.map(([key, parts]) => [key, textsIn(parts)])));
  }

  set expanded(parts: Record<string, string[]>) {
    router.setInFragment('expand', parts);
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

  /** `96 threads`, or `3 programs`, for which a condition holds. */
  matchesIn(threads: number): string {
    const { thread_word, block_word } = this.info;
    return this.isTriton ? counted(threads / this.nThreads, block_word) : counted(threads, thread_word);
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

  #refresh(part: Part): Promise<void> {
    const newest = (this.#newest[part] ??= new Newest());
    return newest.follow<unknown>(this.api[part](), (value) => (this.#saved = { ...this.#saved, [part]: value }));
  }

  /** Makes a change that the others see too. */
  save(edit: Edit): void {
    unsaved.save(this.api.id, edit);
  }

  /** A breakpoint on a line with no code moves to the next that has some. */
  lineWithCode(file: string, line: number): number {
    return this.hits.find((counts) => counts.file === file)?.lines.find((counts) => counts.line >= line)?.line ?? line;
  }

  breakpointsAt(file: string, line: number): ShownBreakpoint[] {
    return this.breakpoints.filter((known) => known.file === file && known.line === this.lineWithCode(file, line));
  }

  editBreakpoint(file: string, line: number, id = this.breakpointsAt(file, line)[0]?.id): void {
    if (this.info.can_mark) this.modal = { kind: 'breakpoint', file, line: this.lineWithCode(file, line), id };
  }

  toggleBreakpoint(file: string, line: number): void {
    if (!this.info.can_mark) return;
    const place = { file, line: this.lineWithCode(file, line) };
    if (this.breakpointsAt(file, line).length) this.removeBreakpoints(place);
    else this.save({ kind: 'breakpoint', ...place, to: {} });
  }

  /** The one with the id, or else all of the line's. A condition took thought, so it can be had back. */
  removeBreakpoints({ file, line, id }: Pick<BreakpointEdit, 'file' | 'line' | 'id'>): void {
    const conditional = this.breakpointsAt(file, line).filter((known) => known.condition && (!id || known.id === id));
    this.save({ kind: 'breakpoint', file, line, id, to: null });
    if (!conditional.length) return;
    tellWithUndo(`Removed the breakpoint on line ${line}, if \`${conditional[0]?.condition}\``, () => {
      for (const { condition, enabled } of conditional) {
        this.save({ kind: 'breakpoint', file, line, to: { condition: condition ?? undefined, enabled } });
      }
    });
  }

  watch(expression: string): void {
    if (!expression || this.watched.includes(expression)) return;
    if (this.info.can_mark) this.save({ kind: 'watch', expression, isWatched: true });
    else router.setInFragment('watch', [...this.#ownWatches, expression]);
  }

  mayUnwatch(expression: string): boolean {
    return this.info.can_mark || this.#ownWatches.includes(expression);
  }

  unwatch(expression: string): void {
    if (this.info.can_mark) this.save({ kind: 'watch', expression, isWatched: false });
    router.setInFragment(
      'watch',
      this.#ownWatches.filter((watch) => watch !== expression),
    );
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
    for (const what of changed) if (what) void attempt(() => this.#refresh(what));
    if (event.type === 'changed' && event.what === 'deleted') this.isDeleted = true;
    if (event.type === 'resync') this.cursor.recover();
  }
}

export const [useSession, provideSession] = createContext<OpenSession>();
