<!-- A tensor as rows of numbers. -->
<script lang="ts">
  import VirtualGrid from '../../ui/VirtualGrid.svelte';
  import Value from '../lanes/Value.svelte';
  import { cellsWidth, textWidth } from '../lanes/widths';
  import { coordinatesOf, type Tensor } from './tensor';

  const { tensor, picked, onpick }: { tensor: Tensor; picked?: number; onpick: (index: number) => void } = $props();
  const { shape, values, texts, masked, rowLength } = $derived(tensor);
  const isFolded = $derived(shape.length === 1 || shape.at(-1) !== rowLength);
  const nRows = $derived(Math.ceil(values.length / rowLength));
  const rowName = (row: number): string =>
    isFolded ? String(row * rowLength) : `[${coordinatesOf(row, shape.slice(0, -1)).join(', ')}, :]`;

  function pick(row: number, column: number): void {
    const index = row * rowLength + column - 1;
    if (row >= 0 && column > 0 && index < values.length) onpick(index);
  }
</script>

<VirtualGrid
  label="Elements of {tensor.expression}"
  {nRows}
  widths={[textWidth(rowName(nRows - 1)) + 16, ...Array<number>(rowLength).fill(cellsWidth(values, texts, 56))]}
  headHeight={22}
  currentRow={picked === undefined ? -1 : Math.floor(picked / rowLength)}
  currentColumn={picked === undefined ? -1 : (picked % rowLength) + 1}
  onpick={pick}
>
  {#snippet head(column)}
    <span class={['index muted', { unseen: !column }]}>
      {column === 0 ? 'index' : `${isFolded ? '+' : ''}${column - 1}`}
    </span>
  {/snippet}
  {#snippet rowHead(row)}<span class="index muted">{rowName(row)}</span>{/snippet}
  {#snippet cell(row, column, room)}
    {const index = $derived(row * rowLength + column - 1)}
    {#if masked[index]}
      <div class="masked muted" title="Masked: the load read nothing here">{texts[index]}</div>
    {:else if index < values.length}
      <Value cell={{ value: values[index], text: texts[index] ?? '' }} {room} />
    {/if}
  {/snippet}
</VirtualGrid>

<style>
  .index {
    flex: 1;
    padding: 0 8px;
    font-size: 11px;
    text-align: right;
  }
  .masked {
    height: 100%;
    padding: 0 8px;
    background: repeating-linear-gradient(135deg, var(--hover) 0 3px, transparent 3px 7px);
    font-style: italic;
    line-height: 22px;
    text-align: right;
  }
</style>
