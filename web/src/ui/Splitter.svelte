<!-- The edge of a pane, which the pointer or the arrow keys move. A double click puts it back. -->
<script lang="ts">
  import { arrowOf } from '../lib/canvas';
  import { preferences } from '../lib/preferences.svelte';
  import { clamp } from '../lib/shape';

  /** `side` is where the pane lies, and `size` its share of the parent, in per cent. */
  const { pane, side, size }: { pane: string; side: 'left' | 'right' | 'below'; size: number } = $props();
  const MIN = 10;
  const MAX = 80;
  const resize = (share: number): number => (preferences.sizes[pane] = clamp(share, MIN, MAX));

  function drag(event: PointerEvent & { currentTarget: HTMLElement }): void {
    const box = event.currentTarget.parentElement?.getBoundingClientRect();
    if (!box || !event.currentTarget.hasPointerCapture(event.pointerId)) return;
    const across = (event.clientX - box.left) / box.width;
    resize(100 * { left: across, right: 1 - across, below: (box.bottom - event.clientY) / box.height }[side]);
  }

  function nudge(event: KeyboardEvent): void {
    const [x, y] = arrowOf(event) ?? [0, 0];
    if (x || y) resize(size + 2 * { left: x, right: -x, below: -y }[side]);
  }
</script>

<!-- svelte-ignore a11y_no_noninteractive_tabindex, a11y_no_noninteractive_element_interactions (A focusable separator is a widget.) -->
<div
  role="separator"
  tabindex="0"
  class={side}
  aria-label="Resize the {pane}"
  aria-orientation={side === 'below' ? 'horizontal' : 'vertical'}
  aria-valuenow={Math.round(size)}
  aria-valuemin={MIN}
  aria-valuemax={MAX}
  onpointerdown={(event) => event.currentTarget.setPointerCapture(event.pointerId)}
  onpointermove={drag}
  onkeydown={nudge}
  ondblclick={() => Reflect.deleteProperty(preferences.sizes, pane)}
></div>

<style>
  div {
    position: relative;
    z-index: 5;
    flex: 0 0 1px;
    background: var(--border);
    cursor: col-resize;
    touch-action: none;
    user-select: none;
  }
  div::after {
    content: '';
    position: absolute;
    inset: 0 -3px;
  }
  .below {
    cursor: row-resize;
  }
  .below::after {
    inset: -3px 0;
  }
  div:hover,
  div:focus-visible {
    outline: 1px solid var(--accent);
    outline-offset: 0;
    background: var(--accent);
  }
</style>
