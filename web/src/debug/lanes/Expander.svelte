<!-- Opens a struct, an array or a pointer into its parts, in the lane table and the variables alike. -->
<script lang="ts">
  import Tool from '../../ui/Tool.svelte';
  import { useSession } from '../session.svelte';
  import type { LaneColumn } from './columns';

  const { column }: { column: LaneColumn } = $props();
  const session = useSession();
  const isOpen = $derived(column.key in session.expanded);

  function toggle(): void {
    const others = Object.entries(session.expanded).filter(([key]) => !`${key}/`.startsWith(`${column.key}/`));
    session.expanded = Object.fromEntries(isOpen ? others : [...others, [column.key, column.parts]]);
  }
</script>

{#if isOpen || column.parts.length}
  <Tool
    small
    icon={isOpen ? 'down' : 'right'}
    label="{isOpen ? 'Collapse' : 'Expand'} {column.data.expression}"
    aria-expanded={isOpen}
    onclick={toggle}
  />
{/if}
