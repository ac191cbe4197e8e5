<!-- One buffer: at the launch, at the cursor or after the run, and against what was expected. -->
<script lang="ts">
  import type { BufferInfo } from '../../api/types';
  import { resource } from '../../lib/resource.svelte';
  import { router } from '../../lib/router.svelte';
  import { subscripts } from '../../lib/shape';
  import Await from '../../ui/Await.svelte';
  import Choice from '../../ui/Choice.svelte';
  import FileButton from '../../ui/FileButton.svelte';
  import Pager from '../../ui/Pager.svelte';
  import DockTools from '../DockTools.svelte';
  import { askWriter } from '../origin/question';
  import { useSession } from '../session.svelte';
  import ElementTable from './ElementTable.svelte';
  import type { Expectations } from './expected.svelte';
  import HeatMap from './HeatMap.svelte';
  import Verdict from './Verdict.svelte';

  interface Props {
    buffer: BufferInfo;
    moment: string;
    expectations: Expectations;
  }
  const { buffer, moment, expectations }: Props = $props();
  const session = useSession();
  const MAX_ELEMENTS = 32_768;
  const MAX_ROW_LENGTH = 4096;
  const MAX_DIFFERENCES = 32_768;

  let picked = $state<number>();
  let start = $state(0);
  const { file: expected, absolute, relative } = $derived(expectations.of(buffer.name));
  const when = $derived(
    buffer.is_per_block ? 'cursor' : (['launch', 'cursor'].find((choice) => choice === router.get('when')) ?? 'after'),
  );
  const isMap = $derived(router.get('picture') === 'heat');
  const at = $derived(when === 'cursor' ? moment : undefined);
  // A captured buffer has no shape but the one that its reader gives it.
  const lastExtent = $derived(buffer.shape.length > 1 ? (buffer.shape.at(-1) ?? 0) : Number(router.get('row')));
  const rowLength = $derived(
    Number.isInteger(lastExtent) && lastExtent > 0 && lastExtent <= MAX_ROW_LENGTH ? lastExtent : undefined,
  );
  const pageSize = $derived(MAX_ELEMENTS - (MAX_ELEMENTS % (rowLength ?? 1)));

  const source = $derived({ moment: at, before: when === 'launch' });
  const page = resource(() =>
    isMap ? undefined : session.api.buffer(buffer.name, { ...source, start, count: pageSize }),
  );
  const picture = resource(() =>
    isMap ? session.api.picture({ ...source, name: buffer.name, row_length: rowLength }) : undefined,
  );
  const differences = resource(() =>
    expected && when === 'after'
      ? session.api.differences(buffer.name, expected, { count: MAX_DIFFERENCES, absolute, relative })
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
    picked = index;
    start = index - (index % pageSize);
    askWriter(session, buffer.name, index, at);
  }
</script>

<DockTools>
  <Choice
    label="When"
    options={buffer.is_per_block
      ? { cursor: 'At the cursor' }
      : { launch: 'Before', cursor: 'At the cursor', after: 'After' }}
    bind:value={() => when, (choice) => router.set({ when: choice === 'after' ? null : choice })}
  />
  <Choice
    label="Picture"
    options={{ table: 'Table', heat: 'Heat map' }}
    bind:value={
      () => (isMap ? 'heat' : 'table'), (choice) => router.set({ picture: choice === 'heat' ? choice : null })
    }
  />
  {#if !buffer.is_per_block}
    <FileButton
      label="Expected"
      accept=".npy"
      onpick={([file]) => (expectations.change(buffer.name, { file }), router.set({ when: null }))}
    />
  {/if}
</DockTools>

<div class="fill buffer">
  <div class="bar muted">
    {#if expected && when === 'after'}
      <Verdict
        file={expected}
        tolerance={{ absolute, relative }}
        onchange={(change) => expectations.change(buffer.name, change)}
        {differences}
        {wrong}
        {picked}
        {nameOf}
        onpick={pick}
      />
    {:else}
      <span class="clip grow">Click an element to go to the store that wrote it.</span>
    {/if}
    {#if buffer.shape.length === 1}
      <label class="row">
        Rows of<input
          class="mono"
          type="number"
          min="1"
          max={MAX_ROW_LENGTH}
          placeholder="any"
          value={rowLength}
          onchange={({ currentTarget: { value } }) => ((start = 0), router.set({ row: value }))}
        />
      </label>
    {/if}
    {#if !isMap}<Pager bind:start size={pageSize} total={buffer.len} />{/if}
  </div>
  {#key `${start} ${rowLength} ${when}`}
    {#if isMap}
      <Await of={picture} lingers>
        {#snippet children(shown)}
          <HeatMap
            name={buffer.name}
            picture={shown}
            runs={differences.value?.runs ?? []}
            {wrong}
            {picked}
            {nameOf}
            onpick={pick}
          />
        {/snippet}
      </Await>
    {:else}
      <Await of={page} lingers>
        {#snippet children(shown)}<ElementTable page={shown} {rowLength} {wrong} {picked} onpick={pick} />{/snippet}
      </Await>
    {/if}
  {/key}
</div>

<style>
  .buffer {
    margin-left: 200px;
  }
  .bar {
    height: 28px;
    font-size: 11.5px;
  }
  .bar :global(label) {
    flex: none;
  }
  .bar :global(input) {
    width: 74px;
    height: 22px;
    color: var(--text);
  }
</style>
