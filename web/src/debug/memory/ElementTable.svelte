<!-- A page of a buffer as rows of numbers. -->
<script lang="ts">
  import type { BufferPage } from '../../api/types';
  import { subscripts } from '../../lib/shape';
  import VirtualGrid from '../../ui/VirtualGrid.svelte';
  import type { Cell } from '../lanes/cell';
  import Value from '../lanes/Value.svelte';
  import { cellsWidth, textWidth, UNORDERED_MARK } from '../lanes/widths';

  interface Props {
    page: BufferPage;
    /** The last extent of a shaped buffer, or the width chosen for a flat one. */
    rowLength?: number;
    /** What was expected, by index, where it differs. */
    wrong: Map<number, string>;
    picked?: number;
    onpick: (index: number) => void;
  }
  const { page, rowLength, wrong, picked, onpick }: Props = $props();

  const isRecord = $derived(page.values.some((value) => value !== null && typeof value === 'object'));
  const nColumns = $derived(rowLength ?? (isRecord ? 1 : Math.min(8, Math.max(1, page.values.length))));
  const nRows = $derived(Math.ceil(page.values.length / nColumns));
  const unordered = $derived(new Set(page.unordered));
  const isShaped = $derived(rowLength !== undefined && page.buffer.shape.length > 1);
  const rowName = (row: number): string =>
    isShaped
      ? subscripts(page.start / nColumns + row, page.buffer.shape.slice(0, -1))
      : `[${page.start + row * nColumns}]`;
  const width = $derived(
    isRecord && nColumns === 1
      ? 760
      : cellsWidth(page.values, page.texts, 72) + (unordered.size ? UNORDERED_MARK : wrong.size ? 10 : 0),
  );
  const offset = $derived(
    picked === undefined || picked < page.start || picked >= page.start + page.values.length
      ? undefined
      : picked - page.start,
  );

  const cellAt = (at: number): Cell => ({
    value: page.values[at],
    text: page.texts[at] ?? '',
    expected: wrong.get(page.start + at),
    isUnordered: unordered.has(at),
  });

  function pick(row: number, column: number): void {
    const at = row * nColumns + column - 1;
    if (row >= 0 && column > 0 && at < page.values.length) onpick(page.start + at);
  }
</script>

<VirtualGrid
  label="Elements of {page.buffer.name}"
  {nRows}
  widths={[textWidth(rowName(nRows - 1)) + 8, ...Array<number>(nColumns).fill(width)]}
  headHeight={22}
  currentRow={offset === undefined ? -1 : Math.floor(offset / nColumns)}
  currentColumn={offset === undefined ? -1 : (offset % nColumns) + 1}
  onpick={pick}
>
  {#snippet head(column)}
    <span class={['index muted', { unseen: !column }]}>
      {column === 0 ? 'index' : isShaped ? `[${column - 1}]` : `+${column - 1}`}
    </span>
  {/snippet}
  {#snippet rowHead(row)}<span class="index muted">{rowName(row)}</span>{/snippet}
  {#snippet cell(row, column, room)}
    {const at = $derived(row * nColumns + column - 1)}
    {#if at < page.values.length}<Value cell={cellAt(at)} {room} />{/if}
  {/snippet}
</VirtualGrid>

<style>
  .index {
    flex: 1;
    padding: 0 8px;
    font-size: 11px;
    text-align: right;
  }
</style>
