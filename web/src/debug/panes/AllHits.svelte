<!-- printf after the fact: the table's expressions at every arrival at the cursor's line. -->
<script lang="ts">
  import type { Column } from '../../api/types';
  import { downloadCsv } from '../../lib/csv';
  import { attempt } from '../../lib/notices.svelte';
  import { resource } from '../../lib/resource.svelte';
  import { router } from '../../lib/router.svelte';
  import { placeName } from '../../lib/shape';
  import { counted } from '../../lib/words';
  import Await from '../../ui/Await.svelte';
  import Choice from '../../ui/Choice.svelte';
  import Empty from '../../ui/Empty.svelte';
  import Tool from '../../ui/Tool.svelte';
  import VirtualGrid from '../../ui/VirtualGrid.svelte';
  import DockTools from '../DockTools.svelte';
  import { cellOf } from '../lanes/cell';
  import ExpressionBox from '../lanes/ExpressionBox.svelte';
  import Value from '../lanes/Value.svelte';
  import { cellsWidth, textWidth } from '../lanes/widths';
  import { useSession } from '../session.svelte';
  import type { View } from '../views';

  const { view }: { view: View } = $props();
  const session = useSession();
  const { thread_word, block_word } = session.info;
  const PAGE = 1024;
  const EXPORT_PAGE = 4096;

  const scope = $derived(router.get('hits') === 'block' ? 'block' : 'thread');
  const condition = $derived(router.get('where') ?? '');
  const isPlain = ({ values }: Column): boolean => values.every((value) => value === null || typeof value !== 'object');
  /** As text, so that a move to another pass of the same line asks nothing again. */
  const question = $derived(
    JSON.stringify({
      file: view.stop.file,
      line: view.stop.line,
      block: view.stop.block,
      thread: scope === 'thread' ? view.stop.thread : undefined,
      condition,
      expressions: view.frame
        ? session.watched
        : view.columns.filter(({ role, data }) => role === 'watch' || isPlain(data)).map(({ data }) => data.expression),
    }),
  );
  let starts = $derived(question ? [0] : []);
  const hits = resource(() => session.api.hits({ ...JSON.parse(question), start: starts.at(-1), count: PAGE }));

  let nExported = $state<number>();

  /** Every page, and not only the one on the screen. */
  async function exportCsv(): Promise<void> {
    const request = JSON.parse(question);
    const table = [[block_word, thread_word, 'pass', ...request.expressions]];
    const block = placeName(request.block, session.info.grid);
    let isComplete = true;
    for (let start: number | null | undefined = 0; start != null; nExported = table.length - 1) {
      const { rows, columns, next, is_complete } = await session.api.hits({ ...request, start, count: EXPORT_PAGE });
      rows.forEach(({ thread, hit }, row) =>
        table.push([block, session.threadName(thread), String(hit), ...columns.map(({ texts }) => texts[row] ?? '')]),
      );
      start = next;
      isComplete = is_complete;
    }
    downloadCsv(`line-${request.line}${isComplete ? '' : '-cut-short'}`, table);
  }
</script>

<DockTools>
  <Choice
    label="Whose hits"
    options={{ thread: `This ${thread_word}`, block: `Whole ${block_word}` }}
    bind:value={() => scope, (chosen) => router.set({ hits: chosen === 'block' ? chosen : null })}
  />
  <ExpressionBox
    icon="filter"
    label="Only where…"
    value={condition}
    isInvalid={Boolean(condition && hits.error)}
    onsubmit={(text) => router.set({ where: text })}
  />
  {#if starts.length > 1 || hits.value?.next}
    <Tool
      small
      icon="left"
      label="Previous page"
      disabled={starts.length < 2}
      onclick={() => (starts = starts.slice(0, -1))}
    />
    <span class="muted">page {starts.length}</span>
    <Tool
      small
      icon="right"
      label="Next page"
      disabled={!hits.value?.next}
      onclick={() => (starts = [...starts, hits.value?.next ?? 0])}
    />
  {/if}
  {#if nExported !== undefined}<span class="muted">{counted(nExported, 'row')} so far</span>{/if}
  <Tool
    icon="download"
    label="Export as CSV"
    disabled={!hits.value || nExported !== undefined}
    onclick={() => ((nExported = 0), attempt(exportCsv).finally(() => (nExported = undefined)))}
  />
</DockTools>

<div class="fill">
  <Await of={hits}>
    {#snippet children({ rows, columns, total, line, is_complete })}
      {#if !is_complete}<p class="hint">The trace was cut short, so there are more hits than these.</p>{/if}
      {#if rows.length}
        <VirtualGrid
          label="Hits of line {line}"
          nRows={rows.length}
          widths={[
            190,
            ...columns.map(({ values, texts, expression }) => cellsWidth(values, texts, textWidth(expression))),
          ]}
          currentRow={rows.findIndex(({ moment }) => moment === view.stop.moment)}
          onpick={(row) => row >= 0 && session.cursor.focus({ moment: rows[row]?.moment })}
        >
          {#snippet head(at)}
            {#if at}<b class="clip">{columns[at - 1]?.expression}</b>{:else}<span class="caption muted">
                {counted(total, 'hit')} of line {line}
              </span>{/if}
          {/snippet}
          {#snippet rowHead(row)}
            <span class="caption">{session.who(rows[row]?.thread ?? 0)}, pass {rows[row]?.hit}</span>
          {/snippet}
          {#snippet cell(row, at, room)}
            {const column = $derived(columns[at - 1])}
            {#if column}<Value cell={cellOf(column, row)} {room} />{/if}
          {/snippet}
        </VirtualGrid>
      {:else}
        <Empty title="The condition holds at none of the {counted(total, 'hit')} of line {line}" />
      {/if}
    {/snippet}
  </Await>
</div>

<style>
  b {
    flex: 1;
    padding: 0 8px;
    font-weight: 600;
    text-align: right;
  }
</style>
