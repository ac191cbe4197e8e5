<!-- Every thread of the block at its own arrival of the cursor's number. -->
<script lang="ts">
  import { onDestroy } from 'svelte';
  import { downloadCsv } from '../../lib/csv';
  import { attempt } from '../../lib/notices.svelte';
  import { router } from '../../lib/router.svelte';
  import { range } from '../../lib/shape';
  import { steady } from '../../lib/steady';
  import { counted } from '../../lib/words';
  import Empty from '../../ui/Empty.svelte';
  import Icon from '../../ui/Icon.svelte';
  import Prose from '../../ui/Prose.svelte';
  import VirtualGrid from '../../ui/VirtualGrid.svelte';
  import { askOrigin } from '../origin/question';
  import { useSession } from '../session.svelte';
  import type { Cell } from './cell';
  import ColumnLabel from './ColumnLabel.svelte';
  import ColumnName from './ColumnName.svelte';
  import type { LaneColumn } from './columns';
  import LaneTools from './LaneTools.svelte';
  import ThreadLabel from './ThreadLabel.svelte';
  import Value from './Value.svelte';
  import { laneRows } from './rows';
  import { isTrue, sortedBy } from './values';
  import { laneWidths, threadsWidth } from './widths';
  import type { View } from '../views';

  const { view }: { view: View } = $props();
  const session = useSession();
  const word = session.info.thread_word;
  const lastName = session.threadName(session.nThreads - 1);

  const { columns, filter, table, stop } = $derived(view);
  const isTransposed = $derived(Boolean(router.get('transpose')));
  const [sortName, isDescending] = $derived([router.get('sort'), Boolean(router.get('descending'))]);
  const sortKey = $derived(columns.find((column) => column.data.expression === sortName)?.data);
  const threads = $derived.by(() => {
    const kept = range(0, session.nThreads).filter(
      (thread) => !filter || filter.error || isTrue(filter.values[thread]),
    );
    return sortKey ? sortedBy(kept, sortKey, isDescending) : kept;
  });

  const nRows = $derived(isTransposed ? columns.length : threads.length);
  const states = $derived(table.states);
  const focused = $derived(stop.thread);
  const sortOf = (column?: LaneColumn): 'ascending' | 'descending' | undefined =>
    column && column.data.expression === sortName ? (isDescending ? 'descending' : 'ascending') : undefined;

  const widthOf = laneWidths();
  const steadily = steady<number[]>();
  const widths = $derived(
    steadily(
      isTransposed
        ? [320, ...threads.map(() => 132)]
        : [threadsWidth(lastName), ...columns.map((column) => widthOf(column, Boolean(sortOf(column))))],
    ),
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
    if (thread !== undefined && column) askOrigin(session, column.data.expression, { thread });
  }

  const threadAt = (row: number, at: number): number | undefined => threads[isTransposed ? at - 1 : row];
  const columnAt = (row: number, at: number): LaneColumn | undefined => columns[isTransposed ? row : at - 1];
  const cellAt = (row: number, at: number): Cell =>
    columnAt(row, at)?.cell(threadAt(row, at) ?? 0) ?? { value: null, text: '' };

  async function exportCsv(): Promise<void> {
    const name = `line-${stop.line}-pass-${stop.hit}`;
    const rows = threads;
    const { table, columns } = await session.views.whole(view);
    const texts = columns.map(
      (column) => [column.data.expression, (thread: number) => column.cell(thread).text] as const,
    );
    downloadCsv(name, laneRows(session.info, table.block, table.states, rows, texts));
  }

  const noteDrawn = (rows: number[], across: number[]): number[] =>
    (session.views.drawnThreads = (isTransposed ? across.map((at) => at - 1) : rows).flatMap(
      (at) => threads[at] ?? [],
    ));
  onDestroy(() => (session.views.drawnThreads = []));
</script>

{#snippet label(thread: number | undefined, column: LaneColumn | undefined)}
  {#if column}
    <ColumnLabel summary={column.summary} isOneLine={isTransposed}>
      <ColumnName {column} isIndented={isTransposed} />
      {#if sortOf(column)}<Icon name={isDescending ? 'down' : 'up'} size={12} />{/if}
    </ColumnLabel>
  {:else if thread !== undefined}
    <ThreadLabel
      name={session.threadName(thread)}
      room={isTransposed ? 0 : lastName.length}
      state={states[thread]}
      line={states[thread] === 'here' ? undefined : table.lines[thread]}
      isFocused={thread === focused}
    />
  {:else}
    <span class="caption muted">
      {threads.length < session.nThreads ? `${threads.length} of ` : ''}{counted(session.nThreads, word)}
    </span>
  {/if}
{/snippet}

<LaneTools {isTransposed} isFilterInvalid={Boolean(filter?.error)} onexport={() => attempt(exportCsv)} />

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
    sortOf={(column) => (isTransposed ? undefined : sortOf(columns[column - 1]))}
    ondraw={noteDrawn}
    onpick={(row, column) => pick(threadAt(row, column), columnAt(row, column))}
    ondoublepick={(row, column) => trace(threadAt(row, column), columnAt(row, column))}
  >
    {#snippet head(column)}{@render label(threadAt(-1, column), columnAt(-1, column))}{/snippet}
    {#snippet rowHead(row)}{@render label(threadAt(row, 0), columnAt(row, 0))}{/snippet}
    {#snippet cell(row, column, width)}<Value cell={cellAt(row, column)} room={width} />{/snippet}
  </VirtualGrid>
{:else}
  <Empty title="No {word} of this {session.info.block_word} passes the filter here">
    <button class="link" onclick={() => router.set({ filter: null })}>Clear the filter</button>
  </Empty>
{/if}

<style>
  .problem {
    padding: 4px 12px;
    background: var(--warning-soft);
  }
</style>
