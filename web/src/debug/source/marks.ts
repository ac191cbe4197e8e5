// What the debugger draws in and beside the source. The marks are plain data, replaced whole at each stop.

import { StateEffect, StateField, type Extension, type Range } from '@codemirror/state';
import {
  Decoration,
  EditorView,
  gutter,
  GutterMarker,
  lineNumbers,
  WidgetType,
  type BlockInfo,
} from '@codemirror/view';
import type { Breakpoint, LineHits } from '../../api/types';
import { compact, counted } from '../../lib/words';

/** Text at the end of a line. */
export interface Remark {
  line: number;
  text: string;
  style: 'value' | 'alarm' | 'absent' | 'error' | 'warning' | 'peer' | 'condition';
  title?: string;
}

export interface Marks {
  /** The cursor's line. It is a caller's when an outer frame is selected. */
  current?: { line: number; isCaller: boolean };
  hits: Map<number, LineHits>;
  breakpoints: Breakpoint[];
  remarks: Remark[];
  canMark?: boolean;
}

export interface GutterActions {
  toggleBreakpoint(line: number): void;
  editBreakpoint(line: number): void;
  goTo(line: number): void;
}

export const setMarks = StateEffect.define<Marks>();

const marks = StateField.define<Marks>({
  create: () => ({ hits: new Map(), breakpoints: [], remarks: [] }),
  update: (old, { effects }) => effects.findLast((effect) => effect.is(setMarks))?.value ?? old,
});

function span(className: string, textContent = '', title = ''): HTMLElement {
  return Object.assign(document.createElement('span'), { className, textContent, title });
}

class RemarkWidget extends WidgetType {
  constructor(readonly remark: Remark) {
    super();
  }

  override eq({ remark }: RemarkWidget): boolean {
    return JSON.stringify(remark) === JSON.stringify(this.remark);
  }

  toDOM(): HTMLElement {
    return span(`remark remark-${this.remark.style}`, this.remark.text, this.remark.title);
  }
}

class Marker extends GutterMarker {
  constructor(
    readonly style: string,
    readonly text: string,
    readonly title: string,
    readonly share?: number | null,
  ) {
    super();
  }

  override eq(other: Marker): boolean {
    return this.style === other.style && this.title === other.title;
  }

  override toDOM(): HTMLElement {
    const element = span(this.style, this.text, this.title);
    if (this.share != null) element.style.setProperty('--share', `${this.share * 100}%`);
    return element;
  }
}

const decorations = EditorView.decorations.compute([marks, 'doc'], (state) => {
  const { current, remarks, hits } = state.field(marks);
  const ranges: Range<Decoration>[] = [];
  const paint = (line: number, style: string): unknown =>
    line <= state.doc.lines && ranges.push(Decoration.line({ class: style }).range(state.doc.line(line).from));
  const unrun = [...hits.values()]
    .filter((counts) => counts.hits === 0)
    .map(({ line }): Remark => ({ line, text: 'never ran', style: 'absent' }));
  [...remarks, ...unrun].forEach((remark, order) => {
    if (remark.line > state.doc.lines) return;
    ranges.push(
      Decoration.widget({ widget: new RemarkWidget(remark), side: order + 1 }).range(state.doc.line(remark.line).to),
    );
    if (remark.style === 'error' || remark.style === 'warning') paint(remark.line, `line-${remark.style}`);
  });
  if (current) paint(current.line, current.isCaller ? 'line-caller' : 'line-current');
  return Decoration.set(ranges, true);
});

function hitsMarker({ hits }: Marks, line: number): Marker | null {
  const counts = hits.get(line);
  if (counts?.hits == null) return null;
  const lanes = counts.active == null ? '' : `, with ${Math.round(counts.active * 100)}% of a warp’s lanes active`;
  const style = counts.active == null ? 'hits' : counts.active < 0.75 ? 'hits shared sparse' : 'hits shared';
  return new Marker(
    style,
    compact(counts.hits),
    `${counted(counts.hits, 'arrival')} over the grid${lanes}. Click to go there.`,
    counts.active,
  );
}

function breakpointMarker({ breakpoints, hits, canMark }: Marks, line: number): Marker | null {
  const marked = breakpoints.find((breakpoint) => breakpoint.line === line);
  if (!marked)
    return canMark && hits.has(line)
      ? new Marker('breakpoint unset', '', 'Click for a breakpoint; right-click for one with a condition')
      : null;
  const style = `breakpoint set ${marked.condition ? 'conditional' : ''} ${marked.threads && marked.enabled ? '' : 'unmatched'}`;
  return new Marker(
    style,
    '',
    `Breakpoint by ${marked.author}.${canMark ? ' Click to remove it; right-click to edit it.' : ''}`,
  );
}

export function debuggerMarks(actions: GutterActions): Extension {
  const numberOf = (view: EditorView, block: BlockInfo): number => view.state.doc.lineAt(block.from).number;
  const on = (action: keyof GutterActions) => (view: EditorView, block: BlockInfo, event: Event) => {
    // The second click of a double click would undo the first.
    if ((event as MouseEvent).detail < 2) actions[action](numberOf(view, block));
    return true;
  };
  const breakpointEvents = { click: on('toggleBreakpoint'), contextmenu: on('editBreakpoint') };
  const column = (
    name: string,
    reads: keyof Marks,
    marker: (marks: Marks, line: number) => Marker | null,
    domEventHandlers: Parameters<typeof gutter>[0]['domEventHandlers'],
  ): Extension =>
    gutter({
      class: name,
      renderEmptyElements: true,
      lineMarker: (view, block) => marker(view.state.field(marks), numberOf(view, block)),
      lineMarkerChange: ({ state, startState }) =>
        state.field(marks)[reads] !== startState.field(marks, false)?.[reads],
      domEventHandlers,
    });
  const arrow = ({ current }: Marks, line: number): Marker | null =>
    current?.line === line ? new Marker('arrow', '', 'About to run') : null;
  return [
    marks,
    decorations,
    column('gutter-hits', 'hits', hitsMarker, { click: on('goTo') }),
    column('gutter-breakpoints', 'breakpoints', breakpointMarker, breakpointEvents),
    lineNumbers({ domEventHandlers: breakpointEvents }),
    column('gutter-arrow', 'current', arrow, breakpointEvents),
  ];
}
