<!-- One cell: its value, or the reason that it has none. -->
<script lang="ts">
  import { notesOn, styleOf, type Cell } from './cell';
  import { briefly } from './values';
  import { textWidth } from './widths';

  /** `room` is the width that it has, where that is known. Clipping hundreds of cells that fit is costly. */
  const { cell, room = 0 }: { cell: Cell; room?: number } = $props();
  let isPointedAt = $state(false);
  const shown = $derived({
    class: `value${styleOf(cell)}${textWidth(cell.text) > room ? ' clip' : ''}`,
    title: isPointedAt ? notesOn(cell) : undefined,
    text: briefly(cell.text),
  });
</script>

<!-- svelte-ignore a11y_no_static_element_interactions (It only prepares the tooltip.) -->
<span
  class={shown.class}
  title={shown.title}
  onpointerenter={() => (isPointedAt = true)}
  onpointerleave={() => (isPointedAt = false)}
>
  {shown.text}
</span>

<style>
  .value {
    display: block;
    flex: 1;
    padding: 0 8px;
    line-height: 22px;
    text-align: right;
    white-space: nowrap;
  }
  .changed {
    background: var(--changed-soft);
    color: var(--changed);
    /* An inset shadow looks the same, and is slower to paint. */
    border-left: 2px solid;
    padding-left: 6px;
  }
  .outlier,
  .unordered {
    background: var(--warning-soft);
    color: var(--warning);
  }
  .outlier {
    font-weight: 700;
  }
  .unordered::before {
    content: var(--unordered-mark, '⇄');
    float: left;
    margin-right: 4px;
    font: 600 9px/22px var(--sans);
    letter-spacing: 0.04em;
    text-transform: uppercase;
  }
  .wrong::before {
    content: '≠';
    float: left;
    font: 11px/22px var(--sans);
  }
  .alarm,
  .wrong {
    background: var(--error-soft);
    color: var(--error);
    font-weight: 700;
  }
</style>
