<!-- The lane table's controls. All but the watches and the export live in the address. -->
<script lang="ts">
  import { router } from '../../lib/router.svelte';
  import Tool from '../../ui/Tool.svelte';
  import DockTools from '../DockTools.svelte';
  import { useSession } from '../session.svelte';
  import ExpressionBox from './ExpressionBox.svelte';
  import { FORMATS, notationNamed } from './values';

  interface Props {
    isTransposed: boolean;
    isFilterInvalid: boolean;
    onexport: () => void;
  }
  const { isTransposed, isFilterInvalid, onexport }: Props = $props();
  const session = useSession();
</script>

<DockTools>
  <ExpressionBox icon="plus" label="Watch an expression" key="w" clears onsubmit={(text) => session.watch(text)} />
  <ExpressionBox
    icon="filter"
    label="Filter, as in isnan(x)"
    key="/"
    value={router.get('filter')}
    isInvalid={isFilterInvalid}
    onsubmit={(text) => router.set({ filter: text })}
  />
  <select
    aria-label="Number format"
    value={notationNamed(router.get('format')) ?? 'natural'}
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
  <Tool icon="download" label="Export as CSV" onclick={onexport} />
</DockTools>
