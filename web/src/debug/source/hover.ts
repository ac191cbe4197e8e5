// The value of whatever the pointer rests on, where that is in one of the cursor's frames.

import type { Extension } from '@codemirror/state';
import { hoverTooltip } from '@codemirror/view';
import { mount, unmount } from 'svelte';
import type { OpenSession } from '../session.svelte';
import HoverCard from './HoverCard.svelte';
import { setMarks } from './marks';
import { expressionAt } from './reading';

export function valuesOnHover(session: OpenSession, file: string): Extension {
  return hoverTooltip(
    async (editor, position) => {
      const view = session.cursor.view;
      const line = editor.state.doc.lineAt(position);
      const found = expressionAt(line.text, position - line.from);
      if (!found || !view) return null;

      const request = {
        moment: view.stop.moment,
        frame: view.frame,
        expressions: [line.text.slice(found.from, found.to)],
        written_at: { file, line: line.number },
        max_scalars: 32,
      };
      const [column] = (await session.api.evaluate(request).catch(() => undefined))?.columns ?? [];
      if (!column?.type || column.error || view !== session.cursor.view) return null;
      const create = (): { dom: HTMLElement; destroy: () => void } => {
        const dom = document.createElement('div');
        const card = mount(HoverCard, {
          target: dom,
          props: { session, column, stop: view.stop, writtenAt: request.written_at },
        });
        return { dom, destroy: () => void unmount(card) };
      };
      return { pos: line.from + found.from, end: line.from + found.to, above: true, create };
    },
    { hoverTime: 200, hideOn: ({ effects }) => effects.some((effect) => effect.is(setMarks)) },
  );
}
