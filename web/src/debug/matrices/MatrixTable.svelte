<!-- A warp's matrix. Each element has the number of its lane before it, and the focused thread's stand out. -->
<script lang="ts">
  import type { MatrixElement } from '../../api/types';
  import VirtualGrid from '../../ui/VirtualGrid.svelte';
  import Value from '../lanes/Value.svelte';
  import { cellsWidth } from '../lanes/widths';
  import { useSession } from '../session.svelte';

  interface Props {
    name: string;
    rows: MatrixElement[][];
    onpick: (element: MatrixElement) => void;
  }
  const { name, rows, onpick }: Props = $props();
  const session = useSession();
  const LANE_PX = 20;
  const elements = $derived(rows.flat());
  const width = $derived(
    cellsWidth(
      elements.map(({ value }) => value),
      elements.map(({ text }) => text),
      48,
    ) + LANE_PX,
  );

  function pick(row: number, column: number): void {
    const element = rows[row]?.[column - 1];
    if (element) onpick(element);
  }
</script>

<VirtualGrid
  label="Elements of {name}"
  nRows={rows.length}
  widths={[40, ...Array<number>(rows[0]?.length ?? 0).fill(width)]}
  headHeight={22}
  onpick={pick}
>
  {#snippet head(column)}
    <span class={['index muted', { unseen: !column }]}>{column ? column - 1 : 'row'}</span>
  {/snippet}
  {#snippet rowHead(row)}<span class="index muted">{row}</span>{/snippet}
  {#snippet cell(row, column, room)}
    {const element = $derived(rows[row]?.[column - 1])}
    {#if element}
      <div class={['element', { isFocused: element.thread === session.cursor.view?.stop.thread }]}>
        <span class="lane muted" title="Lane {element.lane}, {session.who(element.thread)}">{element.lane}</span>
        <Value cell={element} room={room - LANE_PX} />
      </div>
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
  .element {
    display: flex;
    border-left: 1px solid var(--border);
  }
  .isFocused {
    background: var(--accent-soft);
  }
  .lane {
    flex: 0 0 18px;
    font-size: 9px;
    line-height: 22px;
    text-align: right;
  }
</style>
