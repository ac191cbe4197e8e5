// The ways into a chain of origins.

import type { FindingPlace, Operand, Origin } from '../../api/types';
import type { OpenSession } from '../session.svelte';

import { accessesIn, namesIn } from '../source/reading';

/** An operand that was read from the source, and not from the trace, comes with its own question. */
export type Lead = Operand & { question?: OriginQuestion };
export type Link = Omit<Origin, 'operands'> & { operands: Lead[] };

export interface OriginQuestion {
  ask: () => Promise<Link>;
  /** Take the cursor to the answer. */
  jumps: boolean;
}

/** Where a value at the cursor came from, in the focused thread or another of its block. */
export function askOrigin(session: OpenSession, expression: string, thread?: number): void {
  const { api, cursor } = session;
  if (!cursor.view) return;
  const { stop, frame } = cursor.view;
  const ask = async (): Promise<Origin> => {
    const { moment } = thread === undefined ? stop : await api.focus({ moment: stop.moment, thread });
    return api.origin({ moment, expression, frame });
  };
  session.origin = { ask, jumps: false };
}

/** The variables and elements that a finding's line names, as they are just before it. */
export function askOperands(session: OpenSession, place: FindingPlace, name: string): void {
  const { api } = session;
  const ask = async (): Promise<Link> => {
    const [at, lines] = await Promise.all([api.focus({ moment: place.moment }), session.load(place.file)]);
    const [statement = '', frame] = [
      lines[place.line - 1],
      Math.max(
        0,
        at.stack.findIndex((own) => own.is_user),
      ),
    ];
    const { moment, thread } = at;
    const { columns } = await api.evaluate({
      moment,
      frame,
      variables: true,
      expressions: accessesIn(statement),
      max_scalars: 4,
    });
    const operands = columns
      .filter(
        ({ kind, expression, values }) =>
          (kind === 'expression' || namesIn(statement).includes(expression)) && values[thread] !== null,
      )
      .filter(({ type }) => !type.includes('['))
      .map(({ expression, values, texts }): Lead => ({
        name: expression,
        value: values[thread],
        text: texts[thread] ?? '',
        thread,
        is_index: false,
        source: 'assignment',
        question: { ask: () => api.origin({ moment, expression, frame }), jumps: true },
      }));
    return { name, value: null, text: '', source: 'assignment', at, statement, operands };
  };
  session.origin = { ask, jumps: true };
}

export function askWriter(session: OpenSession, name: string, index: number, moment?: string): void {
  session.origin = { ask: () => session.api.writer({ name, index, moment }), jumps: true };
}
