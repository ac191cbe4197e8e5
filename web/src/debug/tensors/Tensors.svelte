<!-- A Triton program's tensors, and the watches that give one. -->
<script lang="ts">
  import { router } from '../../lib/router.svelte';
  import Choice from '../../ui/Choice.svelte';
  import Empty from '../../ui/Empty.svelte';
  import Tool from '../../ui/Tool.svelte';
  import DockTools from '../DockTools.svelte';
  import ExpressionBox from '../lanes/ExpressionBox.svelte';
  import { useSession } from '../session.svelte';
  import { namesIn } from '../source/reading';
  import type { View } from '../views';
  import { shapeOf } from './tensor';
  import TensorView from './TensorView.svelte';

  const { view }: { view: View } = $props();
  const session = useSession();
  const tensors = $derived(
    view.columns.filter(({ role, data }) => (role === 'variable' || role === 'watch') && shapeOf(data.type).length),
  );
  const named = (name?: string): (typeof tensors)[number] | undefined =>
    tensors.find(({ data }) => data.expression === name);
  // Until one is chosen, it is the largest that the line is about to use.
  const chosen = $derived.by(() => {
    const used = namesIn(session.linesOf(view.file)[view.line - 1] ?? '').flatMap((name) => named(name) ?? []);
    const rank = ({ data }: (typeof used)[number]): number =>
      shapeOf(data.type).length + Number(/^b?float/.test(data.type));
    return (
      named(router.get('tensor')) ?? used.toSorted((first, second) => rank(second) - rank(first))[0] ?? tensors.at(-1)
    );
  });

  function watch(expression: string): void {
    session.watch(expression);
    if (expression) router.set({ tensor: expression });
  }
</script>

<DockTools>
  <ExpressionBox icon="plus" label="Watch an expression" key="w" clears onsubmit={watch} />
  <Choice
    label="Picture"
    options={{ table: 'Table', heat: 'Heat map' }}
    bind:value={
      () => (router.get('picture') === 'heat' ? 'heat' : 'table'),
      (picture) => router.set({ picture: picture === 'heat' ? picture : null })
    }
  />
</DockTools>

{#if chosen}
  <ul aria-label="Tensors">
    {#each tensors as { key, role, data: { expression, type } } (key)}
      <li class="row">
        <button class="item" aria-current={key === chosen.key} onclick={() => router.set({ tensor: expression })}>
          <b class="mono clip">{expression}</b><span class="muted clip">{type}</span>
        </button>
        {#if role === 'watch' && session.mayUnwatch(expression)}
          <Tool small icon="close" label="Stop watching {expression}" onclick={() => session.unwatch(expression)} />
        {/if}
      </li>
    {/each}
  </ul>
  {#key `${chosen.data.expression} ${chosen.data.type}`}
    <TensorView expression={chosen.data.expression} moment={view.stop.moment} frame={view.frame} />
  {/key}
{:else}
  <Empty title="No tensor has a value yet">Step on to a line after one is assigned.</Empty>
{/if}

<style>
  ul {
    width: 200px;
    border-right: 1px solid var(--border);
    overflow-y: auto;
  }
  li {
    gap: 0;
  }
  .item {
    justify-content: space-between;
    min-width: 0;
  }
  span {
    font-size: 11px;
  }
</style>
