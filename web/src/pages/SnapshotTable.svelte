<!-- A snapshot's lane table, with the cells marked that differ from another's. -->
<script lang="ts">
  import type { SessionInfo, Snapshot } from '../api/types';
  import ColumnLabel from '../debug/lanes/ColumnLabel.svelte';
  import { lanesOf } from '../debug/lanes/columns';
  import { basesOf } from '../debug/lanes/summary';
  import ThreadLabel from '../debug/lanes/ThreadLabel.svelte';
  import Value from '../debug/lanes/Value.svelte';
  import { briefly } from '../debug/lanes/values';
  import { cellsWidth, textWidth, threadsWidth, UNORDERED_MARK } from '../debug/lanes/widths';
  import { coordinates, placeName, range } from '../lib/shape';
  import { counted } from '../lib/words';
  import VirtualGrid from '../ui/VirtualGrid.svelte';
  import { compare } from './differences';

  interface Props {
    info: SessionInfo;
    snapshot: Snapshot;
    against?: Snapshot;
    /** The threads to show, if not all. */
    only?: number[] | null;
  }
  const { info, snapshot, against, only }: Props = $props();
  let isOnlyDifferences = $state(false);
  const nameOf = (thread: number): string => placeName(coordinates(thread, info.block), info.block);
  const lastName = $derived(nameOf(snapshot.states.length - 1));

  const question = $derived({ watches: snapshot.expressions, accesses: [], expanded: {} });
  const comparison = $derived(against && compare(snapshot, against));
  const all = $derived(
    lanesOf(snapshot, undefined, question, basesOf(info.block, info.language === 'opencl')).columns.map((lanes) => ({
      lanes,
      other: against?.columns.find(({ expression }) => expression === lanes.data.expression),
      differing: comparison?.differing.get(lanes.data.expression) ?? new Map<number, string>(),
    })),
  );
  const isNarrowed = $derived(against && isOnlyDifferences);
  const columns = $derived(all.filter(({ differing }) => !isNarrowed || differing.size));
  const threads = $derived(
    (only ?? range(0, snapshot.states.length)).filter(
      (thread) => !isNarrowed || all.some(({ differing }) => differing.has(thread)),
    ),
  );
  const nDiffering = $derived(all.reduce((sum, { differing }) => sum + differing.size, 0));
  const caveats = $derived(comparison?.caveats.join('; '));
  const widths = $derived(
    columns.map(({ lanes: { data }, other, differing }) => {
      const width =
        cellsWidth(data.values, data.texts, Math.max(128, textWidth(data.expression))) +
        (data.unordered.length ? UNORDERED_MARK : 0);
      return width + (other && differing.size ? cellsWidth(other.values, other.texts, 0) : 0);
    }),
  );
</script>

{#if against}
  <div class="bar">
    <span class={['chip', nDiffering || caveats ? 'warning' : 'good']}>
      {counted(nDiffering, 'cell')}
      {nDiffering === 1 ? 'differs' : 'differ'}{caveats ? ', of those compared' : ''}
    </span>
    <span class="muted grow">
      {caveats ? `Not compared: ${caveats}.` : ''} Where they differ, the grey value on the left is from “{against.name}”.
    </span>
    <label class="row"><input type="checkbox" bind:checked={isOnlyDifferences} />Only differences</label>
  </div>
{/if}
<VirtualGrid label="Lanes" nRows={threads.length} widths={[threadsWidth(lastName), ...widths]} headHeight={42}>
  {#snippet head(at)}
    {const column = $derived(columns[at - 1]?.lanes)}
    {#if column}
      <ColumnLabel summary={column.summary}>
        <b class="clip" title={column.data.type}>{column.data.expression}</b>
      </ColumnLabel>
    {:else}
      <span class="caption muted">{counted(threads.length, info.thread_word)}</span>
    {/if}
  {/snippet}
  {#snippet rowHead(row)}
    {const thread = $derived(threads[row] ?? 0)}
    <ThreadLabel name={nameOf(thread)} room={lastName.length} state={snapshot.states[thread]} />
  {/snippet}
  {#snippet cell(row, at)}
    {const [thread = 0, column] = $derived([threads[row], columns[at - 1]])}
    {#if column}
      {const was = $derived(column.differing.get(thread))}
      <div>
        {#if was !== undefined}
          <span class={['was muted clip', { reason: column.other?.values[thread] === null }]}>{briefly(was)}</span>
        {/if}
        <Value cell={{ ...column.lanes.cell(thread), was }} />
      </div>
    {/if}
  {/snippet}
</VirtualGrid>

<style>
  div {
    display: flex;
    align-items: center;
  }
  .was {
    flex: 1;
    padding: 0 8px;
    text-align: right;
  }
</style>
