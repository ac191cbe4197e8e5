// The one cursor. A stop and its table are shown together or not at all, so no value is ever seen under another stop.

import { tick, untrack } from 'svelte';
import type { FocusRequest, Peer, StepAction, Stop } from '../api/types';
import { unsaved } from '../api/unsaved.svelte';
import { attempt, tell } from '../lib/notices.svelte';
import { router } from '../lib/router.svelte';
import { capitalised } from '../lib/words';
import { LIKELY, Nudges, type Nudge } from './nudges';
import type { OpenSession } from './session.svelte';
import type { View } from './views';

/** Lets a frame reach the screen before work that can wait. */
const PAUSE_AFTER_FRAME_MS = 10;
/** Held keys stop moving the cursor soon after they are let go. */
const MAX_QUEUED_STEPS = 8;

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
  /** People repeat these. */
  repeat?: Nudge;
  /** A jump goes in the browser's history, and overtakes whatever was asked for before it. */
  kind: 'jump' | 'glide' | 'step' | 'again';
}

export class Cursor {
  view = $state.raw<View>();
  /** Why there is no view. */
  error = $state.raw<Error>();
  isMoving = $state(false);
  /** The person whose cursor this one follows. */
  following = $state.raw<Peer>();
  entersToolchain = $state(false);
  #moves: Move[] = [];
  #lastNudge?: Nudge;
  readonly #session: OpenSession;
  readonly #nudges: Nudges;

