// The one cursor. A stop and its table are shown together or not at all, so no value is ever seen under another stop.

import { untrack } from 'svelte';
import type { FocusRequest, StepAction, Stop, Table } from '../api/types';
import { tell } from '../lib/notices.svelte';
import { router } from '../lib/router.svelte';
import { capitalised } from '../lib/words';
import { answersOf, type Answers } from './answers';
import { lanesOf, sharingWith, type Lanes, type Question } from './lanes/columns';
import type { OpenSession } from './session.svelte';
import { accessesIn } from './source/reading';

/** A cell shows the first few numbers of an array. Expanding it asks for more. */
const CELL_SCALARS = 8;
const MAX_EXPRESSIONS = 256;
/** Lets the frame reach the screen first. */
const LOOK_AHEAD_PAUSE_MS = 10;
/** Held keys stop moving the cursor soon after they are let go. */
const MAX_QUEUED_STEPS = 8;

export interface View extends Lanes {
  stop: Stop;
  frame: number;
  /** The frame's place, which is the stop's own in the innermost frame. */
  file: string;
  line: number;
  table: Table;
}

export interface SharedCursor {
  moment: string;
  frame: number;
  file: string;
  line: number;
  thread: number;
  block: number[];
}

interface Move {
  to: (from: View | undefined) => Promise<Stop>;
  frame?: number;
  /** The step that is likely to follow. */
  repeat?: StepAction;
  /** A jump goes in the browser's history, and overtakes whatever was asked for before it. */
  kind: 'jump' | 'glide' | 'step' | 'again';
}

export class Cursor {
  view = $state.raw<View>();
  /** Why there is no view. */
  error = $state.raw<Error>();
  isMoving = $state(false);
  /** The connection of the person whose cursor this one follows. */
  following = $state<number>();
  entersToolchain = $state(false);
  /** The parts of each expanded struct or array. */
  expanded = $state.raw<Record<string, string[]>>({});
  #moves: Move[] = [];
  #previous?: Table;
  readonly #session: OpenSession;
  readonly #answers: Answers;

