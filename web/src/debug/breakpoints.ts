// A session's breakpoints as they will be once the edits on their way are saved.

import { isOf, type BreakpointEdit } from '../api/edits';
import type { Breakpoint } from '../api/types';

export interface ShownBreakpoint extends Breakpoint {
  isUnsaved?: boolean;
}

/** One that the daemon has not counted yet has no id. */
function uncounted({ file, line }: BreakpointEdit): Breakpoint {
  return {
    id: 0,
    session: 0,
    author: 'you',
    created: '',
    file,
    line,
    enabled: true,
    threads: 0,
    blocks: [],
    n_blocks: 0,
  };
}

export function withEdit(breakpoints: ShownBreakpoint[], edit: BreakpointEdit): ShownBreakpoint[] {
  if (!edit.to) return breakpoints.filter((breakpoint) => !isOf(edit, breakpoint));
  const isNew = !edit.id && !breakpoints.some((breakpoint) => isOf(edit, breakpoint));
  const all = isNew ? [...breakpoints, uncounted(edit)] : breakpoints;
  return all.map((breakpoint) =>
    isOf(edit, breakpoint) ? { ...breakpoint, ...edit.to, isUnsaved: true } : breakpoint,
  );
}
