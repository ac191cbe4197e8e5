// Every key of the debugger, once: what it does, and how the help names it.

import { tick } from 'svelte';
import type { StepAction } from '../api/types';
import { tell } from '../lib/notices.svelte';
import { router } from '../lib/router.svelte';
import { isAt } from './findings';
import type { OpenSession } from './session.svelte';

interface Binding {
  keys: string[];
  text: string;
  run: (session: OpenSession, key: string) => void;
  /** What someone must be allowed, for the key to do anything. */
  needs?: 'can_mark' | 'can_edit';
}

const step = (action: StepAction, text: string, ...keys: string[]): Binding => ({
  keys,
  text,
  run: ({ cursor }) => cursor.step(action),
});
const pair = (keys: [string, string], text: string, run: (session: OpenSession, by: number) => void): Binding => ({
  keys,
  text,
  run: (session, key) => run(session, key === keys[0] ? -1 : 1),
});
/** For keys that act on where the cursor is, and may be typed before it has got there. */
const here = (keys: string[], text: string, run: Binding['run']): Binding => ({
  keys,
  text,
  run: (session, key) => session.cursor.inTurn(() => run(session, key)),
});

const marking = (keys: string[], text: string, run: Binding['run']): Binding => ({
  ...here(keys, text, run),
  needs: 'can_mark',
});
const atCaret =
  (act: (session: OpenSession, file: string, line: number) => void): Binding['run'] =>
  (session) =>
    session.caret ? act(session, session.caret.file, session.caret.line) : tell('Click a line of this file first');

/** Some controls are their own shortcut's meaning. */
async function reach(key: string, tab?: string | null): Promise<void> {
  if (tab !== undefined) router.set({ tab });
  await tick();
  const control = document.querySelector<HTMLElement>(`[aria-keyshortcuts="${key}"]`);
  if (control instanceof HTMLInputElement) control.select();
  else control?.click();
}

/** The place that the keys last went to, and where that put the cursor. Several places can share a line. */
let visited: { place: string; moment: string } | undefined;

function nextFinding(session: OpenSession, by: number): void {
  const { api, cursor, info } = session;
  const places = info.findings.flatMap((finding, index) => finding.places.map((place) => ({ ...place, index })));
  const stop = cursor.view?.stop;
  const isStillThere = visited && (cursor.isMoving || visited.moment === stop?.moment);
  const at = places.findIndex((place) => (isStillThere ? place.moment === visited?.place : isAt(place, stop)));
  const place = places.at(at < 0 ? Math.min(by, 0) : (at + by) % places.length);
  if (!place) return;
  const visit = (visited = { place: place.moment, moment: '' });
  cursor.jump(async () => {
    const landed = await api.focus({ moment: place.moment });
    visit.moment = landed.moment;
    session.finding = place.index;
    return landed;
  });
}

export const BINDINGS: Record<string, Binding[]> = {
  Forwards: [
    step('over', 'Step over', 'n', 'F10'),
    step('into', 'Step into', 's', 'F11'),
    step('out', 'Step out', 'f'),
    step('continue', 'Continue to a breakpoint', 'c', 'F8'),
    step('last', 'Go to the last line', 'G'),
  ],
  Backwards: [
    step('back-over', 'Step back over', 'N', 'Shift+F10'),
    step('back-into', 'Step back into', 'S', 'Shift+F11'),
    step('back-out', 'Step back out', 'F'),
    step('back-continue', 'Continue backwards', 'C', 'Shift+F8'),
    step('first', 'Go to the first line', 'g'),
  ],
  'Look around': [
    pair(['k', 'j'], 'Previous or next thread', ({ cursor }, by) => cursor.shift('thread', by)),
    pair(['[', ']'], 'Previous or next pass of the line', ({ cursor }, by) => cursor.shift('hit', by)),
    pair([',', '.'], 'Previous or next finding', nextFinding),
    pair(['d', 'u'], 'Down or up the stack', ({ cursor }, by) => cursor.selectFrame((cursor.view?.frame ?? 0) + by)),
    { keys: ['t'], text: 'Choose a thread', run: (_, key) => reach(key) },
    { keys: ['w'], text: 'Watch an expression', run: (_, key) => reach(key, null) },
    { keys: ['/'], text: 'Filter the lanes', run: ({ isTriton }, key) => reach(key, isTriton ? 'lanes' : null) },
  ],
  Session: [
    marking(
      ['b', 'F9'],
      'Set or clear a breakpoint',
      atCaret((session, file, line) => session.toggleBreakpoint(file, line)),
    ),
    marking(
      ['B'],
      'Give it a condition',
      atCaret((session, file, line) => session.editBreakpoint(file, line)),
    ),
    {
      keys: ['r'],
      text: 'Run to the caret’s line',
      run: atCaret(({ cursor }, file, line) => cursor.goToLine(file, line)),
    },
    {
      keys: ['e'],
      text: 'Edit the source and launch; Ctrl+Enter runs',
      run: (_, key) => reach(key),
      needs: 'can_edit',
    },
    marking(['p'], 'Take a snapshot', (_, key) => reach(key)),
    { keys: ['?'], text: 'This help', run: (session) => (session.modal = { kind: 'help' }) },
  ],
};

export function isAllowed({ info }: OpenSession, { needs }: Binding): boolean {
  return !needs || info[needs];
}

export function handleKey(session: OpenSession, event: KeyboardEvent): void {
  // A toolbar's list keeps the focus after a choice, and needs no letters.
  const isTyping = (event.target as Element).closest(
    'input:not([type=checkbox]), textarea, form, dialog, .cm-content:not([aria-readonly])',
  );
  // Some keyboards need AltGr, which comes as Ctrl and Alt, for brackets.
  const isChord = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState('AltGraph');
  if (isTyping || isChord) return;
  const key = event.shiftKey && event.key.length > 1 ? `Shift+${event.key}` : event.key;
  const binding = Object.values(BINDINGS)
    .flat()
    .find(({ keys }) => keys.includes(key));
  if (!binding || !isAllowed(session, binding)) return;
  event.preventDefault();
  binding.run(session, key);
}
