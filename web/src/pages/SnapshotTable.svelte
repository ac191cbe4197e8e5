<script lang="ts">
  import type { SessionInfo, Snapshot } from '../api/types';
  import { lanesOf } from '../debug/lanes/columns';
  import { STATES } from '../debug/lanes/states';
  import { basesOf } from '../debug/lanes/summary';
  import SummaryText from '../debug/lanes/SummaryText.svelte';
  import Value from '../debug/lanes/Value.svelte';
  import { briefly } from '../debug/lanes/values';
  import { cellsWidth, textWidth, UNORDERED_MARK } from '../debug/lanes/widths';
  import { coordinates, placeName, range } from '../lib/shape';
  import { counted } from '../lib/words';
  import Swatch from '../ui/Swatch.svelte';
  import VirtualGrid from '../ui/VirtualGrid.svelte';

  const { info, snapshot, against }: { info: SessionInfo; snapshot: Snapshot; against?: Snapshot } = $props();
  let isOnlyDifferences = $state(false);

  const question = $derived({ watches: snapshot.expressions, accesses: [], expanded: {} });
  const all = $derived(
    lanesOf(snapshot, undefined, question, basesOf(info.block, info.language === 'opencl')).columns.map((own) => {
      const { data } = own;
      const other = against?.columns.find(({ expression }) => expression === data.expression);
      const differing = new Set(
        other ? range(0, data.texts.length).filter((thread) => data.texts[thread] !== other.texts[thread]) : [],
      );
      return {
        own,
        other,
        differing,
      };
    }),
  );
  const isNarrowed = $derived(against && isOnlyDifferences);
  const columns = $derived(all.filter(({ differing }) => !isNarrowed || differing.size));
  const threads = $derived(
    range(0, snapshot.states.length).filter(
      (thread) => !isNarrowed || all.some(({ differing }) => differing.has(thread)),
    ),
  );
  const nDiffering = $derived(all.reduce((sum, { differing }) => sum + differing.size, 0));
  const unpaired = $derived([
    ...all.filter(({ other }) => !other).map(({ own }) => own.data),
    ...(against?.columns ?? []).filter((other) => all.every((column) => column.other !== other)),
  ]);
  const widths = $derived(
    columns.map(({ own: { data }, other, differing }) => {
      const width =
        cellsWidth(data.values, data.texts, Math.max(128, textWidth(data.expression))) +
        (data.unordered.length ? UNORDERED_MARK : 0);
      return width + (other && differing.size ? cellsWidth(other.values, other.texts, 0) : 0);
    }),
  );
</script>

{#if against}
  <div class="bar">
    <span class={['chip', nDiffering ? 'warning' : 'good']}>
      {counted(nDiffering, 'cell')}
      {nDiffering === 1 ? 'differs' : 'differ'}
    </span>
    <span class="muted clip grow">
      Struck-out values are those of “{against.name}”.{unpaired.length
        ? ` In only one of the two: ${unpaired.map((own) => own.expression).join(', ')}.`
        : ''}
    </span>
    <label class="row"><input type="checkbox" bind:checked={isOnlyDifferences} />Only differences</label>
  </div>
{/if}
<VirtualGrid label="Lanes" nRows={threads.length} widths={[160, ...widths]} headHeight={42}>
  {#snippet head(at)}
    {const column = $derived(columns[at - 1]?.own)}
    {#if column}
      <span class="label" title={column.data.type}>
        <b class="clip">{column.data.expression}</b><SummaryText summary={column.summary} />
      </span>
    {:else}
      <span class="thread state muted">{counted(threads.length, info.thread_word)}</span>
    {/if}
  {/snippet}
  {#snippet cell(row, at)}
    {const [thread = 0, column] = $derived([threads[row], columns[at - 1]])}
    {#if column}
      {const was = $derived(column.differing.has(thread) ? column.other?.texts[thread] : undefined)}
      {#if was !== undefined}<s class="muted clip">{briefly(was)}</s>{/if}
      <Value {...column.own.cell(thread)} {was} />
    {:else}
      {const { text, look } = $derived(STATES[snapshot.states[thread] ?? 'here'])}
      <span class="thread row grow">
        <span class="number">{placeName(coordinates(thread, info.block), info.block)}</span><Swatch {look} /><span
          class="state muted"
        >
          {text}
        </span>
      </span>
    {/if}
  {/snippet}
</VirtualGrid>

<style>
  .label {
    display: flex;
    flex: 1;
    flex-direction: column;
    align-items: flex-end;
    min-width: 0;
    padding: 0 8px;
  }
  .label > :global(*) {
    max-width: 100%;
  }
  .thread {
    padding-left: 12px;
  }
  .number {
    min-width: 4ch;
    text-align: right;
  }
  .state {
    font: 11.5px var(--sans);
  }
  s {
    flex: 1;
    padding: 0 8px;
    text-align: right;
  }
</style>
