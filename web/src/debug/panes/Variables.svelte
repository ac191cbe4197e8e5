<!-- The focused thread's values, each with a summary across the block. -->
<script lang="ts">
  import { attempt, copy, tell } from '../../lib/notices.svelte';
  import { router } from '../../lib/router.svelte';
  import Section from '../../ui/Section.svelte';
  import Tool from '../../ui/Tool.svelte';
  import type { LaneColumn } from '../lanes/columns';
  import Expander from '../lanes/Expander.svelte';
  import { expectationOf } from '../lanes/expectation';
  import SummaryText from '../lanes/SummaryText.svelte';
  import Value from '../lanes/Value.svelte';
  import { textWidth } from '../lanes/widths';
  import { askOrigin } from '../origin/question';
  import { useSession } from '../session.svelte';
  import { shapeOf } from '../tensors/tensor';
  import type { View } from '../views';

  const { view }: { view: View } = $props();
  const session = useSession();
  const thread = $derived(view.stop.thread);
  // Worked out here, since a grid that fits its names measures every row again at each step.
  const namesWidth = $derived(
    Math.max(...view.columns.map(({ data, depth }) => textWidth(data.expression) + depth * 10), 0) + 4,
  );

  function goToWrite(expression: string, backwards: boolean): void {
    const request = { moment: view.stop.moment, frame: view.frame, expression, backwards };
    session.cursor.jump(async () => (await session.api.watchpoint(request)).stop);
  }

  function askWhatIf({ data }: LaneColumn): void {
    const value = data.values[thread];
    const shown = typeof value === 'object' ? '' : String(value);
    session.modal = { kind: 'what-if', expression: data.expression, value: shown };
  }

  async function copyAsTest(key: string): Promise<void> {
    const { columns, stop } = await session.views.whole(view);
    const column = columns.find((column) => column.key === key);
    const text = column && expectationOf(column.data, stop);
    if (text) void copy(text, 'Test for the launch file');
    else tell('A test needs numbers. Expand a struct or an array, and copy one of its parts.');
  }
</script>

<Section title="Variables" detail={session.isTriton ? 'of this program' : `${session.who(thread)}, and across lanes`}>
  <ul style:--names="{namesWidth}px">
    {#each view.columns as column (column.key)}
      {const { expression, type } = $derived(column.data)}
      {const isTensor = $derived(session.isTriton && column.role !== 'part' && shapeOf(type).length > 0)}
      <li class="mono">
        <span class="name" style:padding-left="{column.depth * 10}px">
          <span class="slot"><Expander {column} /></span>
          <button
            class={['clip', column.role]}
            title="{type} {expression}&#10;Click to see {isTensor ? 'its elements' : 'where its value came from'}"
            onclick={() => (isTensor ? router.set({ tab: null, tensor: expression }) : askOrigin(session, expression))}
          >
            {expression}
          </button>
        </span>
        <Value cell={column.cell(thread)} />
        {#if session.isTriton}<span class="type muted clip">{type}</span>{:else}<SummaryText
            summary={column.summary}
          />{/if}
        <span class="actions">
          <Tool small icon="left" label="Previous write to {expression}" onclick={() => goToWrite(expression, true)} />
          <Tool small icon="right" label="Next write to {expression}" onclick={() => goToWrite(expression, false)} />
          {#if view.frame === 0}<Tool
              small
              icon="check"
              label="Copy {expression} as a test"
              onclick={() => attempt(() => copyAsTest(column.key))}
            />{/if}
          {#if view.frame === 0 && session.info.can_edit && !session.isPython}<Tool
              small
              icon="edit"
              label="What if {expression} had another value?"
              onclick={() => askWhatIf(column)}
            />{/if}
          <Tool
            small
            icon="origin"
            label="Where did {expression} come from?"
            tabindex={-1}
            onclick={() => askOrigin(session, expression)}
          />
        </span>
      </li>
    {:else}
      <li><p class="hint">No variables here.</p></li>
    {/each}
  </ul>
</Section>

<style>
  ul {
    padding-bottom: 6px;
  }
  li {
    position: relative;
    display: grid;
    grid-template: 22px / min(var(--names), 34%) minmax(0, 1fr) 29%;
    column-gap: 4px;
    align-items: center;
    height: 22px;
    padding: 0 6px 0 2px;
  }
  li:hover {
    background: var(--hover);
  }
  p {
    grid-column: 1 / -1;
    padding-bottom: 0;
  }
  .name,
  .slot {
    display: flex;
    min-width: 0;
  }
  .slot {
    flex: 0 0 20px;
  }
  .name > button:hover {
    color: var(--accent);
    text-decoration: underline;
  }
  .type {
    font-size: 11px;
  }
  .watch {
    color: var(--accent);
  }
  .actions {
    position: absolute;
    right: 0;
    display: none;
    padding: 0 6px;
    background: var(--hover);
  }
  /* They must be there before the focus leaves the name, or Tab would find nothing. */
  li:is(:hover, :focus-within) .actions {
    display: flex;
  }
  li:not(:hover, :has(:global(:focus-visible))) .actions {
    opacity: 0;
  }
</style>
