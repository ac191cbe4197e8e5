<!-- How a buffer compares with the expected file, and a way through the elements that differ. -->
<script lang="ts">
  import type { Differences } from '../../api/types';
  import type { Resource } from '../../lib/resource.svelte';
  import { capitalised, grouped } from '../../lib/words';
  import Tool from '../../ui/Tool.svelte';

  interface Props {
    file: File;
    relative: number;
    differences: Resource<Differences>;
    /** What was expected, by index, where it differs. */
    wrong: Map<number, string>;
    picked?: number;
    nameOf: (index: number) => string;
    onpick: (index: number) => void;
    onclose: () => void;
  }
  let { file, relative = $bindable(), differences, wrong, picked, nameOf, onpick, onclose }: Props = $props();

  function pickNext(): void {
    const next = [...wrong.keys()].find((index) => index > (picked ?? -1)) ?? wrong.keys().next().value;
    if (next !== undefined) onpick(next);
  }
</script>

{#if differences.value}
  {const { total, compared } = $derived(differences.value)}
  <span class={['chip', total ? 'error' : 'good']}>
    {total ? `${grouped(total)} of ${grouped(compared)} differ from` : `All ${grouped(compared)} match`}
    {file.name}
  </span>
  {#if total}<button class="link" onclick={pickNext}>Go to the {picked === undefined ? 'first' : 'next'}</button>{/if}
  {#if total > wrong.size}<span>The first {grouped(wrong.size)} are marked.</span>{/if}
  {#if picked !== undefined && wrong.has(picked)}
    <span class="mono clip">{nameOf(picked)} should be {wrong.get(picked)}</span>
  {/if}
{:else if differences.error}
  <span class="error clip" role="alert">{capitalised(differences.error.message)}</span>
{/if}
<span class="grow"></span>
<label class="row">
  Relative tolerance<input
    class="mono"
    type="number"
    min="0"
    step="any"
    value={relative ? relative.toExponential() : 0}
    onchange={(event) => (relative = event.currentTarget.valueAsNumber || 0)}
  />
</label>
<Tool small icon="close" label="Stop comparing" onclick={onclose} />