  constructor(session: OpenSession) {
    this.#session = session;
    this.#nudges = new Nudges(session);
    $effect(() => {
      void router.traversals;
      untrack(() => this.#restore());
    });

    const asked = $derived(
      JSON.stringify([session.watched, session.expanded, router.get('filter'), router.get('format')]),
    );
    $effect(() => {
      void asked;
      untrack(() => this.view && this.#askAgain());
    });

    const leader = $derived(this.leader);
    $effect(() => {
      const place = leader?.cursor as SharedCursor | null | undefined;
      const isThere = untrack(() => place?.moment === this.view?.stop.moment && place?.frame === this.view?.frame);
      if (place && !isThere)
        untrack(() =>
          this.#queue({ kind: 'glide', frame: place.frame, to: () => session.api.focus({ moment: place.moment }) }),
        );
    });
  }

  /** Whoever is followed, as they are now. After a reload or a restart, they come back on another connection. */
  get leader(): Peer | undefined {
    const namesakes = this.#session.connection.peers.filter(({ name }) => name === this.following?.name);
    return namesakes.find(({ connection }) => connection === this.following?.connection) ?? namesakes[0];
  }

  step(action: StepAction): void {
    if (/over|into|out/.test(action)) return this.#nudge(action);
    const { api } = this.#session;
    const to: Move['to'] = async (from) => {
      // It must stop at a breakpoint that was set a moment ago.
      if (action.endsWith('continue')) await unsaved.sent();
      return from ? api.step({ moment: from.stop.moment, action, toolchain: this.entersToolchain }) : api.focus({});
    };
    if (this.#moves.length < MAX_QUEUED_STEPS) this.#makeOwnMove({ kind: 'jump', to }, true);
  }

  /** Goes to a moment, or sees the present one from another thread, block, pass or time. */
  focus(request: FocusRequest, kind: Move['kind'] = 'jump'): void {
    this.#makeOwnMove({ kind, to: (from) => this.#session.api.focus({ moment: from?.stop.moment, ...request }) });
  }

  /** Goes to a moment, with a frame of its stack selected. */
  visit(moment: string, frame: number): void {
    this.#makeOwnMove({ kind: 'jump', frame, to: () => this.#session.api.focus({ moment }) });
  }

  /** Moves among the threads of the block, or the passes of the line, from wherever the cursor has got to. */
  shift(across: 'thread' | 'hit', by: number): void {
    this.#nudge({ across, by });
  }

  jump(to: (from: View | undefined) => Promise<Stop>): void {
    this.#makeOwnMove({ kind: 'jump', to });
  }

  /** The first arrival at a line in this block: this thread's, if it has one. */
  goToLine(file: string, line: number): void {
    const { api } = this.#session;
    this.jump((from) => {
      const request = { file, line, block: from?.stop.block };
      return api.locate({ ...request, thread: from?.stop.thread }).catch(() => api.locate(request));
    });
  }

  /** Does something once the moves asked for so far have been made, and before any asked for later. */
  inTurn(action: () => void): void {
    if (!this.isMoving) return action();
    const to: Move['to'] = async (from) => {
      await tick();
      action();
      return from?.stop ?? this.#session.api.focus({});
    };
    this.#queue({ kind: 'again', to });
  }

  selectFrame(frame: number): void {
    if (this.view?.stop.stack[frame]) this.#askAgain(frame);
  }

  /** After the daemon comes back. */
  recover(): void {
    if (!this.view) this.#restore();
    // The watches may have changed while no table could be had.
    else this.#askAgain();
  }

  #nudge(nudge: Nudge): void {
    const to: Move['to'] = (from) => (from ? this.#nudges.from(from.stop, nudge) : this.#session.api.focus({}));
    if (this.#moves.length < MAX_QUEUED_STEPS) this.#makeOwnMove({ kind: 'step', to, repeat: nudge });
  }

  #restore(): void {
    const moment = router.get('at');
    const frame = Number(router.get('frame')) || 0;
    this.#queue({ kind: 'glide', frame, to: () => this.#session.api.focus({ moment }) });
  }

  #askAgain(frame?: number): void {
    this.#queue({ kind: 'again', frame, to: async (from) => from?.stop ?? this.#session.api.focus({}) });
  }

  #makeOwnMove(move: Move, waitsItsTurn = false): void {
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
    let repeat: Nudge | undefined;
    for (let move; (move = this.#moves.shift());) {
      repeat = move.repeat;
      try {
        await this.#make(move);
      } catch (error) {
        if (!this.view) this.error = error as Error;
        else tell(capitalised((error as Error).message), 'error');
        if (this.view) this.#publish(this.view, 'replace');
      }
    }
    const isHabit = JSON.stringify(repeat) === JSON.stringify(this.#lastNudge);
    this.isMoving = false;
    this.#lastNudge = repeat;
    requestAnimationFrame(() => setTimeout(() => attempt(() => this.#followUp(repeat, isHabit)), PAUSE_AFTER_FRAME_MS));
  }

  async #make({ to, kind, frame: wanted }: Move): Promise<void> {
    const session = this.#session;
    const from = this.view;
    const page = router.path;
    const stop = await to(from);
    if (stop.note && kind !== 'again') tell(capitalised(stop.note));
    if (stop.end && from && kind !== 'again') return;

    const frame = Math.min(wanted ?? (kind === 'again' ? (from?.frame ?? 0) : 0), stop.stack.length - 1);
    const view = await session.views.at(stop, frame, from);
    if (page !== router.path) return;
    this.view = view;
    this.error = undefined;
    this.#publish(view, kind === 'jump' ? 'push' : 'replace');
  }

  /** Completes a view that someone has stayed at, and then prepares for their next move while they read. */
  async #followUp(repeat: Nudge | undefined, isHabit: boolean): Promise<void> {
    const { views, info } = this.#session;
    const view = this.view;
    if (!view || this.isMoving) return;
    // A step past the end of a cut trace runs the kernel again, which nobody has asked for yet.
    const looksAhead = !info.caveats.length;
    // If one fails, so will the real move, and that one says why.
    const ahead = (nudge: Nudge, prepare: (stop: Stop) => Promise<void>): Promise<unknown> =>
      this.#nudges
        .from(view.stop, nudge)
        .then((stop) => (this.view?.stop === view.stop && !this.isMoving ? prepare(stop) : undefined))
        .catch(() => undefined);
    const isLarge = views.beginsWithGlimpse(view);
    if (looksAhead && isLarge) LIKELY.forEach((nudge) => ahead(nudge, (stop) => views.prepareGlimpse(stop)));
    const whole = await views.whole(view);
    if (view !== this.view) return;
    this.view = whole;
    // A large table is worth fetching whole only for someone who keeps making one move.
    if (looksAhead && repeat && (!isLarge || isHabit)) await ahead(repeat, (stop) => views.prepare(stop, whole));
  }

  #publish({ stop: { moment, thread, block }, frame, file, line }: View, entry: 'push' | 'replace'): void {
    if (router.path !== `sessions/${this.#session.api.id}`) return;
    router.set({ at: moment, frame }, entry);
    this.#session.connection.share({ moment, frame, file, line, thread, block } satisfies SharedCursor);
  }
}
