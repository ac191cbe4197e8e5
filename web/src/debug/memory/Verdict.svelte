<!-- How a buffer compares with the expected file, and a way through the elements that differ. -->
<script lang="ts">
  import type { Differences } from '../../api/types';
  import type { Resource } from '../../lib/resource.svelte';
  import { capitalised, grouped } from '../../lib/words';
  import Tool from '../../ui/Tool.svelte';
  import type { Expectation, Tolerance } from './expected.svelte';

  interface Props {
    file: File;
    tolerance: Tolerance;
    differences: Resource<Differences>;
    /** What was expected, by index, where it differs. */
    wrong: Map<number, string>;
    picked?: number;
    nameOf: (index: number) => string;
    onpick: (index: number) => void;
    onchange: (change: Partial<Expectation>) => void;
  }
  const { file, tolerance, differences, wrong, picked, nameOf, onpick, onchange }: Props = $props();

  function pickNext(): void {
    const runs = differences.value?.runs ?? [];
    const from = (picked ?? -1) + 1;
    const [start] = runs.find(([, end = 0]) => end > from) ?? [];
    const next = start === undefined ? runs[0]?.[0] : Math.max(start, from);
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
  {#if total > wrong.size}<span>The first {grouped(wrong.size)} are marked in the table.</span>{/if}
  {#if picked !== undefined && wrong.has(picked)}
    <span class="mono clip">{nameOf(picked)} should be {wrong.get(picked)}</span>
  {/if}
{:else if differences.error}
  <span class="error clip" role="alert">{capitalised(differences.error.message)}</span>
{/if}
<span class="grow"></span>
{#each ['absolute', 'relative'] as const as kind (kind)}
  <label class="row">
    {capitalised(kind)} tolerance<input
      class="mono"
      type="number"
      min="0"
      step="any"
      value={tolerance[kind] ? tolerance[kind].toExponential() : 0}
      onchange={(event) => onchange({ [kind]: Math.max(0, event.currentTarget.valueAsNumber || 0) })}
    />
  </label>
{/each}
<Tool small icon="close" label="Stop comparing" onclick={() => onchange({ file: undefined })} />