  constructor(session: OpenSession) {
    this.#session = session;
    this.#answers = answersOf(session.api);
    $effect(() => {
      void router.traversals;
      untrack(() => this.#restore());
    });

    const asked = $derived(JSON.stringify([session.watched, this.expanded, router.get('filter')]));
    $effect(() => {
      void asked;
      untrack(() => this.view && this.#askAgain());
    });

    const leader = $derived(session.connection.peers.find((peer) => peer.connection === this.following));
    $effect(() => {
      const place = leader?.cursor as SharedCursor | null | undefined;
      const isThere = untrack(() => place?.moment === this.view?.stop.moment && place?.frame === this.view?.frame);
      if (place && !isThere)
        untrack(() =>
          this.#queue({ kind: 'glide', frame: place.frame, to: () => session.api.focus({ moment: place.moment }) }),
        );
    });
  }

  step(action: StepAction): void {
    const { api } = this.#session;
    const isShort = /over|into|out/.test(action);
    const to: Move['to'] = async (from) =>
      from
        ? (isShort ? this.#answers : api).step({ moment: from.stop.moment, action, toolchain: this.entersToolchain })
        : api.focus({});
    if (this.#moves.length < MAX_QUEUED_STEPS)
      this.#own({ kind: isShort ? 'step' : 'jump', to, repeat: isShort ? action : undefined }, !isShort);
  }

  /** Goes to a moment, or sees the present one from another thread, block, pass or time. */
  focus(request: FocusRequest, kind: Move['kind'] = 'jump'): void {
    this.#own({ kind, to: (from) => this.#session.api.focus({ moment: from?.stop.moment, ...request }) });
  }

  /** Moves among the threads of the block, or the passes of the line, from wherever the cursor has got to. */
  shift(what: 'thread' | 'hit', by: number): void {
    const { api, nThreads } = this.#session;
    const to: Move['to'] = async (from) => {
      if (!from) return api.focus({});
      const { moment, thread, hit, hits } = from.stop;
      return api.focus(
        what === 'thread'
          ? { moment, thread: (thread + by + nThreads) % nThreads }
          : { moment, hit: Math.max(1, Math.min(hits, hit + by)) },
      );
    };
    if (this.#moves.length < MAX_QUEUED_STEPS) this.#own({ kind: 'step', to });
  }

  jump(to: (from: View | undefined) => Promise<Stop>): void {
    this.#own({ kind: 'jump', to });
  }

  /** The first arrival at a line in this block: this thread's, if it has one. */
  goToLine(file: string, line: number): void {
    const { api } = this.#session;
    this.jump((from) => {
      const request = { file, line, block: from?.stop.block };
      return api.locate({ ...request, thread: from?.stop.thread }).catch(() => api.locate(request));
    });
  }

  selectFrame(frame: number): void {
    if (this.view?.stop.stack[frame]) this.#askAgain(frame);
  }

  /** After the daemon comes back. */
  recover(): void {
    if (!this.view) this.#restore();
  }

  #restore(): void {
    const [moment, frame] = [router.get('at'), Number(router.get('frame')) || 0];
    this.#queue({ kind: 'glide', frame, to: () => this.#session.api.focus({ moment }) });
  }

  #askAgain(frame?: number): void {
    this.#queue({ kind: 'again', frame, to: async (from) => from?.stop ?? this.#session.api.focus({}) });
  }

  #own(move: Move, waitsItsTurn = false): void {
    this.following = undefined;
    this.#queue(move, waitsItsTurn);
  }

  #queue(move: Move, waitsItsTurn = false): void {
    const overtakes = !waitsItsTurn && (move.kind === 'jump' || move.kind === 'glide');
    this.#moves = [...(overtakes ? [] : this.#moves), move];
    if (!this.isMoving) void this.#run();
  }

  async #run(): Promise<void> {
    this.isMoving = true;
    for (let move; (move = this.#moves.shift());) {
      try {
        await this.#make(move);
      } catch (error) {
        if (!this.view) this.error = error as Error;
        else tell(capitalised((error as Error).message), 'error');
        if (this.view) this.#publish(this.view, 'replace');
      }
    }
    this.isMoving = false;
  }

  async #make({ to, kind, frame: wanted, repeat }: Move): Promise<void> {
    const [session, from, page] = [this.#session, this.view, router.path];
    const stop = await to(from);
    if (stop.note && kind !== 'again') tell(capitalised(stop.note));
    if (stop.end && from && kind !== 'again') return;

    const frame = Math.min(wanted ?? (kind === 'again' ? (from?.frame ?? 0) : 0), stop.stack.length - 1);
    const { file, line, question, table: fresh } = await this.#tableAt(stop, frame);
    const table = from ? sharingWith(from.table, fresh) : fresh;
    if (page !== router.path) return;

    // A change means something only between two stops of one thread in one function.
    const functionOf = (own: Stop, index: number): string =>
      `${own.block} ${own.thread} ${own.stack.length - index} ${own.stack[index]?.function}`;
    if (!from || functionOf(from.stop, from.frame) !== functionOf(stop, frame)) this.#previous = undefined;
    else if (from.stop.moment !== stop.moment) this.#previous = from.table;
    this.view = { stop, frame, file, line, table, ...lanesOf(table, this.#previous, question, session.bases) };
    this.error = undefined;
    this.#publish(this.view, kind === 'jump' ? 'push' : 'replace');
    if (repeat) this.#lookAhead(this.view, repeat);
  }

  async #tableAt(stop: Stop, frame: number): Promise<{ file: string; line: number; question: Question; table: Table }> {
    const session = this.#session;
    const [file, line] = [stop.stack[frame]?.file ?? stop.file, stop.stack[frame]?.line ?? stop.line];
    const question: Question = {
      watches: session.watched,
      accesses: accessesIn((await session.load(file))[line - 1] ?? ''),
      expanded: this.expanded,
      filter: router.get('filter'),
    };
    // The parts that were expanded longest ago are the ones to give way.
    const asked = [
      question.filter ?? [],
      question.watches,
      question.accesses,
      ...Object.values(question.expanded).reverse(),
    ];
    const expressions = asked.flat().slice(0, MAX_EXPRESSIONS);
    const table = await this.#answers.evaluate({
      moment: stop.moment,
      frame,
      variables: true,
      expressions,
      max_scalars: CELL_SCALARS,
    });
    return { file, line, question, table };
  }

  /** People repeat a step, so the next one is fetched while they read this one. */
  #lookAhead(view: View, action: StepAction): void {
    // A step past the end of a cut trace runs the kernel again, which nobody has asked for yet.
    if (this.#session.info.caveats.length) return;
    const fetchNext = async (): Promise<unknown> =>
      view === this.view &&
      this.#tableAt(await this.#answers.step({ moment: view.stop.moment, action, toolchain: this.entersToolchain }), 0);
    // If it fails, so will the real step, and that one says why.
    requestAnimationFrame(() => setTimeout(() => fetchNext().catch(() => {}), LOOK_AHEAD_PAUSE_MS));
  }

  #publish({ stop: { moment, thread, block }, frame, file, line }: View, entry: 'push' | 'replace'): void {
    if (router.path !== `sessions/${this.#session.api.id}`) return;
    router.set({ at: moment, frame }, entry);
    this.#session.connection.share({ moment, frame, file, line, thread, block } satisfies SharedCursor);
  }
}
