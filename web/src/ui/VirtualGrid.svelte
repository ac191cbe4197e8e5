<!-- A table that holds only the cells in view, in both directions. Its head and its first column stay put. -->
<script lang="ts">
  import { untrack, type Snippet } from 'svelte';
  import { arrowOf } from '../lib/canvas';
  import { clamp, range } from '../lib/shape';

  interface Props {
    label: string;
    nRows: number;
    widths: number[];
    headHeight?: number;
    /** Marked, and brought into view when it changes. */
    currentRow?: number;
    currentColumn?: number;
    head: Snippet<[column: number]>;
    /** Column 0. */
    rowHead: Snippet<[row: number]>;
    cell: Snippet<[row: number, column: number, width: number]>;
    /** A click or Enter. The head is row -1. */
    onpick?: (row: number, column: number) => void;
    ondoublepick?: (row: number, column: number) => void;
    /** Told which rows and columns are drawn. */
    ondraw?: (rows: number[], columns: number[]) => void;
    sortOf?: (column: number) => 'ascending' | 'descending' | undefined;
  }
  const {
    label,
    nRows,
    widths,
    headHeight = 26,
    currentRow = -1,
    currentColumn = -1,
    head,
    rowHead,
    cell,
    onpick,
    ondoublepick,
    ondraw,
    sortOf,
  }: Props = $props();

  const ROW_HEIGHT = 22;
  const id = $props.id();
  let viewport: HTMLElement;
  let [top, left] = $state([0, 0]);
  let box = $state<DOMRectReadOnly>();
  let active = $state({ row: 0, column: 0 });

  const [width, height] = $derived([box?.width ?? 0, box?.height ?? 0]);
  const edges = $derived.by(() => {
    let edge = 0;
    return [0, ...widths.map((columnWidth) => (edge += columnWidth))];
  });
  const edge = (column: number): number => edges[column] ?? 0;
  const firstRow = $derived(clamp(Math.floor(top / ROW_HEIGHT) - 1, 0, nRows));
  const rows = $derived(range(firstRow, Math.min(nRows, firstRow + Math.ceil((height - headHeight) / ROW_HEIGHT) + 2)));
  const firstColumn = $derived(
    Math.max(
      1,
      edges.findLastIndex((start) => start <= left + edge(1)),
    ),
  );
  const lastColumn = $derived(
    Math.min(
      widths.length - 1,
      edges.findLastIndex((start) => start <= left + width + 20),
    ),
  );
  const columns = $derived([0, ...range(firstColumn, lastColumn + 1)]);
  const skipped = $derived(edge(firstColumn) - edge(1));
  const isActiveDrawn = $derived((active.row < 0 || rows.includes(active.row)) && columns.includes(active.column));

  function reveal(row: number, column: number, margin: number): void {
    const y = row * ROW_HEIGHT;
    const lowest = y + ROW_HEIGHT + headHeight - height;
    if (row >= 0 && (viewport.scrollTop > y || viewport.scrollTop < lowest)) {
      viewport.scrollTop = margin
        ? y - Math.floor((margin * (y - lowest)) / ROW_HEIGHT) * ROW_HEIGHT
        : clamp(top, lowest, y);
    }
    if (column > 0) viewport.scrollLeft = clamp(viewport.scrollLeft, edge(column + 1) - width, edge(column) - edge(1));
    top = viewport.scrollTop;
    left = viewport.scrollLeft;
  }

  const current = $derived(`${currentRow} ${currentColumn} ${height > 0}`);
  $effect(() => {
    void current;
    untrack(() => height > 0 && reveal(currentRow, currentColumn, 0.5));
  });

  $effect(() => void ondraw?.(rows, columns));

  function onkeydown(event: KeyboardEvent): void {
    if (event.target !== viewport) return;
    const page = Math.floor(height / ROW_HEIGHT) - 2;
    const [x, y] = arrowOf(event) ?? [0, { PageDown: page, PageUp: -page, Home: -nRows, End: nRows }[event.key] ?? 0];
    if (event.key === 'Enter') (event.shiftKey ? ondoublepick : onpick)?.(active.row, active.column);
    else if (!x && !y) return;
    event.preventDefault();
    active = { row: clamp(active.row + y, -1, nRows - 1), column: clamp(active.column + x, 0, widths.length - 1) };
    reveal(active.row, active.column, 0);
  }

  function point(event: MouseEvent, handle: Props['onpick']): void {
    const target = event.target as HTMLElement;
    const place = target.closest<HTMLElement>('[data-row]')?.dataset;
    if (!place || target.closest('button')) return;
    active = { row: Number(place.row), column: Number(place.column) };
    handle?.(active.row, active.column);
  }
