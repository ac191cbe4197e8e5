<!-- An expression at the head of its column, with its controls. -->
<script lang="ts">
  import Tool from '../../ui/Tool.svelte';
  import { useSession } from '../session.svelte';
  import type { LaneColumn } from './columns';
  import Expander from './Expander.svelte';

  const { column, isIndented }: { column: LaneColumn; isIndented: boolean } = $props();
  const session = useSession();
  const { expression, type, error } = $derived(column.data);
</script>

<span class="name" style:padding-left="{isIndented ? column.depth * 30 : 0}px" title={error ?? `${type} ${expression}`}>
  <Expander {column} />
  <span class={['clip', column.role, { error }]}>{expression}</span>
  {#if column.role === 'watch' && session.mayUnwatch(expression)}<Tool
      small
      icon="close"
      label="Stop watching {expression}"
      onclick={() => session.unwatch(expression)}
    />{/if}
</span>

<style>
  .name {
    display: flex;
    align-items: center;
    min-width: 0;
    height: 20px;
    font-weight: 600;
  }
  .watch:not(.error) {
    color: var(--accent);
  }
  .part {
    font-weight: 400;
  }
</style>
