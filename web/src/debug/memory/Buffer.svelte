<!-- One buffer: at the launch, at the cursor or after the run, and against what was expected. -->
<script lang="ts">
  import type { BufferInfo } from '../../api/types';
  import { resource } from '../../lib/resource.svelte';
  import { router } from '../../lib/router.svelte';
  import { subscripts } from '../../lib/shape';
  import { capitalised } from '../../lib/words';
  import Await from '../../ui/Await.svelte';
  import Choice from '../../ui/Choice.svelte';
  import FileButton from '../../ui/FileButton.svelte';
  import Pager from '../../ui/Pager.svelte';
  import Tool from '../../ui/Tool.svelte';
  import DockTools from '../DockTools.svelte';
  import { askWriter } from '../origin/question';
  import { useSession } from '../session.svelte';
  import ElementTable from './ElementTable.svelte';
  import HeatMap from './HeatMap.svelte';

  const { buffer, moment }: { buffer: BufferInfo; moment: string } = $props();
  const session = useSession();
  const MAX_ELEMENTS = 32_768;
  const MAX_DIFFERENCES = 32_768;

  let picked = $state<number>();
  let start = $state(0);
  let expected = $state.raw<File>();
  let relative = $state(1e-5);
  const when = $derived(
    buffer.is_per_block ? 'cursor' : (['launch', 'cursor'].find((own) => own === router.get('when')) ?? 'after'),
  );
  const isMap = $derived(router.get('picture') === 'heat');
  const at = $derived(when === 'cursor' ? moment : undefined);
  const rowLength = $derived(
    buffer.shape.length > 1 && (buffer.shape.at(-1) ?? 0) <= 4096 ? buffer.shape.at(-1) : undefined,
  );
  const pageSize = $derived(MAX_ELEMENTS - (MAX_ELEMENTS % (rowLength ?? 1)));
  const stride = $derived(isMap ? 2 ** Math.max(0, Math.ceil(Math.log2(buffer.len / MAX_ELEMENTS))) : 1);

  const page = resource(() =>
    session.api.buffer(buffer.name, {
      start: isMap ? 0 : start,
      count: isMap ? MAX_ELEMENTS : pageSize,
      stride,
      moment: at,
      before: when === 'launch',
    }),
  );
  const differences = resource(() =>
    expected && when === 'after'
      ? session.api.differences(buffer.name, expected, { count: MAX_DIFFERENCES, relative })
      : undefined,
  );
  const wrong = $derived(
    new Map(
      differences.value?.differences.map(({ index, expected }) => [
        index,
        typeof expected === 'string' ? expected : JSON.stringify(expected),
      ]),
    ),
  );
  const nameOf = (index: number): string => buffer.name + subscripts(index, buffer.shape);

  function pick(index: number): void {
    [picked, start] = [index, index - (index % pageSize)];
    askWriter(session, buffer.name, index, at);
  }

  function nextDifference(): void {
    const next = [...wrong.keys()].find((index) => index > (picked ?? -1)) ?? wrong.keys().next().value;
    if (next !== undefined) pick(next);
  }
</script>

<DockTools>
  <Choice
    label="When"
    options={buffer.is_per_block
      ? { cursor: 'At the cursor' }
      : { launch: 'Before', cursor: 'At the cursor', after: 'After' }}
    bind:value={() => when, (own) => router.set({ when: own === 'after' ? null : own })}
  />
  <Choice
    label="Picture"
    options={{ table: 'Table', heat: 'Heat map' }}
    bind:value={() => (isMap ? 'heat' : 'table'), (own) => router.set({ picture: own === 'heat' ? own : null })}
  />
  {#if !buffer.is_per_block}
    <FileButton label="Expected" accept=".npy" onpick={([file]) => ((expected = file), router.set({ when: null }))} />
  {/if}
</DockTools>

<div class="fill buffer">
  <div class="bar muted">
    {#if differences.value}
      {const { total, compared } = $derived(differences.value)}
      <span class={['chip', total ? 'error' : 'good']}>
        {total ? `${total} of ${compared} differ from` : `All ${compared} match`}
        {expected?.name}
      </span>
      {#if total}<button class="link" onclick={nextDifference}>
          {picked === undefined ? 'Go to the first' : 'Go to the next'}
        </button>{/if}
      {#if total > wrong.size}<span>The first {wrong.size} are marked.</span>{/if}
      {#if picked !== undefined && wrong.has(picked)}<span class="mono clip">
          {nameOf(picked)} should be {wrong.get(picked)}
        </span>{/if}
    {:else if differences.error}
      <span class="error clip" role="alert">{capitalised(differences.error.message)}</span>
    {:else}
      <span class="clip">
        Click an element to go to the store that wrote it.{stride > 1 ? ` One element in ${stride} is shown.` : ''}
      </span>
    {/if}
    <span class="grow"></span>
    {#if expected && when === 'after'}
      <label class="row">
        relative tolerance<input
          class="mono"
          type="number"
          min="0"
          step="any"
          value={relative}
          onchange={(event) => (relative = event.currentTarget.valueAsNumber || 0)}
        />
      </label>
      <Tool small icon="close" label="Stop comparing" onclick={() => (expected = undefined)} />
    {/if}
    {#if !isMap}<Pager bind:start size={pageSize} total={buffer.len} />{/if}
  </div>
  <Await of={page}>
    {#snippet children(shown)}
      {#if isMap}
        <HeatMap page={shown} {stride} {rowLength} {wrong} {picked} {nameOf} onpick={pick} />
      {:else}
        <ElementTable page={shown} {rowLength} {wrong} {picked} onpick={pick} />
      {/if}
    {/snippet}
  </Await>
</div>

<style>
  .buffer {
    margin-left: 200px;
  }
  .bar {
    height: 28px;
    font-size: 11.5px;
  }
  label {
    flex: none;
  }
  input {
    width: 74px;
    height: 22px;
    color: var(--text);
  }
</style>