</script>

{#snippet cells(row: number)}
  {#each columns as column, index (column)}
    {const width = $derived(widths[column] ?? 0)}
    <div
      id="{id}-{row}-{column}"
      role={row < 0 ? 'columnheader' : column ? 'gridcell' : 'rowheader'}
      aria-colindex={column + 1}
      aria-sort={row < 0 ? sortOf?.(column) : undefined}
      data-row={row}
      data-column={column}
      class={[
        'cell',
        {
          pinned: column === 0,
          current: column === currentColumn,
          active: row === active.row && column === active.column,
        },
      ]}
      style:margin-left={index === 1 ? `${skipped}px` : undefined}
      style:width="{width}px"
    >
      {#if row < 0}{@render head(column)}{:else if column}{@render cell(row, column, width)}{:else}{@render rowHead(
          row,
        )}{/if}
    </div>
  {/each}
{/snippet}

<div
  bind:this={viewport}
  bind:contentRect={box}
  class="scroll"
  role="grid"
  tabindex="0"
  aria-label={label}
  aria-rowcount={nRows + 1}
  aria-colcount={widths.length}
  aria-activedescendant={isActiveDrawn ? `${id}-${active.row}-${active.column}` : undefined}
  onscroll={() => ([top, left] = [viewport.scrollTop, viewport.scrollLeft])}
  onclick={(event) => point(event, onpick)}
  ondblclick={(event) => point(event, ondoublepick)}
  {onkeydown}
>
  <div
    class="sheet"
    role="rowgroup"
    style:width="{edge(widths.length)}px"
    style:height="{headHeight + nRows * ROW_HEIGHT}px"
  >
    <div role="row" aria-rowindex={1} class="line head" style:height="{headHeight}px">{@render cells(-1)}</div>
    {#each rows as row (row)}
      <div
        role="row"
        aria-rowindex={row + 2}
        aria-selected={row === currentRow}
        class="line"
        style:top="{headHeight + row * ROW_HEIGHT}px"
        style:height="{ROW_HEIGHT}px"
      >
        {@render cells(row)}
      </div>
    {/each}
  </div>
</div>

<style>
  .scroll {
    outline: none;
    contain: strict;
  }
  .sheet {
    position: relative;
    min-width: 100%;
    font: 12px var(--mono);
    font-variant-ligatures: none;
  }
  .line {
    position: absolute;
    display: flex;
    width: 100%;
    background: var(--surface);
    cursor: default;
  }
  .line:hover {
    background: var(--panel);
  }
  .line[aria-selected='true'],
  .cell.current {
    background: var(--accent-soft);
  }
  .line.head {
    position: sticky;
    top: 0;
    z-index: 2;
    background: var(--panel);
    box-shadow: 0 1px var(--border);
  }
  .cell {
    flex: none;
    height: 100%;
    border-right: 1px solid var(--border);
    min-width: 0;
    white-space: nowrap;
  }
  .head > .cell,
  .pinned {
    display: flex;
    align-items: center;
  }
  .pinned {
    position: sticky;
    left: 0;
    z-index: 1;
    background: inherit;
  }
  [aria-selected='true'] > .cell.current,
  .scroll:focus-visible .active {
    outline: 2px solid var(--accent);
    outline-offset: -2px;
  }
</style>
