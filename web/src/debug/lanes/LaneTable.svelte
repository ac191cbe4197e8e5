<!-- Every thread of the block at its own arrival of the cursor's number. -->
<script lang="ts">
  import { downloadCsv } from '../../lib/csv';
  import { router } from '../../lib/router.svelte';
  import { range } from '../../lib/shape';
  import { counted } from '../../lib/words';
  import Empty from '../../ui/Empty.svelte';
  import Icon from '../../ui/Icon.svelte';
  import Prose from '../../ui/Prose.svelte';
  import Swatch from '../../ui/Swatch.svelte';
  import Tool from '../../ui/Tool.svelte';
  import VirtualGrid from '../../ui/VirtualGrid.svelte';
  import type { View } from '../cursor.svelte';
  import DockTools from '../DockTools.svelte';
  import { askOrigin } from '../origin/question';
  import { useSession } from '../session.svelte';
  import ColumnName from './ColumnName.svelte';
  import type { LaneColumn } from './columns';
  import ExpressionBox from './ExpressionBox.svelte';
  import { STATES } from './states';
  import SummaryText from './SummaryText.svelte';
  import Value from './Value.svelte';
  import { formatted, FORMATS, isTrue, sortedBy, type Format } from './values';
  import { cellsWidth, textWidth, UNORDERED_MARK } from './widths';

  const { view }: { view: View } = $props();
  const session = useSession();
  const word = session.info.thread_word;

  const { columns, filter, table, stop } = $derived(view);
  const format = $derived((Object.keys(FORMATS).find((name) => name === router.get('format')) ?? 'natural') as Format);
  const isTransposed = $derived(Boolean(router.get('transpose')));
  const [sortName, isDescending] = $derived([router.get('sort'), Boolean(router.get('descending'))]);
  const sortKey = $derived(columns.find((column) => column.data.expression === sortName)?.data);
  const threads = $derived.by(() => {
    const kept = range(0, session.nThreads).filter(
      (thread) => !filter || filter.error || isTrue(filter.values[thread]),
    );
    return sortKey ? sortedBy(kept, sortKey, isDescending) : kept;
  });

  const [nRows, states] = $derived([isTransposed ? columns.length : threads.length, table.states]);
  const textOf = ({ data }: LaneColumn, thread: number): string =>
    formatted(data.values[thread], data.texts[thread] ?? '', data.type, format);
  const sortOf = (column?: LaneColumn): 'ascending' | 'descending' | undefined =>
    column && column.data.expression === sortName ? (isDescending ? 'descending' : 'ascending') : undefined;

  function widthOf(column: LaneColumn): number {
    const { values, texts, expression, unordered } = column.data;
    const { text, alarm, numbers } = column.summary;
    const name =
      textWidth(expression) +
      20 * (Number(column.role === 'watch') + Number(column.parts.length > 0)) +
      (sortOf(column) ? 14 : 0);
    const head = Math.max(name, (text.length + alarm.length) * 6 + (numbers ? 60 : 20));
    const shown = format === 'natural' ? texts : texts.map((_, thread) => textOf(column, thread));
    // Widths move in strides, so that the table does not shiver at each step.
    return Math.ceil(Math.max(head, cellsWidth(values, shown, 0) + (unordered.length ? UNORDERED_MARK : 0)) / 16) * 16;
  }

  const widths = $derived(
    isTransposed
      ? [320, ...threads.map(() => 132)]
      : [textWidth(session.threadName(session.nThreads - 1)) + 118, ...columns.map(widthOf)],
  );

  function pick(thread: number | undefined, column: LaneColumn | undefined): void {
    if (thread !== undefined) return session.cursor.focus({ thread });
    const order = sortOf(column);
    router.set({
      sort: order === 'descending' ? null : column?.data.expression,
      descending: order === 'ascending' ? 1 : null,
    });
  }

  function trace(thread: number | undefined, column: LaneColumn | undefined): void {
    if (thread !== undefined && column) askOrigin(session, column.data.expression, thread);
  }

  const placeOf = (row: number, column: number): [number | undefined, LaneColumn | undefined] =>
    isTransposed ? [threads[column - 1], columns[row]] : [threads[row], columns[column - 1]];

  function exportCsv(): void {
    const row = (thread: number): string[] => [
      String(thread),
      table.states[thread] ?? '',
      ...columns.map((column) => textOf(column, thread)),
    ];
    downloadCsv(`line-${stop.line}-pass-${stop.hit}`, [
      [word, 'state', ...columns.map((column) => column.data.expression)],
      ...threads.map(row),
    ]);
  }
</script>

