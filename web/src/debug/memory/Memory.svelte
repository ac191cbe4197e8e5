<!-- The launch's buffers and arrays, one at a time. -->
<script lang="ts">
  import { router } from '../../lib/router.svelte';
  import Empty from '../../ui/Empty.svelte';
  import { useSession } from '../session.svelte';
  import Buffer from './Buffer.svelte';
  import { Expectations } from './expected.svelte';
  import type { View } from '../views';

  const { view }: { view: View } = $props();
  const { info } = useSession();
  const { buffers } = info;
  const expectations = new Expectations(info);
  const chosen = $derived(
    buffers.find(({ name }) => name === router.get('buffer')) ??
      buffers.find((buffer) => buffer.is_changed) ??
      buffers[0],
  );
</script>

{#if chosen}
  <ul aria-label="Buffers">
    {#each buffers as { name, type, shape, space, is_changed }, index (index)}
      <li>
        <button
          class="item"
          aria-current={name === chosen.name}
          onclick={() => router.set({ buffer: name, row: null })}
        >
          <b class="mono clip">{name}</b>
          <span class="muted clip">
            {type}{shape.map((extent) => `[${extent}]`).join('')} · {space}{is_changed ? ', written' : ''}
          </span>
        </button>
      </li>
    {/each}
  </ul>
  {#key chosen.name}<Buffer buffer={chosen} moment={view.stop.moment} {expectations} />{/key}
{:else}
  <Empty title="This launch has no buffers" />
{/if}

<style>
  ul {
    width: 200px;
    border-right: 1px solid var(--border);
    overflow-y: auto;
  }
  .item {
    flex-direction: column;
    align-items: stretch;
    gap: 0;
    padding-block: 4px;
  }
  span {
    font-size: 11px;
  }
</style>