{#snippet threadLabel(thread: number)}
  {const state = $derived(states[thread] ?? 'here')}
  <span
    class={['thread row', { focused: thread === stop.thread }]}
    title={state === 'here' || !table.lines[thread] ? undefined : `went to line ${table.lines[thread]} instead`}
  >
    <span
      class="number"
      style:width={isTransposed ? undefined : `${session.threadName(session.nThreads - 1).length}ch`}
    >
      {session.threadName(thread)}
    </span>
    <Swatch look={STATES[state].look} /><span class="state muted">{STATES[state].text}</span>
  </span>
{/snippet}

{#snippet columnLabel(column: LaneColumn)}
  <span class={['label', { isTransposed }]}>
    <span class="row">
      <ColumnName {column} />
      {#if sortOf(column)}<Icon name={isDescending ? 'down' : 'up'} size={12} />{/if}
    </span>
    <SummaryText summary={column.summary} />
  </span>
{/snippet}

{#snippet content(row: number, at: number)}
  {const thread = $derived(isTransposed ? threads[at - 1] : threads[row])}
  {const column = $derived(isTransposed ? columns[row] : columns[at - 1])}
  {#if column && thread !== undefined}
    {const own = $derived(column.cell(thread))}
    <Value
      value={own.value}
      text={textOf(column, thread)}
      was={own.was}
      isOutlier={own.isOutlier}
      isUnordered={own.isUnordered}
    />
  {:else if column}
    {@render columnLabel(column)}
  {:else if thread !== undefined}
    {@render threadLabel(thread)}
  {:else}
    <span class="corner muted">
      {threads.length < session.nThreads ? `${threads.length} of ` : ''}{counted(session.nThreads, word)}
    </span>
  {/if}
{/snippet}

<DockTools>
  <ExpressionBox icon="plus" label="Watch an expression" key="w" clears onsubmit={(text) => session.watch(text)} />
  <ExpressionBox
    icon="filter"
    label="Filter, as in isnan(x)"
    key="/"
    value={router.get('filter')}
    isInvalid={Boolean(filter?.error)}
    onsubmit={(text) => router.set({ filter: text })}
  />
  <select
    aria-label="Number format"
    value={format}
    onchange={({ currentTarget: { value } }) => router.set({ format: value === 'natural' ? null : value })}
  >
    {#each Object.entries(FORMATS) as [value, text] (value)}<option {value}>{text}</option>{/each}
  </select>
  <Tool
    icon="transpose"
    label="Transpose"
    aria-pressed={isTransposed}
    onclick={() => router.set({ transpose: Number(!isTransposed) })}
  />
  <Tool icon="download" label="Export as CSV" onclick={exportCsv} />
</DockTools>

{#if filter?.error}<p class="problem warning" role="status">
    The filter is off here: <Prose text={filter.error} />
  </p>{/if}
{#if threads.length}
  <VirtualGrid
    label="Lanes"
    {nRows}
    {widths}
    headHeight={isTransposed ? 26 : 42}
    currentRow={isTransposed ? -1 : threads.indexOf(stop.thread)}
    currentColumn={isTransposed ? threads.indexOf(stop.thread) + 1 || -1 : -1}
    cell={content}
    sortOf={(column) => (isTransposed ? undefined : sortOf(columns[column - 1]))}
    onpick={(row, column) => pick(...placeOf(row, column))}
    ondoublepick={(row, column) => trace(...placeOf(row, column))}
  >
    {#snippet head(column)}{@render content(-1, column)}{/snippet}
  </VirtualGrid>
{:else}
  <Empty title="No {word} of this {session.info.block_word} passes the filter here">
    <button class="link" onclick={() => router.set({ filter: null })}>Clear the filter</button>
  </Empty>
{/if}

<style>
  .thread {
    flex: 1;
    height: 100%;
    padding-left: 12px;
    gap: 6px;
  }
  .focused {
    box-shadow: inset 3px 0 var(--accent);
    font-weight: 700;
  }
  .number {
    margin-right: 6px;
    text-align: right;
  }
  .state,
  .corner {
    font: 11.5px var(--sans);
  }
  .corner {
    padding-left: 12px;
  }
  .label {
    display: flex;
    flex: 1;
    flex-direction: column;
    align-items: flex-end;
    min-width: 0;
    padding: 0 8px;
    cursor: pointer;
  }
  .label > :global(*) {
    max-width: 100%;
  }
  .label > .row {
    gap: 2px;
  }
  .isTransposed {
    flex-direction: row;
    align-items: center;
    justify-content: space-between;
    gap: 8px;
    padding-left: 12px;
  }
  .problem {
    padding: 4px 12px;
    background: var(--warning-soft);
  }
</style>
